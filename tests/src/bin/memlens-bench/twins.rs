//! What following each finding's remedy wins.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use memlens_tests::{Sandbox, have_tools};

const TWINS: [&str; 10] = [
    "pointer_chase",
    "tlb_bound",
    "large_stride",
    "set_conflicts",
    "partial_lines",
    "bandwidth_bound",
    "exposed_misses",
    "scattered_misses",
    "false_sharing",
    "true_sharing",
];

pub fn run(plan: &Plan) {
    if !have_tools(&["gcc"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile("analysis/findings.c", &["-fno-tree-vectorize"]);
    let columns = [
        ("as found", Milliseconds),
        ("repaired", Milliseconds),
        ("faster", Ratio),
        ("won / cost", Ratio),
    ];
    let mut table = Table::new("Each finding's program and its repaired twin, alone", columns);
    for name in TWINS {
        let mut least = [f64::MAX; 2];
        for _ in 0..plan.runs {
            let output = sandbox.run(&[&program, name]).success();
            let times =
                output.stdout.split_whitespace().filter_map(|word| word.parse::<f64>().ok());
            least.iter_mut().zip(times).for_each(|(least, time)| *least = least.min(time));
        }
        sandbox.record(&[], &[&program, name]).success();
        let cost =
            sandbox.number(&format!("select cost_ns from functions where function = '{name}'"));
        let [found, repaired] = least;
        table
            .add(name, [found, repaired, found / repaired, (found - repaired) * 1e9 / cost as f64]);
    }
    table.print();
    table.column("faster").target_each_at_least(1.1);
    table.column("won / cost").target_each_at_least(0.5);
}
