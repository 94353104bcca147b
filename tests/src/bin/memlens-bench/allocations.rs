//! What following allocations costs in programs that do little else.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use crate::timing::Tool::{Default, Native};
use crate::workloads::Job;
use memlens_tests::Sandbox;

pub fn run(plan: &Plan) {
    let columns = [("native", Seconds), ("default", Ratio), ("extra memory", Megabytes)];
    let mut table =
        Table::new("50 M allocations by standard containers; time over native", columns);
    for (name, threads) in [("one thread", "1"), ("two threads", "2")] {
        let sandbox = Sandbox::new();
        let command =
            vec![sandbox.compile("bench/churn.cpp", &[]), "50000000".into(), threads.into()];
        let job = Job { name, sandbox, command };
        let extra = job.peak_memory(Default) - job.peak_memory(Native);
        let [native, default] = job.least_times([Native, Default], plan.runs);
        table.add(name, [native, default / native, extra]);
    }
    table.print();
    table.column("default").target_each_at_most(2.0);
}
