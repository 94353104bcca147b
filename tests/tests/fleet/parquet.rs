//! Parquet from several stores, read as one.

use crate::{HOSTILE, digests, fails_with, import_trace, record_sum, rows};
use memlens_tests::Sandbox;
use serde_json::json;

/// Has what patterns, SQL and partitioned paths would each misread.
const FLEET: &str = "name=it's [1]*";

#[test]
fn the_exports_of_several_stores_add_up_once() {
    let sandbox = Sandbox::new();
    let export = |store: &str, folder: &str| {
        let words = ["export", "--format", "parquet", "--all", "--store", store, "-o", folder];
        sandbox.memlens(&words).success().stderr
    };
    record_sum(&sandbox, 300_000, &["--name", HOSTILE]);
    record_sum(&sandbox, 500_000, &["--store", "other"]);
    export(".memlens", FLEET);
    assert!(export(".memlens", FLEET).contains("already there"));
    // Both are run 1 at home, and one arrives a second time in a folder below.
    export("other", &format!("{FLEET}/host=b"));
    sandbox.run(&["cp", "-r", &format!("{FLEET}/host=b"), &format!("{FLEET}/copy")]).success();

    let over_fleet = |words: &[&str]| rows(&sandbox, &[words, &["--store", FLEET]].concat());
    let digests = digests(&sandbox);
    assert_eq!(over_fleet(&["sql", "--run", HOSTILE, &digests]), sandbox.sql(&digests));
    let listed = over_fleet(&["runs"]);
    assert!(listed.len() == 2 && listed[0]["id"] != listed[1]["id"], "{listed:?}");
    assert!(listed[0]["name"] == HOSTILE && listed[1]["local_id"] == 1, "{listed:?}");

    let report = over_fleet(&["report"]);
    let is_sum = |row: &&serde_json::Value| row["function"] == "main" && row["line"] == 4;
    let line = report.iter().find(is_sum).unwrap();
    assert_eq!(json!([line["loads"], line["runs"]]), json!([800_000, 2]));
    assert_eq!(over_fleet(&["report", "--limit", "1"]), report[..1]);
    let table = sandbox.memlens(&["report", "--parquet", FLEET, "-n", "0"]).success().stdout;
    assert!(table.starts_with("2 runs from 1 host") && table.contains("sum.c:4"), "{table}");

    let query = sandbox.memlens(&["spark", "--query", "function_footprint"]).success().stdout;
    let footprints = over_fleet(&["sql", &query]);
    let main = footprints.iter().find(|row| row["function"] == "main").unwrap();
    // The array, and at most a few lines of the stack.
    let bytes = main["least_bytes"].as_u64().unwrap();
    assert!((1024 * 64..1032 * 64).contains(&bytes), "{main}");

    // Spark has no unsigned or 128-bit integers.
    let types = "select distinct data_type from duckdb_columns()
                 where database_name = 'memory' and schema_name = 'main' and not internal order by all";
    let types: Vec<_> = sandbox.sql(types).iter().map(|row| row["data_type"].clone()).collect();
    assert_eq!(types, ["BIGINT", "BOOLEAN", "DOUBLE", "TIMESTAMP", "VARCHAR"]);
}

#[test]
fn what_is_cut_off_or_unfinished_is_named_and_an_export_mends_it() {
    let sandbox = Sandbox::new();
    import_trace(&sandbox, &[]);
    import_trace(&sandbox, &[]);
    let export =
        || sandbox.memlens(&["export", "--run", "1", "--run", "2", "-o", "fleet/"]).success();
    let shell = |script| sandbox.run(&["sh", "-c", script]).success();
    let report = || sandbox.memlens(&["report", "--store", "fleet", "--format", "csv"]);
    export();
    let whole = report().success().stdout;
    assert!(whole.contains("op,mm,20000,20000,2,2"), "{whole}");
    fails_with(sandbox.memlens(&["import", "trace.json", "--store", "fleet"]), "exported Parquet");
    fails_with(sandbox.memlens(&["report", "--store", "fleet", "--run", "3"]), "no run `3`");
    fails_with(sandbox.memlens(&["export", "-o", ".memlens"]), "it is a store");

    shell("set fleet/runs/run=*; rm -r $1");
    let unfinished = report().success();
    assert!(
        unfinished.stdout.contains("op,mm,10000,") && unfinished.stderr.contains("left out 1 run")
    );
    shell("truncate -s 100 fleet/zones/*/data.parquet");
    fails_with(report(), "fleet/zones/run=");
    export();
    assert_eq!(report().success().stdout, whole);
    assert_eq!(shell("find fleet -name '.*'").stdout, "");
}

#[test]
fn a_query_spills_and_a_long_result_is_streamed() {
    let sandbox = Sandbox::new();
    import_trace(&sandbox, &[]);
    sandbox.memlens(&["export", "-o", "fleet/"]).success();
    let script = "create table t as select md5(i::varchar) || repeat('x', 300) as text from range(300000) r(i);
                  select count(*) as n, (select count(*) > 0 from duckdb_temporary_files()) as spilled from t";
    let answer = rows(&sandbox, &["sql", "--store", "fleet", "--memory", "100MB", script]);
    assert_eq!(answer, [json!({"n": 300_000, "spilled": true})]);

    let long = sandbox.memlens(&["sql", "--format", "csv", "from range(110000)"]).success().stdout;
    assert!(long.lines().count() == 110_001 && long.ends_with("\n109999\n"));
    let late = "select if(i < 400000, i, error('late')) from range(500000) r(i)";
    fails_with(sandbox.memlens(&["sql", "--format", "csv", "-o", "/dev/null", late]), "late");
}
