//! Finds the runs and files of a Parquet folder.

use crate::Store;
use crate::partitions::{RUNS, is_export, parquet_files, partition, partitions, visible_entries};
use crate::sql::VIEWS;
use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};

/// How far below the folder exports are looked for, as in `fleet/REGION/HOST/DATE/`.
const MAX_DEPTH: usize = 4;

/// One export, or a tree of them.
#[derive(Debug)]
pub struct Folder {
    path: PathBuf,
    /// The export that each run is read from. A run that several hold counts once.
    homes: BTreeMap<i64, PathBuf>,
    unfinished: usize,
    unreadable: Vec<String>,
}

impl Folder {
    /// `None` if the directory is an ordinary store, is not trusted, or has no exported run.
    pub fn at(store: &Store) -> Option<Self> {
        if store.catalog_path().exists() || store.run_files().is_ok_and(|runs| !runs.is_empty()) {
            return None;
        }
        if !store.is_named() && store.check_trust().is_err() {
            return None;
        }
        let (mut exports, mut unreadable) = (Vec::new(), Vec::new());
        find_exports(store.path(), 0, &mut exports, &mut unreadable);
        let (mut homes, mut begun) = (BTreeMap::new(), BTreeSet::new());
        for export in exports {
            for (run, partition) in partitions(&export.join(RUNS)) {
                if parquet_files(&partition).next().is_some() {
                    homes.entry(run).or_insert_with(|| export.clone());
                }
            }
            for view in VIEWS {
                begun.extend(partitions(&export.join(view.name)).map(|(run, _)| run));
            }
        }
        let unfinished = begun.len().saturating_sub(homes.len());
        let path = store.path().into();
        (!homes.is_empty()).then_some(Self { path, homes, unfinished, unreadable })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn runs(&self) -> Vec<i64> {
        self.homes.keys().copied().collect()
    }

    /// How many runs have some views but no row of `runs`, and are left out.
    pub fn unfinished(&self) -> usize {
        self.unfinished
    }

    /// The directories that may hold further runs but cannot be listed, each with the cause.
    pub fn unreadable(&self) -> &[String] {
        &self.unreadable
    }

    pub(super) fn files(&self, view: &str, run: i64) -> Vec<PathBuf> {
        let partition = self.homes.get(&run).map(|home| partition(home, view, run));
        partition.iter().flat_map(|partition| parquet_files(partition)).collect()
    }
}

fn find_exports(
    directory: &Path,
    depth: usize,
    exports: &mut Vec<PathBuf>,
    unreadable: &mut Vec<String>,
) {
    if let Err(cause) = fs::read_dir(directory) {
        return unreadable.push(format!("{}: {cause}", directory.display()));
    }
    let is_export = is_export(directory);
    exports.extend(is_export.then(|| directory.into()));
    if depth == MAX_DEPTH {
        return;
    }
    for (name, path) in visible_entries(directory) {
        if !(is_export && VIEWS.iter().any(|view| view.name == name)) && path.is_dir() {
            find_exports(&path, depth + 1, exports, unreadable);
        }
    }
}
