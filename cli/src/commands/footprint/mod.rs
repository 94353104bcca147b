//! `memlens footprint`

mod regions;
mod reuse;
mod sheet;
mod tree;

use crate::describe::{self, counted};
use crate::render::{OutputArgs, string};
use crate::sharing::Sharing;
use anyhow::Result;
use clap::{ValueEnum, value_parser};
use memlens_model::locality::{Label, Locality, Sampling};
use memlens_report::wording::{bytes, count};
use memlens_rows::LINE_BYTES;
use memlens_rows::Module;
use memlens_store::Store;
use sheet::{Cell, Figure, Sheet, real};
use std::io::Write;

const LINE_BITS: u32 = LINE_BYTES.ilog2();
/// Where several tables share the screen. One alone has three times as many.
const DEFAULT_ROWS: usize = 10;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens footprint
  memlens footprint --function multiply --block-bits 12
  memlens footprint --view reuse --by size --format csv")]
pub struct Args {
    /// What to show
    #[arg(long, value_enum, default_value_t)]
    view: View,
    /// Print only this table of the view. csv and json hold one table, by default the view's first
    #[arg(long, value_enum, value_name = "ROW")]
    by: Option<By>,
    /// Only the accesses in this function, without its callees; repeat it for several
    #[arg(long = "function", value_name = "NAME")]
    functions: Vec<String>,
    /// Count blocks of 2^B bytes [default: 6, a cache line; but 0 in the tree of a MemGaze trace]
    #[arg(long, value_name = "B", value_parser = value_parser!(u32).range(0..=40))]
    block_bits: Option<u32>,
    /// The most rows in a ranking; 0 for all [default: a screenful, but all for csv and json]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// The run to read [default: the latest]
    #[arg(long, value_name = "NAME_OR_ID")]
    run: Option<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    sharing: Sharing,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
enum View {
    /// How the footprint grows with the length of a window, by load class, function and context
    #[default]
    Tree,
    /// The miss-ratio curve, and reuse distances and intervals
    Reuse,
    /// The hot regions of the address space
    Zoom,
    /// Which regions and lines are used together
    Affinity,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum By {
    Run,
    Window,
    Function,
    Context,
    Size,
    Distance,
    Block,
    Region,
}

impl View {
    fn tables(self) -> &'static [By] {
        match self {
            Self::Tree => &[By::Window, By::Function, By::Context, By::Run],
            Self::Reuse => &[By::Size, By::Distance, By::Function, By::Context, By::Block, By::Run],
            Self::Zoom => &[By::Region],
            Self::Affinity => &[By::Region, By::Block],
        }
    }
}

/// What a view is asked.
struct Request<'a> {
    locality: &'a Locality,
    modules: &'a [Module],
    tables: &'a [By],
    bits: u32,
    limit: usize,
}

/// What a view answers: the lines above its tables, and those.
type Answer = (Vec<String>, Vec<Sheet>);

