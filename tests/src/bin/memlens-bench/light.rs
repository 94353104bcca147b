//! The cost and the accuracy of `--light` on runs of ten seconds.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use crate::timing::Tool::{Default, Light, Native};
use crate::workloads::COMPILED;
use serde_json::Value;

const SECONDS: f64 = 10.0;

/// A program with one hot loop has no ten functions that any sampling could see, hence the floor.
const TOP_TEN: &str = "select function, module, loads from functions
    where loads * 1000 >= (select sum(loads) from functions) order by loads desc limit 10";

pub fn run(plan: &Plan) {
    let columns = [
        ("native", Seconds),
        ("--light", Ratio),
        ("median error", Percent),
        ("worst error", Percent),
    ];
    let title = "--light on runs of about 10 s; errors against the default mode, in the loads of\n\
                 the top ten functions (those with at least 0.1 % of all loads)";
    let mut table = Table::new(title, columns);
    for workload in plan.among(COMPILED) {
        let usual = workload.prepare(1.0).run(Native).elapsed.as_secs_f64();
        let job = workload.prepare(SECONDS / usual);
        job.run(Default);
        let counted = job.sandbox.sql(TOP_TEN);
        let [native, light] = job.least_times([Native, Light], plan.runs);
        let mut errors = errors(&counted, &job.sandbox.sql("select * from functions"));
        errors.sort_by(f64::total_cmp);
        let (median, worst) = (errors[errors.len() / 2], errors[errors.len() - 1]);
        table.add(job.name, [native, light / native, median, worst]);
    }
    table.print();
    table.column("--light").target_each_at_most(1.15);
    table.column("worst error").target_each_at_most(0.2);
}

fn errors(counted: &[Value], estimated: &[Value]) -> Vec<f64> {
    let loads = |row: &Value| row["loads"].as_f64().expect("a count");
    let error = |truth: &Value| {
        let same = |row: &&Value| ["function", "module"].iter().all(|key| row[key] == truth[key]);
        let estimate: f64 = estimated.iter().filter(same).map(loads).sum();
        let error = estimate / loads(truth) - 1.0;
        let name = truth["function"].as_str().or(truth["module"].as_str()).unwrap_or_default();
        eprintln!("    {:+6.1} % of {:12} loads in {name:.70}", error * 100.0, loads(truth));
        error.abs()
    };
    counted.iter().map(error).collect()
}
