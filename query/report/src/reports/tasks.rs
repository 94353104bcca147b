//! The report by thread or by process.

use super::request::{By, Request};
use crate::measures::{COST_FIRST, LOADS, SAMPLES, STORES, TIME};
use crate::ranking::rank;
use crate::sheet::Kind::{Number, Path, Text};
use crate::sheet::{Sheet, Table, both};
use crate::slice::Slice;
use memlens_rows::Totals;

pub fn sheet(request: &Request<'_>, slice: &Slice, by: By) -> Sheet<'static> {
    let by_thread = by == By::Thread;
    let mut tasks = if by_thread { slice.threads() } else { slice.processes() };
    tasks.sort_by_key(|task| rank(task.totals));
    let whole: Totals = tasks.iter().map(|task| task.totals).sum();
    let counts = if tasks.iter().all(|task| task.is_counted) {
        "are each thread's own"
    } else {
        "are estimated from sampled accesses"
    };
    let table = Table::of(tasks)
        .with(LOADS, |task| task.totals.loads)
        .with(STORES.optional(1), |task| task.totals.stores)
        .with(TIME, |task| task.totals.time_ns)
        .with_cost(whole.cost_ns, |task| task.totals.cost_ns)
        .with(SAMPLES, |task| task.totals.samples)
        .with(both("pid", "pid", Number), |task| task.pid)
        .with(both("process", "process", Path), |task| task.process.clone())
        .with(both("thread", "thread", Number).only_if(by_thread), |task| task.thread)
        .with(both("name", "name", Text).only_if(by_thread), |task| task.name.clone())
        .order(COST_FIRST, &[]);
    request.ranking(table.finish(), &whole).with_provenance(format!(
        "Loads and stores {counts}. Cost (the time saved if every access hit L1) is modelled for \
         each instruction, and shared out by what its sampled accesses waited."
    ))
}
