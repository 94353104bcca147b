//! Runs that leave their store: exports, folders of Parquet, and the store's budget.

mod formats;
mod parquet;
mod retention;
mod run_files;
mod spark;

use memlens_tests::{Output, Sandbox};
use serde_json::{Value, json};

const HOSTILE: &str = "=(1) a'); DROP TABLE runs;--\x1b[2J\n\"é\\";

/// Imports three zones, of which two cross and one never ends, a mark and a reading.
fn import_trace(sandbox: &Sandbox, options: &[&str]) -> Output {
    let events = json!([
        {"ph": "X", "pid": 1, "tid": 1, "ts": 0, "dur": 10.001, "name": HOSTILE, "args": {"n": 1}},
        {"ph": "X", "pid": 1, "tid": 1, "ts": 5, "dur": 10, "name": "mm", "cat": "cpu_op"},
        {"ph": "B", "pid": 1, "tid": 2, "ts": 6, "name": "open"},
        {"ph": "i", "pid": 1, "tid": 1, "ts": 7, "name": "note"},
        {"ph": "C", "pid": 1, "ts": 8, "name": "heat", "args": {"value": 41.5}},
    ]);
    let trace = sandbox.write("trace.json", events.to_string());
    sandbox.memlens(&[&["import", &trace], options].concat()).success()
}

/// Records a loop that loads `loads` times on line 4 of `sum.c`, from 1,024 cache lines.
fn record_sum(sandbox: &Sandbox, loads: u64, options: &[&str]) {
    let source = "#include <stdlib.h>
        static volatile long cells[8192] __attribute__((aligned(64)));
        int main(int count, char **words) { long sum = 0; for (long i = atol(words[1]); i > 0; i--)
            sum += cells[i * 8 % 8192];
        return sum; }";
    if !sandbox.root().join("sum").exists() {
        sandbox.write("sum.c", source);
        sandbox.run(&["gcc", "-O1", "-g", "-o", "sum", "sum.c"]).success();
    }
    let options = [options, &["--period", "20000", "--burst", "4096"]].concat();
    sandbox.record(&options, &["./sum", &loads.to_string()]).success();
}

#[track_caller]
fn rows(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    let output = sandbox.memlens(&[arguments, &["--format", "json"]].concat()).success();
    serde_json::from_str(&output.stdout).unwrap_or_else(|error| panic!("{error} in {output}"))
}

#[track_caller]
fn fails_with(output: Output, phrase: &str) {
    let output = output.exits(1);
    assert!(output.stderr.contains(phrase) && output.stdout.is_empty(), "{output}");
}

/// A query for the number and a digest of the rows of each view that has a run's own data.
fn digests(sandbox: &Sandbox) -> String {
    let views = sandbox.sql(
        "select view_name from duckdb_views() where schema_name = 'main' and not internal
         and view_name <> 'runs' order by all",
    );
    let digest = |view: &Value| {
        let view = view["view_name"].as_str().unwrap();
        format!(
            "select '{view}' as name, count(*) as n, bit_xor(hash(t))::varchar as digest
             from (select * exclude (run) from {view}) t"
        )
    };
    views.iter().map(digest).collect::<Vec<_>>().join(" union all ") + " order by name"
}
