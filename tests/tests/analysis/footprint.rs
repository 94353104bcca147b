//! `memlens footprint` on a program that sweeps 1 MiB and then probes 8 MiB at random.

use crate::number;
use memlens_tests::Sandbox;
use serde_json::Value;

const MIB: f64 = (1 << 20) as f64;

fn recorded(options: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.record(options, &[&sandbox.compile("analysis/locality.c", &[])]).success();
    sandbox
}

#[track_caller]
fn footprint(sandbox: &Sandbox, options: &str) -> Vec<Value> {
    let arguments: Vec<_> =
        ["footprint", "--format", "json"].into_iter().chain(options.split_whitespace()).collect();
    serde_json::from_str(&sandbox.memlens(&arguments).success().stdout).unwrap()
}

#[track_caller]
fn assert_near(row: &Value, column: &str, expected: f64) {
    let ratio = row[column].as_f64().unwrap_or(0.0) / expected;
    assert!((0.85..1.15).contains(&ratio), "{column} is not {expected} in {row}");
}

#[test]
fn sampled_footprints_curves_and_regions_match_the_arrays() {
    let sandbox = recorded(&[]);
    for bits in [3, 6, 12] {
        let functions = footprint(&sandbox, &format!("--by function --block-bits {bits}"));
        assert_eq!([&functions[0]["function"], &functions[1]["function"]], ["sweep", "probe"]);
        assert_near(&functions[0], "footprint_bytes", MIB);
        assert_near(&functions[0], "strided_share", 1.0);
        assert_near(&functions[1], "footprint_bytes", 8.0 * MIB);
        assert_near(&functions[1], "indirect_share", 1.0);
    }
    assert_near(&footprint(&sandbox, "--by run")[0], "footprint_bytes", 9.0 * MIB);
    assert_near(footprint(&sandbox, "").last().unwrap(), "footprint_bytes", 9.0 * MIB);

    let curve =
        |function: &str| footprint(&sandbox, &format!("--view reuse --function {function}"));
    let at = |curve: &[Value], bytes: u64| {
        curve.iter().find(|row| row["cache_bytes"] == bytes).unwrap().clone()
    };
    let (swept, probed) = (curve("sweep"), curve("probe"));
    assert_near(&at(&swept, 512 << 10), "miss_ratio", 1.0 / 8.0);
    assert!(at(&swept, 2 << 20)["miss_ratio"].as_f64() < Some(0.01));
    assert_near(&at(&probed, 1 << 20), "miss_ratio", 7.0 / 8.0);
    assert_near(&at(&probed, 4 << 20), "miss_ratio", 0.5);

    let regions = footprint(&sandbox, "--view zoom");
    for (function, bytes) in [("sweep", MIB), ("probe", 8.0 * MIB)] {
        let is_array = |region: &&Value| {
            region["function"] == function && (number(region, "bytes") as f64) <= bytes
        };
        assert_near(regions.iter().find(is_array).unwrap(), "bytes", bytes);
    }
}

#[test]
fn an_exact_run_has_counted_footprints_in_every_format() {
    let sandbox = recorded(&["--exact"]);
    let run = &footprint(&sandbox, "--by run --function sweep")[0];
    // The return address is on one more line.
    assert_eq!((number(run, "footprint_bytes"), &run["basis"]), ((1 << 20) + 64, &"exact".into()));
    for (view, format, text) in [
        ("tree", "table", "MiB, counted"),
        ("reuse", "markdown", "| cache | misses |"),
        ("zoom", "csv", "region,parent,depth,pid,addr,bytes"),
        ("affinity", "table", "SA"),
    ] {
        let output = sandbox.memlens(&["footprint", "--view", view, "--format", format]).success();
        assert!(output.stdout.contains(text), "{output}");
    }
    let output = sandbox.memlens(&["footprint", "--function", "nowhere"]);
    assert!(output.code == 1 && output.stderr.contains("sweep, probe"), "{output}");
    assert_eq!(sandbox.memlens(&["footprint", "--view", "zoom", "--by", "size"]).code, 2);
}

#[test]
fn a_single_long_fill_has_its_footprint_and_its_object() {
    const SOURCE: &str = "analysis/long_copy.c";
    let sandbox = Sandbox::new();
    sandbox.record(&[], &[&sandbox.compile(SOURCE, &[])]).success();
    let fill = crate::line(&sandbox, SOURCE, "fill");
    assert_eq!(number(&fill, "stores"), 24 << 20);
    assert_near(&fill, "footprint_bytes", 24.0 * MIB);
    let block = format!("select stores from objects where {}", sandbox.at(SOURCE, "block"));
    assert_near(&sandbox.sql(&block)[0], "stores", 24.0 * MIB);
}
