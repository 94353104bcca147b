//! The verdict on each costly load.

use super::patch::{self, Patch};
use crate::describe::{self, Paths, counted, or_unknown};
use crate::render::{self, Fit, Heading, Output, OutputArgs, Table, number, string, tell};
use crate::sharing::Sharing;
use anyhow::Result;
use memlens_plan::prefetch::{Hint, Prefetch, Verdict, advise, is_worth_a_verdict};
use memlens_report::wording::{duration, verdict_name, verdict_text};
use memlens_rows::LineMeasures;
use memlens_rows::Machine;
use memlens_store::{Catalog, IndexedFile, Run, Scope, Store};
use std::io::{self, Write};
use std::path::PathBuf;

pub const PROVENANCE: &str = "Times of iterations are measured where the run has timer samples. \
    Latencies, costs and gains are modelled.";

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    #[default]
    Table,
    Csv,
    Json,
    Markdown,
    Patch,
}

#[derive(Debug, clap::Args)]
#[group(id = "loads")]
pub struct Args {
    /// The run to read [default: the latest]
    #[arg(long, value_name = "NAME_OR_ID")]
    run: Option<String>,
    /// patch is a diff for `patch -p1` in the current directory
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    /// Write to FILE instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    #[command(flatten)]
    sharing: Sharing,
}

pub struct Load<'a> {
    pub row: LineMeasures,
    pub file: Option<&'a IndexedFile>,
    pub verdict: Verdict,
    /// Why the patch has nothing for a load that should be prefetched.
    pub obstacle: Option<String>,
}

impl Load<'_> {
    pub fn advice(&self) -> Option<Prefetch> {
        match self.verdict {
            Verdict::Prefetch(advice) => Some(advice),
            _ => None,
        }
    }

    fn is_patched(&self) -> bool {
        self.advice().is_some() && self.obstacle.is_none()
    }

    fn place(&self) -> String {
        match self.file.zip(self.row.line) {
            Some((file, line)) => format!("{}:{line}", Paths::new().short(&file.path)),
            None => self.row.function.clone().unwrap_or("code without symbols".into()),
        }
    }

    pub fn reason(&self) -> String {
        let verdict = verdict_text(&self.verdict, &self.row.measures);
        self.obstacle.iter().fold(verdict, |text, obstacle| format!("{text} {obstacle}"))
    }
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let format = match args.format {
        Format::Table | Format::Patch => render::Format::Table,
        Format::Csv => render::Format::Csv,
        Format::Json => render::Format::Json,
        Format::Markdown => render::Format::Markdown,
    };
    let destination = OutputArgs { format, output: args.output.clone() };
    let catalog = args.sharing.catalog_for(&destination, store)?;
    let run = catalog.run(args.run.as_deref())?;
    let files = catalog.files(run.id)?;
    let (loads, patch) = judge(&catalog, &run, &files)?;

    destination.write(|output| match args.format {
        Format::Patch => write_patch(output, &patch, &loads),
        Format::Csv | Format::Json => write_data(output, &loads),
        Format::Table | Format::Markdown => {
            output.heading(&[describe::title(&run), PROVENANCE.into()])?;
            write_table(output, &loads)
        }
    })
}

/// The loads that are worth a verdict, costliest first, and the patch for them.
pub fn judge<'a>(
    catalog: &Catalog,
    run: &Run,
    files: &'a [IndexedFile],
) -> Result<(Vec<Load<'a>>, Patch)> {
    let machine = serde_json::from_value(run.info.machine.clone()).ok();
    let machine = machine.filter(Machine::is_plausible).unwrap_or_default();
    let mut rows = catalog.lines(run.id, Scope::Project)?;
    rows.retain(|row| is_worth_a_verdict(&row.measures, &run.totals));
    // A library's hot line that costs nothing is of no interest.
    let is_own =
        |row: &LineMeasures| files.iter().any(|it| Some(it.id) == row.file && it.is_project);
    rows.retain(|row| row.measures.cost_ns > Some(0) || is_own(row));
    rows.sort_by_key(|row| std::cmp::Reverse(row.measures.cost_ns));
    let load = |row: LineMeasures| Load {
        file: files.iter().find(|file| Some(file.id) == row.file),
        verdict: advise(&row.measures, &machine),
        obstacle: None,
        row,
    };
    let mut loads: Vec<_> = rows.into_iter().map(load).collect();
    let patch = patch::write(catalog, &mut loads)?;
    Ok((loads, patch))
}

fn write_patch(output: &mut Output, patch: &Patch, loads: &[Load]) -> io::Result<()> {
    for load in loads.iter().filter(|load| load.obstacle.is_some()) {
        tell(&format!("{}: {}", load.place(), load.reason()));
    }
    if patch.is_empty() {
        tell("nothing to patch; `memlens plan` gives the reason for each load");
    }
    output.write_all(patch)
}

fn write_data(output: &mut Output, loads: &[Load]) -> io::Result<()> {
    let names = [
        "file", "line", "function", "pattern", "loads", "cost_ns", "verdict", "distance", "hint",
        "gain_ns", "patched", "reason",
    ];
    let row = |load: &Load| {
        let (measures, advice) = (&load.row.measures, load.advice());
        vec![
            string(load.file.map(|file| &file.path)),
            number(load.row.line),
            string(load.row.function.as_ref()),
            string(measures.pattern.map(|pattern| pattern.as_str())),
            number(Some(measures.loads)),
            number(measures.cost_ns),
            string(Some(verdict_name(&load.verdict))),
            number(advice.map(|advice| advice.distance)),
            string(advice.map(hint)),
            number(advice.map(|advice| advice.gain_ns)),
            memlens_store::sql::Value::Bool(load.is_patched()),
            string(Some(load.reason())),
        ]
    };
    output.data(&names, loads.iter().map(row))
}

fn hint(advice: Prefetch) -> &'static str {
    if advice.hint == Hint::Write { "write" } else { "read" }
}

fn write_table(output: &mut Output, loads: &[Load]) -> io::Result<()> {
    if loads.is_empty() {
        return output.prose("No load of this run has a cost or a time worth a verdict.");
    }
    output.table(table(loads))?;
    let reasons = loads.iter().map(|load| (load.place(), load.reason()));
    describe::paragraphs(reasons).iter().try_for_each(|paragraph| output.note(paragraph))?;
    match loads.iter().filter(|load| load.is_patched()).count() {
        0 => Ok(()),
        patched => output.note(&format!(
            "To prefetch for {}: memlens plan --format patch | patch -p1",
            counted(patched as u64, "line")
        )),
    }
}

pub fn table(loads: &[Load]) -> Table {
    let headings = vec![
        Heading::new("line", Fit::TrimStart),
        Heading::new("function", Fit::TrimEnd).optional(1),
        Heading::new("cost", Fit::Number),
        Heading::new("verdict", Fit::Whole),
        Heading::new("distance", Fit::Number),
        Heading::new("hint", Fit::Whole).optional(0),
        Heading::new("gain", Fit::Number),
    ];
    let row = |load: &Load| {
        let advice = |word: fn(Prefetch) -> String| load.advice().map(word).unwrap_or_default();
        vec![
            load.place(),
            or_unknown(load.row.function.as_deref(), |name| render::text::trim_end(name, 40)),
            or_unknown(load.row.measures.cost_ns, duration),
            verdict_name(&load.verdict).into(),
            advice(|advice| advice.distance.to_string()),
            advice(|advice| hint(advice).into()),
            advice(|advice| duration(advice.gain_ns)),
        ]
    };
    Table { headings, rows: loads.iter().map(row).collect() }
}
