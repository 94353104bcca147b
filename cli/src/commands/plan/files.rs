//! Reads chunk tables, profiles and plans.

use anyhow::{Context, Result, bail};
use memlens_plan::streaming;
use memlens_rows::ReadPlan;
use std::io::Read;
use std::path::Path;

/// Real tables and plans have well under a megabyte.
const LARGEST_INPUT: u64 = 256 << 20;

pub fn read(path: &Path) -> Result<String> {
    let mut bytes = Vec::new();
    let file = std::fs::File::open(path).map(|file| file.take(LARGEST_INPUT + 1));
    file.and_then(|mut file| file.read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    anyhow::ensure!(
        bytes.len() as u64 <= LARGEST_INPUT,
        "{} is larger than the limit of 256 MiB",
        path.display()
    );
    Ok(streaming::decode(&bytes))
}

pub fn parse(path: &Path, text: &str) -> Result<ReadPlan> {
    if text.contains("\"weight_chunks\"") {
        bail!(
            "{} is for Flash-SLiM's own runtime. Make a plan with `memlens plan io --run RUN`",
            path.display()
        );
    }
    serde_json::from_str(text)
        .with_context(|| format!("{} is not a plan from `memlens plan io --run`", path.display()))
}
