//! The size of the HTML report of many zones, and how soon Chromium shows it.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use memlens_tests::{Sandbox, have_tools};
use serde_json::json;
use std::fs::{self, File};
use std::io::{BufWriter, Write};

pub fn run(plan: &Plan) {
    if !have_tools(&["chromium", "node"]) {
        return;
    }
    let columns = [
        ("written in", Seconds),
        ("size", Megabytes),
        ("opens in", Seconds),
        ("browser CPU", Seconds),
    ];
    let mut table = Table::new("report --format html", columns);
    for (name, zones) in [("1 M zones", 1_000_000), ("4 M zones", 4_000_000)] {
        let sandbox = Sandbox::new();
        let mut trace = BufWriter::new(File::create(sandbox.path("trace.json")).expect("a file"));
        let written = write!(trace, "[").and_then(|()| {
            (0..zones).try_for_each(|n| trace.write_all(crate::import::chrome_event(n).as_bytes()))
        });
        written.and_then(|()| trace.flush()).expect("room for the trace");
        sandbox.memlens(&["import", "trace.json"]).success();

        let report = ["report", "--format", "html", "--output", "report.html"];
        let writing = (0..plan.runs)
            .map(|_| sandbox.memlens(&report).success().elapsed.as_secs_f64())
            .fold(f64::MAX, f64::min);
        let bytes = fs::metadata(sandbox.path("report.html")).expect("the report").len();
        let visits =
            Vec::from_iter((0..plan.runs).map(|_| sandbox.browse("report.html", json!([]))));
        let best = visits.iter().min_by(|a, b| a.seconds.total_cmp(&b.seconds)).expect("a run");
        table.add(name, [writing, bytes as f64, best.seconds, best.cpu_seconds]);
    }
    table.print();
    table.column("size").target_each_at_most(10e6);
    table.column("opens in").target_each_at_most(2.0);
}
