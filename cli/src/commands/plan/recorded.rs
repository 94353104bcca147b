//! `plan io` for `memlens prefetch`: looks at the files that a run used, and measures the storage.

use super::files::parse;
use super::io_args::Args;
use anyhow::{Context, Result};
use memlens_collector::prefetch::{cached_bandwidth, can_drop_mapped, identify, verify};
use memlens_plan::read_plan;
use memlens_report::reports::scores::{Bandwidth, Comparison, reads};
use memlens_report::wording::run_title;
use memlens_rows::ReadPlan;
use memlens_store::{RunFile, Store};
use std::io::Read;
use std::path::Path;

/// Other processes map programs and libraries too, so their pages come and go outside any plan.
fn is_code(path: &str) -> bool {
    let mut magic = [0; 4];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}

pub fn plan(args: &Args, store: &Store) -> Result<(String, Comparison)> {
    let output = crate::render::OutputArgs { format: args.format, output: None };
    let run = args.sharing.catalog_for(&output, store)?.run(args.run.as_deref())?;
    let data_file = |path: &str| identify(path).ok().filter(|_| !is_code(path));
    let (mut plan, note) = reads::draft(&run, &RunFile::open(store, run.id)?, data_file)?;
    read_plan::fit(&mut plan, args.memory, args.buffer)?;
    let mut comparison = Comparison { chosen: "plan", ..compare(args, &mut plan, "plan")? };
    comparison.notes.extend(note);
    comparison.heading.insert(0, run_title(&run));
    // One step to a line.
    Ok((serde_json::to_string(&plan)?.replace(",{\"file\":", ",\n{\"file\":"), comparison))
}

pub fn check(args: &Args, path: &Path, text: &str) -> Result<Comparison> {
    let mut plan = parse(path, text)?;
    verify(&plan).context("the plan is invalid")?;
    if args.memory.is_some() || args.buffer.is_some() {
        let memory = args.memory.or(plan.memory_bytes);
        read_plan::fit(&mut plan, memory, args.buffer)?;
    }
    let mut comparison = compare(args, &mut plan, "checked")?;
    comparison.notes.push("The plan is valid, and its files are unchanged.".into());
    Ok(comparison)
}

/// Also notes the bandwidth in the plan.
fn compare(args: &Args, plan: &mut ReadPlan, name: &'static str) -> Result<Comparison> {
    let (rate, origin) = match args.bandwidth {
        Some(given) => (given as f64, "given"),
        None => (
            cached_bandwidth(plan).context("cannot measure the storage; give --bandwidth")?,
            "measured",
        ),
    };
    plan.bandwidth_bytes_per_s = Some(rate.round() as u64);
    Ok(reads::compare(plan, name, &Bandwidth::new(rate, origin), can_drop_mapped()))
}
