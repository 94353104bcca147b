//! `memlens doctor`

use crate::describe::counted;
use crate::render::{Format, OutputArgs, string, text};
use anyhow::Result;
use memlens_collector::Check;
use memlens_store::sql::Value;
use memlens_store::{Catalog, Error, Store};
use std::io::Write;

#[derive(Debug, clap::Args)]
#[command(after_help = "Example:\n  memlens doctor --format json")]
pub struct Args {
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let mut checks = memlens_collector::doctor();
    checks.push(match count_sound_runs(store) {
        Ok(runs) => {
            let detail = format!("{} in {}", counted(runs as u64, "run"), store.path().display());
            Check { name: "store", available: true, detail, remedy: None }
        }
        Err(error) => {
            Check { name: "store", available: false, detail: error.to_string(), remedy: None }
        }
    });
    args.output.write(|output| {
        if output.format.is_data() {
            let row = |check: &Check| {
                let (name, detail) = (string(Some(check.name)), string(Some(&check.detail)));
                vec![name, Value::Bool(check.available), detail, string(check.remedy.as_ref())]
            };
            return output.data(&["name", "available", "detail", "remedy"], checks.iter().map(row));
        }
        for check in &checks {
            let (colour, verdict) = if check.available { ("32", "yes") } else { ("31", "no ") };
            let paragraphs = [&check.detail].into_iter().chain(&check.remedy);
            if output.format == Format::Markdown {
                let detail: Vec<_> = paragraphs.map(|words| text::markdown(words)).collect();
                writeln!(output, "- **{}: {}.** {}", check.name, verdict.trim(), detail.join(" "))?;
                continue;
            }
            writeln!(
                output,
                "{}  {}",
                output.styled(colour, verdict),
                output.styled("1", check.name)
            )?;
            let width = output.width.map(|width| width.saturating_sub(5));
            for line in paragraphs.flat_map(|words| text::wrap(&text::printable(words), width)) {
                writeln!(output, "     {line}")?;
            }
        }
        Ok(())
    })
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
