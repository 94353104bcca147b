//! The folders and files of an export: `VIEW/run=ID/data.parquet`.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

/// The view whose partitions say which runs there are.
pub(crate) const RUNS: &str = "runs";
pub(crate) const PARTITION_PREFIX: &str = "run=";

/// Whether `path` itself has the partitions of runs.
pub fn is_export(path: &Path) -> bool {
    partitions(&path.join(RUNS)).next().is_some()
}

pub(crate) fn partition(export: &Path, view: &str, run: i64) -> PathBuf {
    export.join(view).join(format!("{PARTITION_PREFIX}{run}"))
}

pub(crate) fn partitions(view: &Path) -> impl Iterator<Item = (i64, PathBuf)> + use<> {
    visible_entries(view).filter_map(|(name, path)| {
        let digits = name.strip_prefix(PARTITION_PREFIX)?;
        let run = digits.parse::<i64>().ok().filter(|run| run.to_string() == digits)?;
        Some((run, path))
    })
}

pub(crate) fn parquet_files(partition: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    visible_entries(partition).filter(|(name, _)| name.ends_with(".parquet")).map(|(_, path)| path)
}

/// Sorted. Like Spark, it passes over names that begin with `.` or `_`, such as rsync's drafts.
pub(crate) fn visible_entries(directory: &Path) -> impl Iterator<Item = (String, PathBuf)> + use<> {
    let entries = fs::read_dir(directory).into_iter().flatten().flatten();
    let named =
        entries.filter_map(|entry| Some((entry.file_name().into_string().ok()?, entry.path())));
    named.filter(|(name, _)| !name.starts_with(['.', '_'])).collect::<BTreeMap<_, _>>().into_iter()
}
