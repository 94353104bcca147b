//! Whether `diff --fail-above 5%` stays quiet on repeats, and catches a swapped loop order.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use crate::workloads::REAL;
use memlens_tests::{Sandbox, have_tools};

const REPEATS: usize = 20;
const MODES: [(&str, &[&str]); 2] = [("default", &[]), ("--exact", &["--exact"])];
const MEASURES: [&str; 2] = ["work", "cost"];
/// No power of two, whose set conflicts would make the swap easier to see.
const SIDE: &str = "1500";
/// Of the real programs' usual work.
const SCALE: f64 = 0.04;

pub fn run(plan: &Plan) {
    if !have_tools(&["gcc"]) {
        return;
    }
    let columns = MEASURES.map(|measure| (measure, Percent));
    let mut alarms = Table::new("False alarms in 20 repeats, each against the one before", columns);
    let mut caught = Table::new("A swapped loop order, caught in 20 repeats", columns);
    for (mode, options) in MODES {
        let sandbox = Sandbox::new();
        let build = |name, flag| {
            sandbox.compile_with("gcc", "cli/order.c", name, &["-fno-tree-vectorize", flag])
        };
        let (rows, columns) = (build("rows", "-USWAPPED"), build("columns", "-DSWAPPED"));
        alarms.add(mode, repeats(&sandbox, options, &[&rows, SIDE, "2"]));
        caught.add(
            mode,
            failures(|repeat| {
                sandbox
                    .record(&[options, &["--name", "swapped"]].concat(), &[&columns, SIDE, "2"])
                    .success();
                fails(&sandbox, &repeat.to_string(), "swapped")
            }),
        );
    }
    for workload in plan.among(REAL) {
        let job = workload.prepare(SCALE);
        let command: Vec<_> = job.command.iter().map(String::as_str).collect();
        alarms.add(job.name, repeats(&job.sandbox, &[], &command));
    }
    alarms.print();
    alarms.column("work").target_each_at_most(0.0);
    caught.print();
    caught.column("work").target_each_at_least(1.0);
}

/// Makes the first runs of the store.
fn repeats(sandbox: &Sandbox, options: &[&str], command: &[&str]) -> [f64; MEASURES.len()] {
    sandbox.record(options, command).success();
    failures(|repeat| {
        sandbox.record(options, command).success();
        fails(sandbox, &repeat.to_string(), &(repeat + 1).to_string())
    })
}

/// The share of the repeats that fail, by measure.
fn failures(check: impl FnMut(usize) -> [bool; MEASURES.len()]) -> [f64; MEASURES.len()] {
    let results: Vec<_> = (1..=REPEATS).map(check).collect();
    std::array::from_fn(|at| results.iter().filter(|it| it[at]).count() as f64 / REPEATS as f64)
}

fn fails(sandbox: &Sandbox, before: &str, after: &str) -> [bool; MEASURES.len()] {
    MEASURES.map(|measure| {
        let output =
            sandbox.memlens(&["diff", before, after, "--fail-above", "5%", "--measure", measure]);
        // An error also exits 1, and is neither an alarm nor a catch.
        let has_failed = output.stdout.contains("Regression: ");
        output.exits(has_failed.into());
        has_failed
    })
}
