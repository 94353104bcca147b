//! Keeps a store within its size budget, and says what that removes.

use crate::arguments;
use crate::render::tell;
use anyhow::{Result, anyhow};
use memlens_report::wording::{bytes, counted};
use memlens_store::{Catalog, RunId, Store};

pub const VARIABLE: &str = "MEMLENS_STORE_BUDGET";

/// The variable's, else the store's. `None` is no limit.
pub fn of(store: &Store) -> Result<Option<u64>> {
    let Some(text) = std::env::var(VARIABLE).ok().filter(|text| !text.is_empty()) else {
        return Ok(store.budget()?);
    };
    let bytes = arguments::budget(&text)
        .map_err(|cause| anyhow!("{VARIABLE}={text} is ignored, and no run removed: {cause}"))?;
    Ok(Some(bytes).filter(|&bytes| bytes > 0))
}

pub fn used(store: &Store) -> u64 {
    store.stored_runs().unwrap_or_default().iter().map(|run| run.bytes).sum()
}

/// Runs a command that may add runs, then makes room for them. Its result stands whatever happens.
pub fn keeping<T>(store: &Store, command: impl FnOnce() -> T) -> T {
    let latest = || store.stored_runs().ok()?.last().map(|run| run.id);
    let before = latest();
    let result = command();
    let first_new = RunId(before.map_or(0, |run| run.0.saturating_add(1)));
    if latest() > before
        && let Err(error) = make_room(store, first_new)
    {
        tell(&format!("{error:#}"));
    }
    result
}

fn make_room(store: &Store, first_new: RunId) -> Result<()> {
    let Some(budget) = of(store)?.filter(|&budget| used(store) > budget) else { return Ok(()) };
    let mut catalog = Catalog::open(store)?;
    for run in catalog.over_budget(budget, first_new)? {
        catalog.remove(run.id)?;
        tell(&format!(
            "removed run {} ({}), an old recording without a name, to keep the store within {}. \
             `memlens runs --budget SIZE` changes that",
            run.id,
            bytes(run.bytes),
            bytes(budget)
        ));
    }
    warn_if_over(store, budget);
    Ok(())
}

pub fn warn_if_over(store: &Store, budget: u64) {
    if used(store) > budget {
        tell(&format!(
            "{}. Named runs, imports, captures and the newest run are kept, and take more than that \
             by themselves. Remove some with `memlens rm RUN`, or raise the budget with `memlens runs --budget SIZE`",
            usage(store, Some(budget))
        ));
    }
}

/// `the store has 80 MiB in 12 runs, of a budget of 10 GiB`
pub fn usage(store: &Store, budget: Option<u64>) -> String {
    let runs = store.stored_runs().unwrap_or_default().len() as u64;
    let budget =
        budget.map_or("with no budget".into(), |most| format!("of a budget of {}", bytes(most)));
    format!("the store has {} in {}, {budget}", bytes(used(store)), counted(runs, "run"))
}
