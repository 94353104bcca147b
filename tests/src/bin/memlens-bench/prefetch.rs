//! What `memlens plan --format patch` gains.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use memlens_tests::{Sandbox, program};
use serde_json::Value;

const PROGRAMS: [&str; 6] =
    ["join.c", "ledger.c", "particles.cc", "embeddings.cc", "sketch.rs", "edges.rs"];

struct Outcome {
    /// The loop's least seconds, before and after.
    seconds: [f64; 2],
    /// The memory cost of the function that was patched, in seconds.
    costs: [f64; 2],
    predicted_gain: f64,
}

pub fn run(plan: &Plan) {
    let columns = [
        ("before", Milliseconds),
        ("after", Milliseconds),
        ("speed-up", Ratio),
        ("predicted / won", Ratio),
        ("cost fall / won", Ratio),
    ];
    let mut table = Table::new("The patched loop's time, with the same results", columns);
    let own =
        PROGRAMS.map(|name| (name.split('.').next().unwrap_or(name), format!("plans/{name}")));
    for (name, source) in [("probe", "kernels.c".to_owned())].into_iter().chain(own.clone()) {
        let Outcome { seconds: [before, after], costs, predicted_gain } =
            measure(&source, name, plan.runs);
        let won = before - after;
        table.add(
            name,
            [before, after, before / after, predicted_gain / won, (costs[0] - costs[1]) / won],
        );
    }
    table.print();
    table.column("speed-up").only(&["probe"]).target_each_at_least(2.0);
    table.column("speed-up").only(&own.map(|it| it.0)).target_each_at_least(1.3);
    table.column("cost fall / won").only(&["probe"]).target_each_at_least(0.75);
    table.column("cost fall / won").only(&["probe"]).target_each_at_most(1.25);
}

fn measure(source: &str, name: &str, runs: usize) -> Outcome {
    let sandbox = Sandbox::new();
    let copy = |name: &str| sandbox.write(name, std::fs::read(program(name)).expect("a program"));
    copy("plans/common.h");
    let (path, flags): (_, &[&str]) =
        (copy(source), if name == "probe" { &["-fno-tree-vectorize"] } else { &[] });
    let binary = sandbox.compile(&path, flags);
    sandbox.run(&["cp", &binary, "before"]).success();
    sandbox.record(&[], &[&binary, name]).success();
    let verdicts = sandbox.memlens(&["plan", "--format", "json"]).success().stdout;
    let verdicts: Vec<Value> = serde_json::from_str(&verdicts).expect("rows");
    let patched: Vec<_> = verdicts.iter().filter(|row| row["patched"] == true).collect();
    let function = patched.first().and_then(|row| row["function"].as_str()).unwrap_or_default();
    let cost = || {
        sandbox.number(&format!(
            "select sum(cost_ns)::bigint from project_lines where function = '{function}'"
        )) as f64
            / 1e9
    };
    let cost_before = cost();

    sandbox.memlens(&["plan", "--format", "patch", "--output", "fix.patch"]).success();
    sandbox.run(&["patch", "-p1", "--input", "fix.patch"]).success();
    sandbox.record(&[], &[&sandbox.compile(&path, flags), name]).success();
    let mut seconds = [f64::INFINITY; 2];
    for _ in 0..runs {
        let outputs = ["./before", &binary].map(|binary| sandbox.run(&[binary, name]).success());
        // The kernels print only their time.
        assert!(
            name == "probe" || outputs[0].stdout == outputs[1].stdout,
            "{name} changed its result"
        );
        for (least, output) in seconds.iter_mut().zip(outputs) {
            let text = if name == "probe" { output.stdout } else { output.stderr };
            *least = least.min(
                text.split_whitespace().last().and_then(|it| it.parse().ok()).expect("seconds"),
            );
        }
    }
    let predicted_gain =
        patched.iter().filter_map(|row| row["gain_ns"].as_f64()).sum::<f64>() / 1e9;
    Outcome { seconds, costs: [cost_before, cost()], predicted_gain }
}
