//! Which runs a store gives up: to stay within its size budget, or because they are old.

use crate::{Catalog, Error, Result, RunId, Store};
use memlens_os::ownership::open_private;
use memlens_rows::RunInfo;
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::time::SystemTime;

pub const DEFAULT_BUDGET: u64 = 10 << 30;

/// A run's file.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StoredRun {
    pub id: RunId,
    pub bytes: u64,
    /// When it came into this store, which for an import is later than its start.
    pub added: SystemTime,
}

impl Store {
    /// In the order in which they were added. It opens none of them.
    pub fn stored_runs(&self) -> Result<Vec<StoredRun>> {
        Ok(self.run_files()?.into_iter().filter_map(|id| self.stored_run(id)).collect())
    }

    pub fn stored_run(&self, id: RunId) -> Option<StoredRun> {
        let file = self.run_path(id).metadata().ok()?;
        let added = file.modified().unwrap_or_else(|_| SystemTime::now());
        Some(StoredRun { id, bytes: file.len(), added })
    }

    fn budget_path(&self) -> PathBuf {
        self.path().join("budget")
    }

    /// The most bytes that the run files should take. `None` is no limit.
    pub fn budget(&self) -> Result<Option<u64>> {
        let path = self.budget_path();
        match std::fs::read_to_string(&path).map(|text| text.trim().parse::<u64>()) {
            Ok(Ok(bytes)) => Ok(Some(bytes).filter(|&bytes| bytes > 0)),
            Ok(Err(_)) => Err(Error::DamagedBudget { path }),
            Err(cause) if cause.kind() == ErrorKind::NotFound => Ok(Some(DEFAULT_BUDGET)),
            Err(cause) => Err(Error::io("read", &path)(cause)),
        }
    }

    /// Creates the store if need be, and removes no run.
    pub fn set_budget(&self, bytes: Option<u64>) -> Result<()> {
        self.create()?;
        let _housekeeping = self.lock()?;
        // Half of the digits would be a far smaller budget.
        let (path, draft) = (self.budget_path(), self.runs_directory().join(".budget"));
        open_private(&draft)
            .and_then(|mut file| {
                file.set_len(0).and_then(|()| writeln!(file, "{}", bytes.unwrap_or(0)))
            })
            .and_then(|()| std::fs::rename(&draft, &path))
            .map_err(Error::io("write", &path))
    }
}

impl Catalog {
    /// Oldest first. A run that cannot be read may have a name, so it is not among them.
    pub fn unnamed_runs(&self) -> Result<Vec<StoredRun>> {
        self.unnamed_runs_where(|_| true)
    }

    fn unnamed_runs_where(&self, test: fn(&RunInfo) -> bool) -> Result<Vec<StoredRun>> {
        let runs =
            self.runs()?.into_iter().filter(|run| run.info.name.is_none() && test(&run.info));
        Ok(runs.filter_map(|run| self.store().stored_run(run.id)).collect())
    }

    /// The oldest unnamed recordings without which the store fits `budget`; none if it would not
    /// fit even so. Runs from `first_kept` on are spared.
    pub fn over_budget(&self, budget: u64, first_kept: RunId) -> Result<Vec<StoredRun>> {
        let used: u64 = self.store().stored_runs()?.iter().map(|run| run.bytes).sum();
        let mut runs = self.unnamed_runs_where(RunInfo::is_recorded_here)?;
        runs.retain(|run| run.id < first_kept);
        let kept = used.saturating_sub(runs.iter().map(|run| run.bytes).sum());
        let Some(mut room) = budget.checked_sub(kept) else { return Ok(Vec::new()) };
        // From the newest back, each stays if it fits. So a large run takes no small ones with it.
        let must_go =
            |run: &StoredRun| room.checked_sub(run.bytes).map(|left| room = left).is_none();
        let mut going: Vec<_> = runs.into_iter().rev().filter(must_go).collect();
        going.reverse();
        Ok(going)
    }
}
