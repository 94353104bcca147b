//! How much longer a program takes under each tool.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use crate::timing::Tool::{Cachegrind, Default, Exact, Light, Native};
use crate::workloads::{COMPILED, JUST_IN_TIME, REAL};
use memlens_tests::have_tools;

pub fn compiled(plan: &Plan) {
    let table =
        measure("Time over native; memory and file size in the default mode", plan, COMPILED);
    table.column("default").only(REAL).target_mean_at_most(4.0);
    table.column("default").target_mean_at_most(2.0);
    table.column("default").target_each_at_most(3.0);
    table.column("extra memory").target_each_at_most(500e6);
    table.column("run file").target_each_at_most(100e6);
}

pub fn just_in_time(plan: &Plan) {
    let table = measure("Programs that compile as they run", plan, JUST_IN_TIME);
    table.column("default").target_each_at_most(10.0);
}

fn measure(title: &'static str, plan: &Plan, names: &[&str]) -> Table<5> {
    let columns = [
        ("native", Seconds),
        ("default", Ratio),
        ("--light", Ratio),
        ("extra memory", Megabytes),
        ("run file", Megabytes),
    ];
    let mut table = Table::new(title, columns);
    for workload in plan.among(names) {
        let job = workload.prepare(1.0);
        // These runs also warm the page cache for the timed ones.
        let extra = job.peak_memory(Default) - job.peak_memory(Native);
        let file = job.run_file_bytes();
        let [native, default, light] = job.least_times([Native, Default, Light], plan.runs);
        table.add(job.name, [native, default / native, light / native, extra, file]);
    }
    table.print();
    table
}

pub fn exact(plan: &Plan) {
    if !have_tools(&["valgrind"]) {
        return;
    }
    let columns = [
        ("native", Seconds),
        ("default", Ratio),
        ("--light", Ratio),
        ("--exact", Ratio),
        ("Cachegrind", Ratio),
        ("Cachegrind / --exact", Ratio),
    ];
    let title =
        "Time over native, on inputs a fifth the usual size; Cachegrind with --cache-sim=yes";
    let mut table = Table::new(title, columns);
    for workload in plan.among(COMPILED) {
        let job = workload.prepare(0.2);
        let [native, default, light, exact, cachegrind] =
            job.least_times([Native, Default, Light, Exact, Cachegrind], plan.runs);
        let [default, light, slowdown, theirs] =
            [default, light, exact, cachegrind].map(|t| t / native);
        table.add(job.name, [native, default, light, slowdown, theirs, cachegrind / exact]);
    }
    table.print();
    table.column("Cachegrind / --exact").target_each_at_least(3.0);
}
