//! How long a person waits for the smallest recording, a report and a hover.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use crate::timing::Tool::{Default, Native};
use crate::workloads::{COMPILED, Job};
use memlens_tests::{LspClient, Sandbox, mark, program};
use std::time::Instant;

const HOVERS: usize = 2000;

pub fn startup(plan: &Plan) {
    let job = Job { name: "true", sandbox: Sandbox::new(), command: vec!["true".into()] };
    let columns =
        [("native", Milliseconds), ("first ever", Milliseconds), ("record", Milliseconds)];
    let mut table =
        Table::new("record -- true; the first ever has an empty cache directory", columns);
    let first = job.run(Default).elapsed.as_secs_f64();
    let [native, record] = job.least_times([Native, Default], plan.runs);
    table.add(job.name, [native, first, record]);
    table.print();
    table.column("record").target_each_at_most(0.3);
}

pub fn report(plan: &Plan) {
    let columns = [("by line", Milliseconds), ("by function", Milliseconds)];
    let mut table = Table::new("report, of a recording in the default mode", columns);
    for workload in plan.among(COMPILED) {
        let job = workload.prepare(1.0);
        job.run(Default);
        let least = |by| {
            let once = |_| job.sandbox.memlens(&["report", "--by", by]).success().elapsed;
            (0..plan.runs).map(once).min().expect("at least one run").as_secs_f64()
        };
        table.add(job.name, ["line", "function"].map(least));
    }
    table.print();
    table.column("by line").target_each_at_most(0.3);
    table.column("by function").target_each_at_most(0.3);
}

/// Only lines with data are hovered, since silence is quicker than an answer.
pub fn hover(_: &Plan) {
    let sandbox = Sandbox::new();
    let kernels = sandbox.compile("kernels.c", &["-fno-tree-vectorize"]);
    sandbox.record(&[], &[&kernels]).success();
    let source = program("kernels.c");
    let names = ["resident", "stream", "column", "gather", "probe", "chase", "chase_l2"];
    let lines = names.map(|name| mark("kernels.c", name));

    let mut editor = LspClient::start(&sandbox);
    editor.open(&source);
    let time_hover = |line| {
        let start = Instant::now();
        assert!(editor.hover(&source, line).is_some(), "line {line} of kernels.c has no hover");
        start.elapsed().as_secs_f64()
    };
    let mut times: Vec<f64> = lines.into_iter().cycle().take(HOVERS).map(time_hover).collect();
    editor.shutdown();
    let first = times[0];
    times.sort_by(f64::total_cmp);

    let columns = [("first", Milliseconds), ("median", Milliseconds), ("p99", Milliseconds)];
    let mut table = Table::new("Hovers, from request to answer", columns);
    table.add("kernels.c", [first, times[HOVERS / 2], times[HOVERS * 99 / 100]]);
    table.print();
    table.column("p99").target_each_at_most(0.005);
}
