//! The costliest lines, with the library code that they call, against perf's DWARF stacks of the
//! program alone.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use crate::timing::Tool;
use crate::workloads::Job;
use memlens_tests::{Running, Sandbox, have_tools};
use serde_json::Value;
use std::collections::{BTreeSet, HashMap, HashSet};

const TOP: usize = 5;
const PERIOD_NS: u64 = 500_000;
/// A line is memory-bound if its cost is the first share of its time, and the second of the run's cost.
const MEMORY_BOUND: (f64, f64) = (0.5, 0.05);

/// A file and a line.
type Line = (String, u64);

pub fn run(plan: &Plan) {
    if !have_tools(&["perf", "llvm-symbolizer", "readelf"]) {
        return;
    }
    let columns = [
        ("cost on project lines", Percent),
        ("memory-bound of the top 5", Plain),
        ("also in perf's", Plain),
    ];
    let mut table = Table::new("Lines with the library code that they call", columns);
    let own = |command: &Vec<String>| Job {
        name: "command",
        sandbox: Sandbox::new(),
        command: command.clone(),
    };
    let usual = || {
        plan.among(&["rust", "threads"]).into_iter().map(|workload| workload.prepare(1.0)).collect()
    };
    for job in plan.command.as_ref().map_or_else(usual, |command| vec![own(command)]) {
        table.add(job.name, compare(&job));
    }
    table.print();
    table.column("cost on project lines").target_each_at_least(0.95);
}

fn compare(job: &Job) -> [f64; 3] {
    job.run(Tool::Default);
    let figure = |row: &Value, column: &str| row[column].as_f64().unwrap_or(0.0);
    let rows = job.sandbox.sql("select * from project_lines where library_cost_ns is not null");
    let line = |row: &Value| {
        (row["file"].as_str().unwrap_or_default().to_owned(), figure(row, "line") as u64)
    };
    let mut costs = Vec::from_iter(
        rows.iter().map(|row| (line(row), figure(row, "cost_ns") + figure(row, "library_cost_ns"))),
    );
    costs.sort_by(|a, b| b.1.total_cmp(&a.1));
    let native = native(job, &costs.iter().map(|it| &*it.0.0).collect());
    let rank = |line: &Line| native.iter().position(|it| it.0 == *line);
    let whole = job.sandbox.number("select sum(cost_ns)::bigint from project_lines") as f64;
    let (mut bound, mut agreed) = (0.0, 0.0);
    println!("\n  {:40}{:>9}{:>9}{:>6}", "ms", "cost", "perf", "rank");
    for (at, (line, cost)) in costs
        .iter()
        .enumerate()
        .filter(|(at, it)| *at < TOP || rank(&it.0).is_some_and(|it| it < TOP))
    {
        let time = rank(line).map_or(0.0, |rank| native[rank].1);
        if at < TOP && *cost >= (MEMORY_BOUND.0 * time).max(MEMORY_BOUND.1 * whole) {
            bound += 1.0;
            agreed += f64::from(rank(line).is_some_and(|rank| rank < TOP));
        }
        let name =
            format!("{}. {}:{}", at + 1, line.0.rsplit('/').next().unwrap_or_default(), line.1);
        println!(
            "  {name:40}{:9.0}{:9.0}{:6}",
            cost / 1e6,
            time / 1e6,
            rank(line).map_or(0, |rank| rank + 1)
        );
    }

    [costs.iter().map(|it| it.1).sum::<f64>() / whole, bound, agreed]
}

/// Nanoseconds by the innermost line of each stack that lies in one of the `files`, longest first.
fn native(job: &Job, files: &HashSet<&str>) -> Vec<(Line, f64)> {
    let (period, program) = (PERIOD_NS.to_string(), &job.command[0]);
    let mut command =
        vec!["perf", "record", "-qNo", "perf.data", "-e", "cpu-clock:u", "-c", &period];
    command.extend(
        ["--call-graph", "dwarf,32768", "-m", "16M", "--"]
            .into_iter()
            .chain(job.command.iter().map(String::as_str)),
    );
    job.sandbox.run(&command).success();
    let script = job
        .sandbox
        .run(&["perf", "script", "-i", "perf.data", "-F", "ip,dso", "--no-inline"])
        .success();
    let offset = |frame: &str| {
        let (offset, module) = frame.trim().split_once(' ')?;
        u64::from_str_radix(offset, 16).ok().filter(|_| module.contains(program))
    };
    let stacks = Vec::from_iter(
        script.stdout.split("\n\n").map(|stack| Vec::from_iter(stack.lines().filter_map(offset))),
    );
    let lines = project_lines(job, stacks.iter().flatten().copied().collect(), files);
    let mut times = HashMap::<Line, f64>::new();
    for line in stacks.iter().filter_map(|stack| stack.iter().find_map(|offset| lines.get(offset)))
    {
        *times.entry(line.clone()).or_default() += PERIOD_NS as f64;
    }
    let mut times = Vec::from_iter(times);
    times.sort_by(|a, b| b.1.total_cmp(&a.1));
    times
}

/// By offset in the program's file, as LLVM reads its debug info.
fn project_lines(job: &Job, offsets: BTreeSet<u64>, files: &HashSet<&str>) -> HashMap<u64, Line> {
    let segments = job.sandbox.run(&["readelf", "-lW", &job.command[0]]).success().stdout;
    let code = segments
        .lines()
        .find(|line| line.contains("LOAD") && line.contains("R E"))
        .expect("it has code");
    let field = |at| {
        u64::from_str_radix(&code.split_whitespace().nth(at).expect("a field")[2..], 16)
            .expect("a number")
    };
    let addresses = String::from_iter(
        offsets.iter().map(|offset| format!("{:#x}\n", offset + field(2) - field(1))),
    );
    let mut symbolizer = Running::start(&mut job.sandbox.native_command(&[
        "llvm-symbolizer",
        "--output-style=JSON",
        "--obj",
        &job.command[0],
    ]));
    symbolizer.send(&addresses);
    let innermost = |answer: &str| {
        let answer: Value = serde_json::from_str(answer).ok()?;
        answer["Symbol"].as_array()?.iter().find_map(|frame| {
            let file =
                std::fs::canonicalize(frame["FileName"].as_str()?).ok()?.display().to_string();
            Some((file, frame["Line"].as_u64()?))
                .filter(|(file, line)| files.contains(&**file) && *line > 0)
        })
    };
    let answers = symbolizer.wait().success().stdout;
    offsets
        .into_iter()
        .zip(answers.lines())
        .filter_map(|(offset, answer)| Some((offset, innermost(answer)?)))
        .collect()
}
