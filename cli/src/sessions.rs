//! Opens SQL sessions over a store or a folder of Parquet, within the memory that there is.

use crate::render::tell;
use anyhow::{Result, ensure};
use itertools::Itertools;
use memlens_os::address_space_left;
use memlens_report::wording::counted;
use memlens_store::fleet::{FleetRun, Folder};
use memlens_store::sql::Session;
use memlens_store::{Catalog, Run, RunId, Store};
use std::collections::BTreeSet;

/// Below this, DuckDB cannot even spill.
const LEAST_MEMORY: u64 = 100_000_000;

pub fn over_runs(catalog: &Catalog, runs: &[RunId], memory: Option<u64>) -> Result<Session> {
    let session = Session::open(catalog, runs)?;
    session.removed().iter().copied().for_each(tell_removed);
    limit(&session, memory)?;
    Ok(session)
}

pub fn over_run(store: &Store, run: &Run) -> Result<Session> {
    let session = Session::of_run(store, run)?;
    limit(&session, None)?;
    Ok(session)
}

/// For a command that reads many runs in turn, while another may remove one.
pub fn unless_removed<T>(store: &Store, run: RunId, read: Result<T>) -> Result<Option<T>> {
    if read.is_err() && store.stored_run(run).is_none() {
        tell_removed(run);
        return Ok(None);
    }
    read.map(Some)
}

fn tell_removed(run: RunId) {
    tell(&format!("left out run {run}, which was removed meanwhile"));
}

/// The runs with these ids or names, or all, or else the latest.
pub fn choose_runs(catalog: &Catalog, names: &[String], all: bool) -> Result<Vec<RunId>> {
    let mut runs = BTreeSet::new();
    for name in names {
        runs.insert(catalog.run(Some(name))?.id);
    }
    if all {
        catalog.unreadable().for_each(|(_, error)| tell(&format!("left out: {error}")));
        runs.extend(catalog.runs()?.iter().map(|run| run.id));
    }
    if runs.is_empty() {
        runs.insert(catalog.run(None)?.id);
    }
    Ok(runs.into_iter().collect())
}

/// The views hold every run that has one of `names` as its id, name, host or id on that host.
/// With no names they hold all.
pub fn over_folder(
    folder: &Folder,
    names: &[String],
    memory: Option<u64>,
) -> Result<(Session, Vec<FleetRun>)> {
    let (mut session, mut runs) = Session::over_folder(folder)?;
    limit(&session, memory)?;
    let is_called = |run: &FleetRun, name: &String| {
        [&run.name, &run.host].iter().any(|own| own.as_ref() == Some(name))
            || name.parse().is_ok_and(|id| id == run.id || Some(id) == run.local_id)
    };
    for name in names {
        ensure!(
            runs.iter().any(|run| is_called(run, name)),
            "no run `{name}` in {}. List the runs with `memlens runs --store DIR`",
            folder.path().display()
        );
    }
    runs.retain(|run| names.is_empty() || names.iter().any(|name| is_called(run, name)));

    folder.unreadable().iter().for_each(|cause| tell(&format!("left out {cause}")));
    if folder.unfinished() > 0 {
        let runs = counted(folder.unfinished() as u64, "run");
        tell(&format!(
            "left out {runs} whose export or copy is unfinished: runs/ has no file for them"
        ));
    }
    let ids: Vec<_> = runs.iter().map(|run| run.id).collect();
    let lacking = (session.choose(folder, &ids).iter())
        .map(|&(view, runs)| format!("{view} ({})", counted(runs as u64, "run")))
        .join(", ");
    if !lacking.is_empty() {
        tell(&format!("some runs have no file for a view, and no rows in it: {lacking}"));
    }
    Ok((session, runs))
}

fn limit(session: &Session, chosen: Option<u64>) -> Result<()> {
    // Stacks and the allocator's reserves take the other half.
    let address_space = address_space_left().map_or(u64::MAX, |left| left / 2);
    let available = memlens_collector::prefetch::available_memory().min(address_space);
    match (chosen, available) {
        (Some(bytes), _) => Ok(session.limit_memory(bytes.max(LEAST_MEMORY))?),
        (None, u64::MAX) => Ok(()),
        (None, bytes) => Ok(session.offer_memory(bytes.max(LEAST_MEMORY))?),
    }
}

/// The runs of `names`, each once; or else, if `is_all`, those of the store, oldest first.
pub fn named_or_all(catalog: &Catalog, names: &[String], is_all: bool) -> Result<Vec<Run>> {
    if names.is_empty() && is_all {
        catalog.unreadable().for_each(|(run, error)| tell(&format!("left out run {run}: {error}")));
        return Ok(catalog.runs()?);
    }
    let runs: Vec<_> = names.iter().map(|name| catalog.run(Some(name))).try_collect()?;
    Ok(runs.into_iter().unique_by(|run| run.id).collect())
}
