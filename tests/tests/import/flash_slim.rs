//! Flash-SLiM's logs and LiteRT's profiles.

use crate::common::{imported, table};
use memlens_tests::Sandbox;
use serde_json::json;

const RAW: &str = "Operator-wise Profiling Info for Regular Benchmark Runs:
Primary graph (name: decode) profile:
===== Run Order =====
node type, first, avg_ms, %, cdf%, mem KB, times called, name
CAST, 1, 1, 10%, 10%, 0, 1, [x]:0
Copy (NC, X32), 2, 1.5, 30%, 40%, 0, 2, Delegate/Copy (NC\t X32):0
Add (ND), 2, 2, 20%, 60%, 0, 1, Delegate/Add (ND):1
Sine (NC), 4, 4e+00, 40%, 100%, 0, 1, Delegate/Sine (NC):0

===== Top by Computation Time =====
node type, first, avg_ms, %, cdf%, mem KB, times called, name
Sine (NC), 4, 4, 40%, 40%, 0, 1, Delegate/Sine (NC):0
Timings (microseconds): count=5 first=1 curr=1 min=1 max=1 avg=1.05e+04 std=1
";

#[test]
fn raw_and_repaired_profiles_give_the_same_timeline() {
    let repaired = RAW.replace(", ", ",").replace("Copy (NC,X32),", "\"Copy (NC, X32)\",");
    for text in [RAW, &repaired] {
        let sandbox = Sandbox::new();
        sandbox.memlens(&["import", &sandbox.write("p.csv", text)]).success();
        let query =
            "select kind, name, parent, start_ns // 1000, duration_ns // 1000, calls from zones";
        let expected = json!([
            ["graph", "decode", null, 0, 10500, 1],
            ["op", "CAST", "decode", 0, 1000, 1],
            ["delegate", "decode delegate 1", "decode", 1000, 5000, 1],
            ["op", "Copy (NC, X32)", "decode delegate 1", 1000, 3000, 2],
            ["op", "Add (ND)", "decode delegate 1", 4000, 2000, 1],
            ["delegate", "decode delegate 2", "decode", 6000, 4000, 1],
            ["op", "Sine (NC)", "decode delegate 2", 6000, 4000, 1]
        ]);
        assert_eq!(table(&sandbox, query), expected);
        let exported = sandbox.memlens(&["export", "--format", "csv"]).success().stdout;
        let lines: Vec<_> = exported.lines().collect();
        assert!(lines.len() == 5 && lines[2].starts_with("\"Copy (NC, X32)\",2"), "{exported}");
    }
}

#[test]
fn real_profiles_give_their_nodes_runs_and_times() {
    let decode = "(172, 32, 3496.24, 3310.57), (191, 1, 5436.32, 4360.22)";
    let unlimited = "(172, 32, 444.543, 225.844), (191, 1, 4927.386, 3820.97)";
    for (file, graphs) in [
        ("llama-1G", decode),
        ("llama-nolimit", unlimited),
        ("llama-raw", "(321, 50, 351.796, 299.99)"),
        ("mobileone-raw", "(45, 536, 1.779, 1.405)"),
    ] {
        let Some(sandbox) = imported(&[&format!("flash-slim/litert/{file}.csv")]) else { return };
        let query = "select string_agg(format('({}, {}, {}, {})',
                (select count(*) from zones o where kind = 'op' and o.args ->> 'graph' in (g.name, '')),
                (select value::int from metrics where name = g.name || '.runs'),
                round(duration_ns / 1e6, 3),
                (select max(value) from metrics where name ilike g.name || '.fully%')), ', ' order by start_ns)
            from zones g where kind = 'graph' and track = 'average run'";
        assert_eq!(
            sandbox.value(&query.replace("o.args ->> 'graph'", "(o.args ->> 'graph')")),
            graphs
        );
    }
}

#[test]
fn the_files_of_one_generation_make_one_run() {
    let files = ["litert/llama-1G.csv", "litert/llama-1G.log", "phase/1G.log"];
    let files = files.map(|file| format!("flash-slim/{file}"));
    let Some(sandbox) = imported(&files.each_ref().map(|file| &**file)) else { return };
    let metrics = "select name, value from metrics
        where name in ('tokens', 'prefill_ms', 'ttft_ms', 'tbt_ms', 'decode.runs') order by 1";
    let expected = json!([
        ["decode.runs", 32.0],
        ["prefill_ms", 5444.27817],
        ["tbt_ms", 3501.4294],
        ["tokens", 32.0],
        ["ttft_ms", 9262.65714]
    ]);
    assert_eq!(table(&sandbox, metrics), expected);
    let first = "select read_bytes, major_faults, duration_ns from phases where name = 'Decode_0'";
    assert_eq!(table(&sandbox, first), json!([[3229155328u64, 582, 3818394000u64]]));
}

#[test]
fn real_phase_reports_give_their_sums() {
    for (file, expected) in [
        ("1G", json!([[41, 5439.136, 32, 3511.356, 19984, 105400848384u64]])),
        ("nolimit", json!([[41, 4930.2, 32, 456.76, 548, 3365351424u64]])),
        ("streaming", json!([[10, 655.936, 1, 675.999, 814, 6055059456u64]])),
    ] {
        let Some(sandbox) = imported(&[&format!("flash-slim/phase/{file}.log")]) else { return };
        let query = "select count(*), max(duration_ns) filter (name = 'Prefill') / 1e6,
            count(*) filter (name ^@ 'Decode'), round(avg(duration_ns) filter (name ^@ 'Decode') / 1e6, 3),
            sum(major_faults), sum(read_bytes) from phases";
        assert_eq!(table(&sandbox, query), expected);
    }
}

#[test]
fn real_operator_profiles_give_their_sums() {
    let Some(sandbox) = imported(&["flash-slim/ops/chunks-prefill512.log"]) else { return };
    let query = "select count(*), min(calls), max(calls), sum((args ->> 'mean_ns')::bigint) / 1e6,
        arg_max(args ->> 'index', duration_ns), max((args ->> 'mean_ns')::bigint) / 1e6
        from zones group by args ->> 'mode' order by 1";
    let expected =
        json!([[136, 25, 25, 3322.916, "0", 42.543], [141, 25, 25, 67.173, "140", 8.208]]);
    assert_eq!(table(&sandbox, query), expected);

    let Some(sandbox) = imported(&["flash-slim/ops/xnnpack-operators.log"]) else { return };
    let query = "select count(*), sum(calls), sum(duration_ns) / 1e6, (select count(*) from marks) from zones";
    assert_eq!(table(&sandbox, query), json!([[180, 3864, 1338.752, 3864]]));
}

#[test]
fn real_power_logs_give_their_energy() {
    for (file, expected) in [
        ("nolimit", json!([[458, 22.85, [92835.745, 4062.832, 6805.318], null]])),
        ("1G", json!([[2434, 121.65, [439363.035, 3611.697, 7089.082], null]])),
        ("watts-gaps", json!([[373, 37.5, [105217.06, 2805.776, 3677.967], 3]])),
    ] {
        let Some(sandbox) = imported(&[&format!("flash-slim/power/{file}.csv")]) else { return };
        let query = "select count(*), round(max(time_ns) / 1e9, 3),
            (select list(round(value * 1000, 3) order by name) from metrics) as milli,
            (select value from stats where name = 'invalid_readings') as invalid from counters";
        assert_eq!(table(&sandbox, query), expected);
    }
}
