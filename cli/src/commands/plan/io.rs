//! `memlens plan io`

use super::files::read;
use super::io_args::Args;
use super::{chunks, recorded};
use crate::render::{OutputArgs, is_same_file, save};
use anyhow::{Result, ensure};
use memlens_report::reports::scores::{self, Comparison};
use memlens_store::Store;

const MOST_PROBLEMS: usize = 10;

pub fn run(args: Args, store: &Store) -> Result<()> {
    let (plan, comparison): (Option<String>, Comparison) = match (&args.check, &args.cmt) {
        (Some(path), _) => match read(path)? {
            text if text.contains("\"memlens_read_plan\"") => {
                (None, recorded::check(&args, path, &text)?)
            }
            text => (None, chunks::check(&args, path, &text)?),
        },
        (None, Some(path)) => {
            chunks::plan(&args, path).map(|(plan, scores)| (Some(plan), scores))?
        }
        (None, None) => {
            ensure!(
                args.profile.is_none(),
                "--profile needs the table that it is for: add --cmt FILE"
            );
            recorded::plan(&args, store).map(|(plan, scores)| (Some(plan), scores))?
        }
    };
    if let Some((plan, path)) = plan.zip(args.output.as_ref()) {
        let is_input = args.cmt.iter().chain(&args.profile).any(|input| is_same_file(input, path));
        ensure!(!is_input, "--output {} is one of the inputs", path.display());
        save(format!("{plan}\n").as_bytes(), path)?;
        if path.as_os_str() == "-" {
            return Ok(());
        }
    }
    OutputArgs { format: args.format, output: None }.draw(&scores::sheet(&comparison))?;
    let problems = &comparison.problems;
    let mut list: String =
        problems.iter().take(MOST_PROBLEMS).flat_map(|it| ["\n  ", it]).collect();
    if problems.len() > MOST_PROBLEMS {
        list += &format!("\n  And {} more.", problems.len() - MOST_PROBLEMS);
    }
    ensure!(list.is_empty(), "the plan is invalid:{list}");
    Ok(())
}
