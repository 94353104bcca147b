//! `memlens prefetch`

use super::plan::files::{parse, read};
use crate::arguments;
use crate::render::tell;
use anyhow::{Context, Result};
use memlens_collector::prefetch::run_with;
use memlens_os::signals::{Caught, INTERRUPT, TERMINATE};
use memlens_report::wording::bytes;
use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:
  memlens record --io --cold model.gguf -- ./app model.gguf
  memlens plan io --memory 400MiB --output plan.json
  memlens prefetch plan.json -- ./app model.gguf")]
pub struct Args {
    /// A plan from `memlens plan io --run`
    plan: PathBuf,
    /// The memory for the program and its files' pages [default: the plan's]
    #[arg(long, value_name = "SIZE", value_parser = arguments::size)]
    memory: Option<u64>,
    /// The program and its arguments
    #[arg(last = true, required = true)]
    command: Vec<OsString>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let plan = parse(&args.plan, &read(&args.plan)?)?;
    let mut command = Command::new(&args.command[0]);
    command.args(&args.command[1..]);
    // The terminal sends Ctrl-C to the program too, which decides what comes of it.
    let (_interrupt, termination) = (Caught::new(&[INTERRUPT]), Caught::new(&[TERMINATE]));
    let (status, totals) = run_with(plan, args.memory, &mut command, || termination.take())
        .with_context(|| format!("cannot follow {}", args.plan.display()))?;
    if totals.was_refused {
        tell(
            "without CAP_SYS_NICE, pages that the program has mapped cannot be dropped, so the kernel chose which to keep",
        );
    }
    tell(&format!(
        "asked for {} ahead, and dropped {}",
        bytes(totals.requested_bytes),
        bytes(totals.dropped_bytes)
    ));
    Ok(ExitCode::from(status))
}
