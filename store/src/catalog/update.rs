//! Puts runs into the catalog and takes them out.

use super::Run;
use super::connection::{self, explain, unconvertible};
use super::top_lines::{TopLine, top_lines};
use crate::index::Index;
use crate::packed_rows::IndexRow;
use crate::{Result, RunId, Scope, Store};
use memlens_rows::{FileId, RunInfo};
use rusqlite::{Connection, Transaction, TransactionBehavior, params};
use serde::Serialize;
use std::collections::{HashMap, HashSet};
use std::path::Path;

/// Adds the file `draft` under the store's next id. `finish_draft` must close that file. The index
/// is written before that, and shows only once the file is in place.
pub(crate) fn publish(
    store: &Store,
    info: RunInfo,
    index: &Index,
    draft: &Path,
    finish_draft: impl FnOnce() -> Result<()>,
) -> Result<Run> {
    let (mut catalog, path) = (connection::open(store)?, store.catalog_path());
    let failed = explain(&path);
    // The catalog's own lock would not do: its file can be replaced while the id is in use.
    let _id_is_ours = store.lock()?;
    let transaction = lock(&mut catalog).map_err(&failed)?;
    let query = "SELECT coalesce(max(seq), 0) AS used FROM sqlite_sequence";
    let used: u32 = transaction.query_row(query, [], |row| row.get("used")).map_err(&failed)?;
    let on_disk = store.run_files()?.last().map_or(0, |run| run.0);
    let run = Run { id: RunId(used.max(on_disk).saturating_add(1)), info, totals: index.totals };
    insert(&transaction, &run, index).map_err(&failed)?;
    finish_draft()?;
    store.put_in_place(draft, run.id)?;
    // The run exists once its file does. If the commit fails, the next reader indexes the file.
    let _ = stamp(&transaction, store, run.id).and_then(|()| transaction.commit());
    Ok(run)
}

pub(super) fn lock(connection: &mut Connection) -> rusqlite::Result<Transaction<'_>> {
    connection.transaction_with_behavior(TransactionBehavior::Immediate)
}

pub(super) fn insert(catalog: &Transaction<'_>, run: &Run, index: &Index) -> rusqlite::Result<()> {
    let id = run.id.0;
    catalog.execute(
        "INSERT INTO runs VALUES (?, ?, ?, ?, NULL)",
        params![id, run.info.name, json(&run.info)?, json(&run.totals)?],
    )?;
    catalog.execute(
        "INSERT INTO lists VALUES (?1, 'modules', ?2), (?1, 'threads', ?3), (?1, 'stats', ?4)",
        params![id, json(&index.modules)?, json(&index.threads)?, json(&index.stats)?],
    )?;
    let mut add = catalog.prepare("INSERT OR REPLACE INTO files VALUES (?, ?, ?, ?, ?, ?, ?)")?;
    for file in &index.files {
        let (name, has_text) = (file_name(&file.path), file.text.is_some());
        add.execute(params![id, file.id.0, file.path, name, file.is_project, has_text, file.text])?;
    }
    let mut add =
        catalog.prepare("INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    let project = index.files.iter().filter(|file| file.is_project).map(|file| file.id);
    let (project, mut project_lines) = (HashSet::<FileId>::from_iter(project), Vec::new());
    let mut scopes = index.scopes.iter().copied();
    index.lines.for_each(unconvertible, |row| {
        let IndexRow { file, line, function, module, totals, total_cost_ns, measures } = row;
        let scopes = scopes.next().unwrap_or(0);
        let own = file.filter(|file| scopes & Scope::Project.bit() != 0 && project.contains(file));
        project_lines.extend(own.zip(line).map(|(file, line)| TopLine { file, line, totals }));
        let [loads, stores, other] =
            [totals.loads, totals.stores, totals.other_ns].map(u64::cast_signed);
        let [cost, total] = [totals.cost_ns, total_cost_ns].map(|ns| ns.map(u64::cast_signed));
        let (file, module) = (file.map(|file| file.0), module.0);
        let row = params![
            id, file, line, scopes, function, module, loads, stores, cost, other, total, measures
        ];
        add.execute(row).map(drop)
    })?;
    let mut add = catalog.prepare("INSERT INTO functions VALUES (?, ?, ?, ?, ?)")?;
    index.functions.for_each(
        unconvertible,
        |IndexRow { file, function, module, measures, .. }| {
            add.execute(params![id, file.map(|file| file.0), function, module.0, measures])
                .map(drop)
        },
    )?;
    let top = json(&top_lines(project_lines))?;
    catalog.execute("INSERT INTO lists VALUES (?, 'top_lines', ?)", params![id, top])?;
    let mut add = catalog.prepare("INSERT INTO columns VALUES (?, ?, ?, ?, ?)")?;
    for row in &index.columns {
        add.execute(params![id, row.file.0, row.line, row.column, json(&row.measures)?])?;
    }
    insert_zones(catalog, run.id, index)
}

/// Zones name their files by path. One that the run has no row for gets a row without text.
fn insert_zones(catalog: &Transaction<'_>, run: RunId, index: &Index) -> rusqlite::Result<()> {
    let mut ids: HashMap<_, _> = index.files.iter().map(|file| (&*file.path, file.id.0)).collect();
    let mut unused = index.files.iter().map(|file| file.id.0 + 1).max().unwrap_or(0);
    let mut add_file = catalog.prepare("INSERT INTO files VALUES (?, ?, ?, ?, 1, 0, NULL)")?;
    let mut add = catalog.prepare("INSERT INTO zones VALUES (?, ?, ?, ?, ?, ?, ?)")?;
    for (path, zone) in index.zones.summaries() {
        let file = *ids.entry(path).or_insert(unused);
        if file == unused {
            add_file.execute(params![run.0, file, path, file_name(path)])?;
            unused += 1;
        }
        let [calls, total] = [zone.calls, zone.total_ns].map(u64::cast_signed);
        let p99 = zone.p99_ns.map(u64::cast_signed);
        add.execute(params![run.0, file, zone.line, zone.name, calls, total, p99])?;
    }
    Ok(())
}

/// A trace may come from Windows.
pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(['/', '\\']).next().unwrap_or(path)
}

pub(super) fn stamp(catalog: &Transaction<'_>, store: &Store, run: RunId) -> rusqlite::Result<()> {
    catalog
        .execute("UPDATE runs SET stamp = ? WHERE id = ?", params![store.stamp(run), run.0])
        .map(drop)
}

pub(super) fn delete(catalog: &Transaction<'_>, run: RunId) -> rusqlite::Result<()> {
    for table in ["lists", "files", "lines", "columns", "zones", "functions"] {
        catalog.execute(&format!("DELETE FROM {table} WHERE run = ?"), [run.0])?;
    }
    catalog.execute("DELETE FROM runs WHERE id = ?", [run.0]).map(drop)
}

fn json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value).map_err(unconvertible)
}
