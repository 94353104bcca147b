//! `memlens spark`

use crate::render::Destination;
use anyhow::Result;
use clap::builder::PossibleValuesParser;
use memlens_store::fleet::{QUERIES, spark_script};

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens spark --output query.py
  memlens spark --query footprint | memlens sql --store fleet/")]
pub struct Args {
    /// Print the SQL of this query instead of the script
    #[arg(long, value_parser = PossibleValuesParser::new(QUERIES.map(|query| query.0)))]
    query: Option<String>,
    #[command(flatten)]
    destination: Destination,
}

pub fn run(args: Args) -> Result<()> {
    let query = QUERIES.into_iter().find(|(name, _)| Some(*name) == args.query.as_deref());
    args.destination.write(query.map_or_else(spark_script, |(_, sql)| sql.into()))
}
