//! Sampled footprints and misses against those of `--exact`.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use crate::timing::Tool;
use crate::workloads::{COMPILED, Job};
use memlens_tests::{Sandbox, have_tools};
use serde_json::Value;
use std::collections::HashMap;

const KERNELS: [&str; 2] = ["kernels.c", "analysis/costs.c"];
/// `--exact` is slow, so the real programs do this part of their usual work.
const SCALE: f64 = 0.5;
/// A level's misses are compared if at least this share of the accesses miss it.
const LEAST_MISS_RATE: f64 = 1e-4;
/// A function is compared if it has this share of the accesses, and this many bytes. Among fewer, the
/// odd line of a rare path is more than the tolerance.
const HOT: f64 = 0.005;
const LEAST_BYTES: f64 = 16384.0;
const TOLERANCE: f64 = 0.25;
const MISSES: [&str; 4] = ["l1_misses", "l2_misses", "llc_misses", "tlb_misses"];

pub fn run(plan: &Plan) {
    let columns = [
        ("functions within 25 %", Percent),
        ("within 2×", Percent),
        ("run's footprint", Ratio),
        ("L1 misses", Ratio),
        ("L2", Ratio),
        ("last level", Ratio),
        ("TLB", Ratio),
    ];
    let mut table = Table::new(
        "Estimated over counted: footprints of the hot functions, and the whole run",
        columns,
    );
    let kernels = KERNELS.into_iter().filter(|_| have_tools(&["gcc"])).map(|source| {
        let sandbox = Sandbox::new();
        let command = vec![sandbox.compile(source, &["-fno-tree-vectorize"])];
        Job { name: source.trim_start_matches("analysis/"), sandbox, command }
    });
    let programs = plan.among(COMPILED).into_iter().map(|workload| workload.prepare(SCALE));
    for job in kernels.chain(programs) {
        table.add(job.name, compare(&job));
    }
    table.print();
    table.column("functions within 25 %").target_each_at_least(0.8);
}

fn figure(row: &Value, column: &str) -> f64 {
    row[column].as_f64().unwrap_or(0.0)
}

fn compare(job: &Job) -> [f64; 7] {
    let [(exact, counted), (sampled, estimated)] = [Tool::Exact, Tool::Default].map(|tool| {
        job.run(tool);
        let rows = job.sandbox.sql("select *, loads + stores as accesses from functions");
        let name = |row: &Value| format!("{} in {}", row["function"], row["module"]);
        let whole =
            job.sandbox.memlens(&["footprint", "--by", "run", "--format", "json"]).success();
        let whole: Value = serde_json::from_str(&whole.stdout).expect("a row in JSON");
        (
            rows.into_iter().map(|row| (name(&row), row)).collect::<HashMap<_, _>>(),
            figure(&whole[0], "footprint_bytes"),
        )
    });
    let total = |rows: &HashMap<String, Value>, column| {
        rows.values().map(|row| figure(row, column)).sum::<f64>()
    };
    let least_accesses = HOT * total(&exact, "accesses");
    let mut ratios = Vec::new();
    for (name, row) in &exact {
        let [truth, estimate] = [Some(row), sampled.get(name)]
            .map(|row| row.map_or(0.0, |row| figure(row, "footprint_bytes")));
        if figure(row, "accesses") >= least_accesses && truth.max(estimate) >= LEAST_BYTES {
            ratios.push(estimate / truth);
            if (estimate / truth - 1.0).abs() > TOLERANCE {
                eprintln!("    {:.2}× {name}", estimate / truth);
            }
        }
    }
    let within = |low: f64, high: f64| {
        ratios.iter().filter(|ratio| (low..=high).contains(ratio)).count() as f64
            / ratios.len() as f64
    };
    let [l1, l2, llc, tlb] = MISSES.map(|column| match total(&exact, column) {
        misses if misses < LEAST_MISS_RATE * total(&exact, "accesses") => f64::NAN,
        misses => total(&sampled, column) / misses,
    });
    [
        within(1.0 - TOLERANCE, 1.0 + TOLERANCE),
        within(0.5, 2.0),
        estimated / counted,
        l1,
        l2,
        llc,
        tlb,
    ]
}
