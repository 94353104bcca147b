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
    let columns = [("as found", Milliseconds), ("repaired", Milliseconds), ("faster", Ratio)];
    let mut table = Table::new("Each finding's program and its repaired twin, alone", columns);
    for name in TWINS {
        let mut least = [f64::MAX; 2];
        for _ in 0..plan.runs {
            let output = sandbox.run(&[&program, name]).success();
            let times =
                output.stdout.split_whitespace().filter_map(|word| word.parse::<f64>().ok());
            least.iter_mut().zip(times).for_each(|(least, time)| *least = least.min(time));
        }
        table.add(name, [least[0], least[1], least[0] / least[1]]);
    }
    table.print();
    table.column("faster").target_each_at_least(1.1);
}
