//! Plans for Flash-SLiM's runtime.

use super::files::read;
use super::io_args::{Args, Grouping};
use anyhow::{Context, Result, bail};
use memlens_collector::prefetch::{direct_bandwidth, scratch_bandwidth};
use memlens_plan::streaming::{self, ChunkTable, Mode, Setting, lower_bound, score, without_plan};
use memlens_report::reports::scores::{Comparison, bandwidth_text};
use memlens_report::wording::bytes;
use std::path::Path;

/// A smaller model is read too soon to time.
const LEAST_MEASURED: u64 = 32 << 20;

fn table_at(path: &Path) -> Result<ChunkTable> {
    ChunkTable::parse(&read(path)?).with_context(|| path.display().to_string())
}

fn add_profile(args: &Args, table: &mut ChunkTable) -> Result<()> {
    let Some(path) = &args.profile else { return Ok(()) };
    streaming::add_profile(table, &read(path)?)
        .with_context(|| format!("the profile {} does not match the table", path.display()))
}

pub fn plan(args: &Args, path: &Path) -> Result<(String, Comparison)> {
    let mut table = table_at(path)?;
    add_profile(args, &mut table)?;
    if let Some(chunk) = table.untimed() {
        bail!("{} has no compute time for {chunk}: add --profile FILE", path.display());
    }
    let mut setting = Setting::new(&table, args.buffer, args.memory, 1.0)?;
    let mut comparison = begin(args, &table, &mut setting)?;
    let mut text = String::new();
    for (grouping, name, strategy) in Grouping::ALL {
        let plan = streaming::plan(&table, &setting, strategy);
        comparison.rows.push((name, score(&table, &plan, &setting)));
        if grouping == args.strategy {
            comparison.chosen = name;
            text = serde_json::to_string_pretty(&streaming::plan_json(&table, &plan, &setting))?;
        }
    }
    comparison.rows.push(("lower bound", lower_bound(&table, &setting)));
    comparison.notes.extend(args.memory.map(|_| {
        "Flash-SLiM's runtime accepts the plan, but gains from `resident_chunks` only if it is \
         changed to keep them."
            .into()
    }));
    Ok((text, comparison))
}

pub fn check(args: &Args, path: &Path, text: &str) -> Result<Comparison> {
    let against = args.cmt.as_deref().map(table_at).transpose()?;
    let checked = streaming::check(text, against.as_ref(), args.buffer, args.memory);
    let mut checked = checked.with_context(|| path.display().to_string())?;
    add_profile(args, &mut checked.table)?;
    let table = &checked.table;
    let mut setting =
        Setting { buffer: checked.buffer, memory: checked.memory, bytes_per_second: 1.0 };
    let mut comparison = begin(args, table, &mut setting)?;
    comparison.rows.extend(checked.plan.map(|plan| ("checked", score(table, &plan, &setting))));
    if Setting::new(table, Some(setting.buffer), setting.memory, 1.0).is_ok()
        && table.untimed().is_none()
    {
        let best = streaming::plan(table, &setting, streaming::Strategy::Optimal);
        comparison.rows.push(("optimal", score(table, &best, &setting)));
    }
    comparison.rows.push(("lower bound", lower_bound(table, &setting)));
    comparison.notes.extend(
        table
            .untimed()
            .map(|chunk| format!("There is no compute time for {chunk}: add --profile FILE.")),
    );
    if checked.problems.is_empty() {
        comparison.notes.push("The plan is valid: Flash-SLiM's runtime accepts it.".into());
    }
    Ok(Comparison { problems: checked.problems, ..comparison })
}

/// Settles the bandwidth, and starts the comparison with the case of no plan.
fn begin(args: &Args, table: &ChunkTable, setting: &mut Setting) -> Result<Comparison> {
    let model = table.model().map(Path::new);
    let model = model
        .filter(|path| path.metadata().is_ok_and(|it| it.is_file() && it.len() >= LEAST_MEASURED));
    let scratch = || {
        let here = scratch_bandwidth(Path::new("."))
            .map(|rate| (rate, "measured in the current directory".to_owned()));
        here.context("cannot measure the storage of the current directory; give --bandwidth")
    };
    let origin;
    (setting.bytes_per_second, origin) = match (args.bandwidth, model) {
        (Some(given), _) => (given as f64, "given".into()),
        (None, Some(path)) => direct_bandwidth(path)
            .map(|rate| (rate, format!("measured on {}", path.display())))
            .or_else(|_| scratch())?,
        (None, None) => scratch()?,
    };
    let [prefill, decode] = Mode::ALL.map(|mode| table.chunks(mode).len());
    let memory =
        setting.memory.map(|memory| format!(" · memory {}", bytes(memory))).unwrap_or_default();
    let heading = vec![
        format!(
            "{prefill} prefill and {decode} decode chunks · buffer {}{memory} · {}",
            bytes(setting.buffer),
            bandwidth_text(setting.bytes_per_second, &origin)
        ),
        "All figures are predictions, from the profile's compute times.".into(),
    ];
    Ok(Comparison {
        heading,
        rows: vec![("no plan", without_plan(table, setting))],
        ..Comparison::default()
    })
}
