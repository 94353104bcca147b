//! `memlens calibrate`

use crate::render::{OutputArgs, tell};
use crate::status_line::StatusLine;
use anyhow::{Context, Result};
use memlens_collector::machine;
use memlens_report::reports;
use memlens_rows::{Machine, Origin};

#[derive(Debug, clap::Args)]
#[command(
    after_help = "Example, to price runs from elsewhere for this machine with `report --machine`:
  memlens calibrate --format json --output server.json"
)]
pub struct Args {
    /// Show the figures that recordings use now, and measure nothing
    #[arg(long)]
    show: bool,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args) -> Result<()> {
    let machine = if args.show { machine::current() } else { measure()? };
    args.output.draw(&reports::machine::sheet(&machine))
}

fn measure() -> Result<Machine> {
    let mut status = StatusLine::new();
    let measured = machine::calibrate(&mut |what| status.show(&format!("measuring {what}")));
    drop(status);
    let machine = measured.context("cannot measure this machine")?;
    if machine.origin == Origin::Provisional && machine::current().origin == Origin::Calibrated {
        tell("other work ran meanwhile, so recordings keep the earlier calibration");
        return Ok(machine);
    }
    let path = machine::save(&machine)
        .context("cannot keep the calibration; set XDG_CACHE_HOME to a writable directory")?;
    tell(&format!("saved in {}; later recordings use it", path.display()));
    Ok(machine)
}