pub fn run(args: Args, store: &Store) -> Result<()> {
    let all = args.view.tables();
    if args.by.is_some_and(|by| !all.contains(&by)) {
        let names: Vec<_> = all.iter().map(|by| format!("{by:?}").to_lowercase()).collect();
        let message = format!("this --view has the tables --by {}\n", names.join(", "));
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    let catalog = args.sharing.catalog_for(&args.output, store)?;
    let run = catalog.run(args.run.as_deref())?;
    let locality = memlens_report::stored::locality(&catalog, run.id, &args.functions)?;
    let is_data = args.output.format.is_data();
    let usual_bits = if locality.is_memgaze && args.view == View::Tree { 0 } else { LINE_BITS };
    let request = Request {
        locality: &locality,
        modules: &catalog.modules(run.id)?,
        tables: match &args.by {
            Some(by) => std::slice::from_ref(by),
            None if is_data => &all[..1],
            None => all,
        },
        bits: args.block_bits.unwrap_or(usual_bits),
        limit: match args.limit {
            None if !is_data => {
                if all.len() == 1 || args.by.is_some() {
                    3 * DEFAULT_ROWS
                } else {
                    DEFAULT_ROWS
                }
            }
            None | Some(0) => usize::MAX,
            Some(rows) => rows,
        },
    };
    let (summary, mut sheets) = match args.view {
        View::Tree => tree::answer(&request),
        View::Reuse => reuse::answer(&request),
        View::Zoom => regions::zoom(&request),
        View::Affinity => regions::affinity(&request),
    };
    // Among several tables, the summary stands for that of the run.
    let is_telling = |sheet: &Sheet| sheet.by != By::Run && !sheet.rows.is_empty();
    sheets.retain(|sheet| {
        request.wants(sheet.by) && (request.tables.len() == 1 || is_telling(sheet))
    });

    let mut heading = vec![describe::title(&run)];
    heading.extend(
        (!args.functions.is_empty()).then(|| format!("Only {}", args.functions.join(", "))),
    );
    heading.push(sampling(&locality.sampling));
    heading.extend(summary);
    let warnings = describe::warnings(&catalog.stats(run.id)?);
    args.output.write(|output| {
        if !is_data {
            output.heading(&heading)?;
        }
        for (at, sheet) in sheets.iter().enumerate() {
            if at > 0 {
                writeln!(output)?;
            }
            sheet.write(output)?;
        }
        warnings.iter().try_for_each(|warning| output.note(warning))
    })
}

fn sampling(sampling: &Sampling) -> String {
    let classes = ["constant", "strided", "indirect", "other"].into_iter().zip(sampling.by_class);
    let classes: Vec<_> = classes
        .filter(|class| class.1 > 0)
        .map(|(name, rows)| format!("{} {name}", count(rows)))
        .collect();
    let mut text = format!(
        "{} · {} sampled accesses: {}",
        counted(sampling.samples, "sample"),
        count(sampling.rows),
        classes.join(", ")
    );
    if let Some(ratio) = sampling.ratio {
        text += &format!(" · each stands for {} (rho)", real(ratio));
    }
    if sampling.one_in > 1 {
        text += &format!(" · one sample in {} was read, to bound memory", sampling.one_in);
    }
    text
}

impl Request<'_> {
    fn wants(&self, by: By) -> bool {
        self.tables.contains(&by)
    }

    /// `64 B blocks`
    fn blocks(&self) -> String {
        if self.bits == 0 {
            "addresses".into()
        } else {
            format!("{} blocks", bytes(1 << self.bits))
        }
    }

    fn size(&self, blocks: f64) -> f64 {
        blocks * (1u64 << self.bits) as f64
    }

    /// A figure about the whole run, which is unknown if the trace's period is.
    fn scaled(&self, value: f64) -> Option<f64> {
        self.locality.sampling.ratio.map(|_| value)
    }

    fn module(&self, label: &Label) -> Option<&str> {
        self.modules
            .iter()
            .find(|module| Some(module.id) == label.module)
            .map(|module| &*module.path)
    }

    /// People see the module of a function that has no name, and a context's depth.
    fn function(&self, label: &Label) -> Figure {
        const LONGEST_NAME: usize = 60;
        let module = || format!("? in {}", describe::file_name(self.module(label).unwrap_or("?")));
        let name = label.function.clone().unwrap_or_else(module);
        let name = crate::render::text::trim_end(&name, LONGEST_NAME);
        let text = format!("{}{name}", "· ".repeat(label.depth.min(24) as usize));
        Figure::Worded(text, string(label.function.as_ref()))
    }

    /// The columns that name a row of a table of functions or contexts.
    fn label(&self, by: By, label: &Label) -> Vec<Cell> {
        let id = |id: Option<u32>| Figure::Count(id.map(f64::from));
        let mut cells = Vec::new();
        if by == By::Context {
            cells.push(("context", "", id(label.context)));
            cells.push(("parent", "", id(label.parent)));
            cells.push(("depth", "", id(Some(label.depth))));
        }
        if by != By::Run {
            cells.push(("function", "function", self.function(label)));
            cells.push(("module", "", Figure::Text(self.module(label).map(Into::into))));
        }
        cells
    }
}
