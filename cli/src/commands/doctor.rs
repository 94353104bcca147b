//! `memlens doctor`

use crate::render::{Format, Output, OutputArgs};
use anyhow::Result;
use memlens_collector::Check;
use memlens_report::sheet::{Audience, Sheet, Table, data};
use memlens_report::text;
use memlens_report::wording::counted;
use memlens_store::{Catalog, Error, Store};
use std::io::{self, Write};

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  memlens doctor --format json")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let mut checks = memlens_collector::doctor();
    let runs = count_sound_runs(store);
    let detail = match &runs {
        Ok(runs) => format!("{} in {}", counted(*runs as u64, "run"), store.path().display()),
        Err(error) => error.to_string(),
    };
    checks.push(Check { name: "store", available: runs.is_ok(), detail, remedy: None });
    let table = Table::of(&checks)
        .with(data("name"), |check| check.name)
        .with(data("available"), |check| check.available)
        .with(data("detail"), |check| check.detail.clone())
        .with(data("remedy"), |check| check.remedy.clone());
    let sheet = Sheet::new(Vec::new(), table.finish().only_for(Audience::Data));
    let list = |output: &mut Output| checks.iter().try_for_each(|check| write_check(output, check));
    args.output.write(|output| output.sheet_with(&sheet, list))
}

fn write_check(output: &mut Output, check: &Check) -> io::Result<()> {
    let (colour, verdict) = if check.available { ("32", "yes") } else { ("31", "no ") };
    let paragraphs = [&check.detail].into_iter().chain(&check.remedy);
    if output.format == Format::Markdown {
        let detail: Vec<_> = paragraphs.map(|words| text::markdown(words)).collect();
        return writeln!(output, "- **{}: {}.** {}", check.name, verdict.trim(), detail.join(" "));
    }
    writeln!(output, "{}  {}", output.styled(colour, verdict), output.styled("1", check.name))?;
    let width = output.width.map(|width| width.saturating_sub(5));
    let mut lines = paragraphs.flat_map(|words| text::wrap(&text::printable(words), width));
    lines.try_for_each(|line| writeln!(output, "     {line}"))
}

fn count_sound_runs(store: &Store) -> Result<usize, Error> {
    let catalog = match Catalog::open(store) {
        Err(Error::Empty { .. }) => return Ok(0),
        catalog => catalog?,
    };
    if let Some((_, error)) = catalog.unreadable().next() {
        return Err(error.clone());
    }
    Ok(catalog.runs()?.len())
}
