//! `memlens spark`

use crate::render::OutputArgs;
use anyhow::Result;
use clap::builder::PossibleValuesParser;
use memlens_store::fleet::{QUERIES, spark_script};
use std::io::Write;
use std::path::PathBuf;

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens spark --output query.py
  memlens spark --query footprint | memlens sql --store fleet/")]
pub struct Args {
    /// Print the SQL of this query instead of the script
    #[arg(long, value_parser = PossibleValuesParser::new(QUERIES.map(|query| query.0)))]
    query: Option<String>,
    /// Write to FILE instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<()> {
    let query = QUERIES.into_iter().find(|(name, _)| Some(*name) == args.query.as_deref());
    let text = query.map_or_else(spark_script, |(_, sql)| sql.into());
    let destination = OutputArgs { output: args.output, ..OutputArgs::default() };
    destination.write(|output| output.write_all(text.as_bytes()))
}
