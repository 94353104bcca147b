//! The part of `memlens import` that takes run files from other stores.

use crate::render::tell;
use anyhow::{Context, Result, ensure};
use memlens_report::wording;
use memlens_store::{RUN_FILE_HEAD, Store, fleet, import_run_file, is_run_file};
use std::fs::{self, File};
use std::io::{self, BufRead, Read};
use std::path::{Path, PathBuf};

/// Gives the run files that `paths` name or directly hold, and the paths left for the importers.
pub fn separate(paths: Vec<PathBuf>) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let (mut run_files, mut others) = (Vec::new(), Vec::new());
    for path in paths {
        ensure!(
            !fleet::is_export(&path),
            "{} is exported Parquet, which is read in place: `memlens report --store DIR`. \
             A run moves to another store with `memlens export --format run`",
            path.display()
        );
        let entries = fs::read_dir(&path).into_iter().flatten().flatten();
        let visible = entries.filter(|entry| !entry.file_name().to_string_lossy().starts_with('.'));
        let (mut inside, rest): (Vec<_>, Vec<_>) =
            visible.map(|entry| entry.path()).partition(|path| holds_run(path));
        if holds_run(&path) {
            inside.push(path);
        } else if inside.is_empty() || !rest.is_empty() {
            others.push(path);
        }
        // A store's 9.duckdb is older than its 10.duckdb.
        inside.sort_by_key(|path| (path.as_os_str().len(), path.clone()));
        run_files.extend(inside);
    }
    Ok((run_files, others))
}

/// Takes nothing from a pipe that an importer may need.
fn holds_run(path: &Path) -> bool {
    if path == Path::new("-") {
        return io::stdin().lock().fill_buf().is_ok_and(is_run_file);
    }
    let mut head = [0; RUN_FILE_HEAD];
    path.is_file()
        && File::open(path).and_then(|mut file| file.read_exact(&mut head)).is_ok()
        && is_run_file(&head)
}

pub fn import(path: &Path, name: Option<String>, store: &Store) -> Result<()> {
    let run = if path == Path::new("-") {
        import_run_file(store, &mut io::stdin(), "standard input", name)?
    } else {
        let origin = path.display().to_string();
        let mut file = File::open(path).with_context(|| format!("cannot read {origin}"))?;
        import_run_file(store, &mut file, &origin, name)?
    };
    let name = run.info.name.as_ref().map(|name| format!(", {name}")).unwrap_or_default();
    let totals = (run.totals.accesses() > 0).then(|| wording::totals_text(&run.totals));
    let about = totals.unwrap_or_else(|| format!("from {}", path.display()));
    tell(&format!("run {} ({}{name}): {about}", run.id, run.info.source));
    Ok(())
}
