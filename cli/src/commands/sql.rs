//! `memlens sql`

use crate::render::{Fit, Heading, Output, OutputArgs, Table};
use crate::shell;
use anyhow::{Context, Result, anyhow, ensure};
use memlens_store::sql::{Answer, Session, VIEWS, split_statements};
use memlens_store::{Catalog, Store};
use std::io::{self, IsTerminal, Write};

#[derive(Debug, clap::Args)]
pub struct Args {
    /// Statements in DuckDB's SQL. Without them: a shell, or statements from standard input
    #[arg(allow_hyphen_values = true, value_parser = query)]
    query: Option<String>,
    /// A run whose rows the views hold; repeat it for several [default: the latest]
    #[arg(long = "run", value_name = "NAME_OR_ID")]
    runs: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
}

/// A query may begin with a `--` comment, but a lone word that does is a mistyped option.
fn query(text: &str) -> Result<String, &'static str> {
    match text.starts_with('-') && !text.contains('\n') {
        true => Err("there is no such option"),
        false => Ok(text.into()),
    }
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let catalog = Catalog::open(store)?;
    let mut runs = Vec::new();
    for name in &args.runs {
        runs.push(catalog.run(Some(name))?.id);
    }
    if runs.is_empty() {
        runs.push(catalog.run(None)?.id);
    }
    let session = Session::open(&catalog, &runs)?;
    let script = match args.query {
        Some(query) => query,
        None if io::stdin().is_terminal() => {
            return shell::run(&session, &runs, store, args.output);
        }
        None => io::read_to_string(io::stdin()).context("cannot read SQL from standard input")?,
    };
    let script = split_statements(&script);
    let statements: Vec<_> = script.complete.into_iter().chain(script.unfinished).collect();
    ensure!(!statements.is_empty(), "the query is empty. Try `memlens sql \"FROM lines LIMIT 5\"`");
    let mut answers = Vec::new();
    for statement in statements {
        let answer = session.query(statement).map_err(|error| {
            let views: Vec<_> = VIEWS.iter().map(|view| view.name).collect();
            anyhow!(
                "{}\nThe views are {}. `DESCRIBE lines` lists the columns of one.",
                error.to_string().trim_end(),
                views.join(", ")
            )
        })?;
        answers.extend(answer);
    }
    args.output.write(|output| {
        for (position, answer) in answers.iter().enumerate() {
            if position > 0 {
                writeln!(output)?;
            }
            write_answer(output, answer, usize::MAX)?;
        }
        Ok(())
    })
}

/// Writes at most `limit` rows.
pub fn write_answer(output: &mut Output, answer: &Answer, limit: usize) -> io::Result<()> {
    let rows = answer.rows().take(limit);
    if output.format.is_data() {
        let names: Vec<_> = answer.columns.iter().map(|column| column.name.as_str()).collect();
        return output.data(&names, rows);
    }
    let headings = answer.columns.iter().map(|column| {
        Heading::new(&column.name, if column.is_number { Fit::Number } else { Fit::Wrap })
    });
    let rows = rows.map(|row| row.iter().map(ToString::to_string).collect());
    output.table(Table { headings: headings.collect(), rows: rows.collect() })
}
