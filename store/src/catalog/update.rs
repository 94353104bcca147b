//! Puts runs into the catalog and takes them out.

use super::connection::{self, explain};
use super::{Run, RunId, Scope, editor};
use crate::index::Index;
use crate::packed_rows::IndexRow;
use crate::{Result, Store};
use memlens_rows::RunInfo;
use rusqlite::{Connection, Transaction, TransactionBehavior, params};
use serde::Serialize;

/// The catalog as a writer sees it.
pub(crate) struct Publisher {
    connection: Connection,
    store: Store,
}

/// A run that is indexed but not yet visible. It holds the catalog's write lock.
pub(crate) struct Pending<'a> {
    transaction: Transaction<'a>,
    store: &'a Store,
    run: Run,
}

impl Publisher {
    pub fn open(store: &Store) -> Result<Self> {
        Ok(Self { connection: connection::open(store)?, store: store.clone() })
    }

    pub fn begin(&mut self, info: RunInfo, index: &Index) -> Result<Pending<'_>> {
        let path = self.store.catalog_path();
        let failed = explain(&path);
        let transaction = lock(&mut self.connection).map_err(&failed)?;
        let used: u32 = transaction
            .query_row("SELECT coalesce(max(seq), 0) FROM sqlite_sequence", [], |row| row.get(0))
            .map_err(&failed)?;
        let on_disk = self.store.run_files()?.last().map_or(0, |run| run.0);
        let id = RunId(used.max(on_disk).saturating_add(1));
        let run = Run { id, info, totals: index.totals() };
        insert(&transaction, &run, index).map_err(&failed)?;
        Ok(Pending { transaction, store: &self.store, run })
    }
}

impl Pending<'_> {
    pub fn id(&self) -> RunId {
        self.run.id
    }

    /// The run exists once its file does. If the commit fails, the next reader indexes the file.
    pub fn commit(self) -> Run {
        let stamped = stamp(&self.transaction, self.store, self.run.id);
        let _ = stamped.and_then(|()| self.transaction.commit());
        self.run
    }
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
        let (name, has_text) = (editor::file_name(&file.path), file.text.is_some());
        add.execute(params![id, file.id.0, file.path, name, file.is_project, has_text, file.text])?;
    }
    let mut add = catalog.prepare("INSERT INTO lines VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
    let (mut top, failed) = (editor::TopLines::new(index), |cause: std::io::Error| {
        rusqlite::Error::ToSqlConversionFailure(cause.into())
    });
    let mut scopes = index.scopes.iter().copied();
    index.lines.for_each(
        failed,
        |IndexRow { file, line, function, module, totals, measures }| {
            let scopes = scopes.next().unwrap_or(0);
            if scopes & Scope::Project.bit() != 0 {
                top.consider(file, line, totals);
            }
            let [loads, stores] = [totals.loads, totals.stores].map(u64::cast_signed);
            let cost = totals.cost_ns.map(u64::cast_signed);
            let row =
                params![id, file, line, scopes, function, module, loads, stores, cost, measures];
            add.execute(row).map(drop)
        },
    )?;
    let mut add = catalog.prepare("INSERT INTO functions VALUES (?, ?, ?, ?)")?;
    index.functions.for_each(failed, |IndexRow { function, module, measures, .. }| {
        add.execute(params![id, function, module, measures]).map(drop)
    })?;
    editor::insert(catalog, run.id, index, top)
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

pub(super) fn json(value: &impl Serialize) -> rusqlite::Result<String> {
    serde_json::to_string(value)
        .map_err(|cause| rusqlite::Error::ToSqlConversionFailure(cause.into()))
}
