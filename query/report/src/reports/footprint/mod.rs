//! How much memory a run touches, how soon it is reused, and where it is hot.

mod regions;
mod request;
mod reuse;
mod tree;

pub use request::RowKind;

use crate::error::Result;
use crate::sheet::{Limit, Sheet};
use crate::wording::{count, counted, real, run_title, warnings};
use itertools::Itertools;
use memlens_model::locality::{Locality, Sampling};
use memlens_rows::{LINE_BYTES, Module};
use memlens_store::{Catalog, Run};
use request::Question;

/// Where several tables share the screen. One alone has three times as many.
const SHARED_SCREENFUL: usize = 10;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum FootprintView {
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

impl FootprintView {
    pub fn tables(self) -> &'static [RowKind] {
        match self {
            Self::Tree => &[RowKind::Window, RowKind::Function, RowKind::Context, RowKind::Run],
            Self::Reuse => &[
                RowKind::Size,
                RowKind::Distance,
                RowKind::Function,
                RowKind::Context,
                RowKind::Block,
                RowKind::Run,
            ],
            Self::Zoom => &[RowKind::Region],
            Self::Affinity => &[RowKind::Region, RowKind::Block],
        }
    }
}

/// A run's sampled accesses.
pub struct Samples {
    locality: Locality,
    modules: Vec<Module>,
    heading: Vec<String>,
    warnings: Vec<String>,
}

impl Samples {
    /// Only those in `functions`, if any are named.
    pub fn read(catalog: &Catalog, run: &Run, functions: &[String]) -> Result<Self> {
        let locality = crate::stored::locality(catalog, run.id, functions)?;
        let mut heading = vec![run_title(run)];
        heading.extend((!functions.is_empty()).then(|| format!("Only {}", functions.join(", "))));
        heading.push(sampling(&locality.sampling));
        let (modules, stats) = (catalog.modules(run.id)?, catalog.stats(run.id)?);
        Ok(Self { locality, modules, heading, warnings: warnings(&stats) })
    }

    /// `only` is the one table that is wanted. A block has 2^`bits` bytes.
    pub fn sheet(
        &self,
        view: FootprintView,
        only: Option<RowKind>,
        bits: Option<u32>,
        limit: Limit,
    ) -> Sheet<'_> {
        let Self { locality, modules, .. } = self;
        let is_alone = only.is_some() || view.tables().len() == 1;
        let counts_addresses = locality.is_memgaze && view == FootprintView::Tree;
        let bits = bits.unwrap_or(if counts_addresses { 0 } else { LINE_BYTES.ilog2() });
        let limit = limit.rows_or(if is_alone { 3 * SHARED_SCREENFUL } else { SHARED_SCREENFUL });
        let request = Question { locality, modules, only, bits, limit };
        let (summary, mut tables) = match view {
            FootprintView::Tree => tree::answer(request),
            FootprintView::Reuse => reuse::answer(request),
            FootprintView::Zoom => regions::zoom(request),
            FootprintView::Affinity => regions::affinity(request),
        };
        // Among several tables, the summary stands for that of the run.
        tables.retain(|(by, it)| {
            request.wants(*by) && (is_alone || *by != RowKind::Run && it.row_count > 0)
        });
        let heading = [self.heading.clone(), summary].concat();
        let tables = tables.into_iter().map(|(_, table)| table).collect();
        Sheet { heading, tables, ..Sheet::default() }.caveats(&self.warnings)
    }
}

fn sampling(sampling: &Sampling) -> String {
    let classes = ["constant", "strided", "indirect", "other"].into_iter().zip(sampling.by_class);
    let classes =
        classes.filter(|it| it.1 > 0).map(|(name, rows)| format!("{} {name}", count(rows)));
    let (samples, rows) = (counted(sampling.samples, "sample"), count(sampling.rows));
    let mut text = format!("{samples} · {rows} sampled accesses: {}", classes.format(", "));
    if let Some(ratio) = sampling.ratio {
        text += &format!(" · each stands for {} (rho)", real(ratio));
    }
    if sampling.one_in > 1 {
        text += &format!(" · one sample in {} was read, to bound memory", sampling.one_in);
    }
    text
}
