//! Apache Spark and pyarrow read the exports as DuckDB does. `cargo xtask spark` runs this.

use crate::{HOSTILE, import_trace, record_sum, rows};
use memlens_tests::{Running, Sandbox};
use serde_json::Value;
use std::time::Duration;

const QUERIES: [&str; 4] = ["hotspots", "function_hotspots", "footprint", "function_footprint"];

/// Prints each view's number of rows.
const PYARROW: &str = "
import json, os, pyarrow.parquet as pq
views = [view for view in os.listdir('fleet/a')]
print(json.dumps({view: len(pq.read_table(f'fleet/a/{view}').to_pylist()) for view in views}))";

#[test]
fn the_script_has_its_queries_and_an_export_has_only_data() {
    let sandbox = Sandbox::new();
    import_trace(&sandbox, &[]);
    sandbox.memlens(&["export", "-o", "fleet/"]).success();
    assert_eq!(
        sandbox.run(&["find", "fleet", "-type", "f", "!", "-name", "*.parquet"]).success().stdout,
        ""
    );

    let script = sandbox.memlens(&["spark"]).success().stdout;
    let (_, table) = script.split_once("QUERIES: dict[str, str] = ").unwrap();
    let queries: Value =
        serde_json::Deserializer::from_str(table).into_iter().next().unwrap().unwrap();
    for name in QUERIES {
        assert_eq!(queries[name], sandbox.memlens(&["spark", "--query", name]).success().stdout);
    }
}

#[test]
#[ignore = "needs PySpark, pyarrow and Java"]
fn spark_and_pyarrow_give_the_answers_of_duckdb() {
    let sandbox = Sandbox::new();
    let kernels = sandbox.compile("kernels.c", &[]);
    sandbox.record(&[], &[&kernels, "column", "chase"]).success();
    record_sum(&sandbox, 300_000, &["--name", HOSTILE]);
    import_trace(&sandbox, &[]);
    // Hardware samples, with an address in the kernel.
    let samples = "# PID, TID, IP, ADDR, LOCAL WEIGHT, DSRC, SYMBOL\n\
                   7 7 0x401000 0xffff888000001238 30 0x68100142 /no/a:f\n";
    sandbox.memlens(&["import", &sandbox.write("samples.txt", samples)]).success();
    record_sum(&sandbox, 500_000, &["--store", "other"]);
    // The second folder has a run of its own, and one that the first has too.
    for words in ["--all -o fleet/a/", "--store other -o fleet/b/", "--run 2 -o fleet/b/"] {
        sandbox
            .memlens(&["export"].into_iter().chain(words.split(' ')).collect::<Vec<_>>())
            .success();
    }

    let counts: Value =
        serde_json::from_str(&sandbox.run(&["python", "-c", PYARROW]).success().stdout).unwrap();
    for (view, count) in counts.as_object().unwrap() {
        let query = format!("select count(*) as n from {view}");
        assert_eq!(rows(&sandbox, &["sql", "--all", &query])[0]["n"], *count, "{view}");
    }

    sandbox.memlens(&["spark", "--output", "query.py"]).success();
    let mut words = vec!["python", "query.py", "fleet/a", "fleet/b"];
    words.extend(QUERIES.iter().flat_map(|name| ["--query", name]));
    let mut spark = sandbox.native_command(&words);
    let options = "--master local[2] --conf spark.ui.enabled=false --conf spark.sql.shuffle.partitions=4 pyspark-shell";
    spark.env("SPARK_LOCAL_IP", "127.0.0.1").env("PYSPARK_SUBMIT_ARGS", options);
    let answers = Running::start(&mut spark).limit(Duration::from_secs(900)).wait().success();
    assert_eq!(answers.stdout.lines().count(), QUERIES.len(), "{answers}");
    for (name, answer) in QUERIES.iter().zip(answers.stdout.lines()) {
        let query = sandbox.memlens(&["spark", "--query", name]).success().stdout;
        let expected = rows(&sandbox, &["sql", "--store", "fleet", &query]);
        let answer: Vec<Value> = serde_json::from_str(answer).unwrap();
        assert!(expected.len() > 3 && answer.len() == expected.len(), "{name}");
        answer
            .iter()
            .zip(&expected)
            .for_each(|(row, expected)| assert_eq!(row, expected, "{name}"));
    }
}
