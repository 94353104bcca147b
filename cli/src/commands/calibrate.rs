//! `memlens calibrate`

use crate::render::{Format, OutputArgs, number, string, tell};
use crate::status_line::StatusLine;
use anyhow::{Context, Result};
use memlens_collector::machine;
use memlens_report::wording::{MachineFigure, machine_figures, machine_origin};
use memlens_rows::{self, Machine, Origin};
use std::io::Write;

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
    let figures = machine_figures(&machine);
    args.output.write(|output| match output.format {
        // The whole description, as it is cached and as runs carry it.
        Format::Json => {
            serde_json::to_writer_pretty(&mut *output, &machine)?;
            writeln!(output)
        }
        Format::Csv => {
            let row = |figure: &MachineFigure| {
                vec![string(Some(figure.name)), number(Some(figure.value))]
            };
            output.data(&["name", "value"], figures.iter().map(row))
        }
        format => {
            output.heading(&[machine_origin(&machine)])?;
            let bullet = if format == Format::Markdown { "- " } else { "" };
            figures.iter().try_for_each(|figure| {
                writeln!(output, "{bullet}{:<32}{}", figure.label, figure.text)
            })
        }
    })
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
