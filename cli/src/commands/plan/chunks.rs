//! `plan io` for Flash-SLiM's runtime: reads its files, and measures the storage.

use super::files::read;
use super::io_args::Args;
use anyhow::{Context, Result, bail};
use memlens_collector::prefetch::{direct_bandwidth, scratch_bandwidth};
use memlens_plan::streaming::{self, ChunkTable, Setting};
use memlens_report::reports::scores::{Bandwidth, Comparison, chunks};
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
    let setting = Setting::new(&table, args.buffer, args.memory, 1.0)?;
    Ok(chunks::plan(&table, setting, &bandwidth(args, &table)?, args.strategy))
}

pub fn check(args: &Args, path: &Path, text: &str) -> Result<Comparison> {
    let against = args.cmt.as_deref().map(table_at).transpose()?;
    let checked = streaming::check(text, against.as_ref(), args.buffer, args.memory);
    let mut checked = checked.with_context(|| path.display().to_string())?;
    add_profile(args, &mut checked.table)?;
    let bandwidth = bandwidth(args, &checked.table)?;
    Ok(chunks::check(checked, &bandwidth))
}

fn bandwidth(args: &Args, table: &ChunkTable) -> Result<Bandwidth> {
    if let Some(given) = args.bandwidth {
        return Ok(Bandwidth::new(given as f64, "given"));
    }
    if let Some(model) = table.model().map(Path::new)
        && model.metadata().is_ok_and(|it| it.is_file() && it.len() >= LEAST_MEASURED)
        && let Ok(rate) = direct_bandwidth(model)
    {
        return Ok(Bandwidth::new(rate, format!("measured on {}", model.display())));
    }
    let rate = scratch_bandwidth(Path::new("."))
        .context("cannot measure the storage of the current directory; give --bandwidth")?;
    Ok(Bandwidth::new(rate, "measured in the current directory"))
}
