//! The verdict on each costly load.

mod load;
mod patch;

pub use load::Load;

use crate::error::Result;
use crate::measures::{COST, LOADS, PATTERN};
use crate::sheet::Kind::{Nanoseconds, Number, Path, Prose, Text, Word};
use crate::sheet::{Cell, Sheet, Table, both, data};
use crate::text::trim_end;
use crate::wording::{counted, paragraphs, run_title, verdict_name};
use memlens_plan::prefetch::{Hint, Prefetch, advise, is_worth_a_verdict};
use memlens_rows::names::short_name;
use memlens_rows::{LineMeasures, Machine, Pattern};
use memlens_store::{Catalog, Run, Scope};

pub const PROVENANCE: &str = "Times of iterations are measured where the run has timer samples. \
    Latencies, costs and gains are modelled.";

/// The loads that are worth a verdict, costliest first, and the patch for them. That is bytes,
/// since a source file need not be UTF-8.
pub fn judge(catalog: &Catalog, run: &Run) -> Result<(Vec<Load>, Vec<u8>)> {
    let machine = Machine::of_run(&run.info);
    let (files, mut rows) = (catalog.files(run.id)?, catalog.lines(run.id, Scope::Project)?);
    rows.retain(|row| is_worth_a_verdict(&row.measures, &run.totals));
    rows.sort_by_key(|row| std::cmp::Reverse(row.measures.cost_ns));
    let load = |row: LineMeasures| Load {
        file: files.iter().find(|file| Some(file.id) == row.file).cloned(),
        verdict: advise(&row.measures, &machine),
        obstacle: None,
        row,
    };
    let mut loads: Vec<_> = rows.into_iter().map(load).collect();
    // A library's hot line that costs nothing is of no interest.
    loads.retain(|it| it.row.measures.cost_ns > Some(0) || it.file.iter().any(|it| it.is_project));
    let patch = patch::write(catalog, &mut loads)?;
    Ok((loads, patch))
}

pub fn sheet<'a>(run: &Run, loads: &'a [Load]) -> Sheet<'a> {
    let none = "No load of this run has a cost or a time worth a verdict.";
    let patched = loads.iter().filter(|load| load.is_patched()).count() as u64;
    let lines = counted(patched, "line");
    let next = format!("To prefetch for {lines}: memlens plan --format patch | patch -p1");
    Sheet::new(vec![run_title(run)], table(loads, false))
        .with_provenance(PROVENANCE)
        .remarks(loads.is_empty().then_some(none))
        .remarks(paragraphs(loads.iter().map(|load| (load.place(), load.reason()))))
        .remarks((patched > 0).then_some(next))
}

/// The reasons need a wide page, and else go below the table.
pub fn table(loads: &[Load], shows_reasons: bool) -> Table<'_> {
    // Advice that does not apply is blank, and not unknown.
    let advice = |part: fn(Prefetch) -> Cell| {
        move |load: &&Load| load.advice().map_or(Cell::worded(None::<u64>, ""), part)
    };
    let hint = |it: Prefetch| if it.hint == Hint::Write { "write" } else { "read" }.into();
    Table::of(loads)
        .with(data("file"), |load| load.file.as_ref().map(|file| file.path.clone()))
        .with(both("line", "line", Path), |load| Cell::worded(load.row.line, load.place()))
        .with(both("function", "function", Text).optional(1), |load| {
            load.row
                .function
                .as_deref()
                .map(|name| Cell::worded(name, trim_end(&short_name(name), 40)))
        })
        .with(PATTERN.titled(""), |load| load.row.measures.pattern.map(Pattern::as_str))
        .with(LOADS.titled(""), |load| load.row.measures.loads())
        .with(COST, |load| load.row.measures.cost_ns)
        .with(both("verdict", "verdict", Word), |load| verdict_name(&load.verdict))
        .with(both("distance", "distance", Number), advice(|it| it.distance.into()))
        .with(both("hint", "hint", Word).optional(0), advice(hint))
        .with(both("gain_ns", "gain", Nanoseconds), advice(|it| it.gain_ns.into()))
        .with(data("patched"), |load| load.is_patched())
        .with(both("reason", "reason", Prose).shown_if(shows_reasons), |load| load.reason())
        .hide_empty_columns(shows_reasons)
        .finish()
}
