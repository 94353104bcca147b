//! `memlens flamegraph`

use crate::common::{UNIT, assert_fails, record_shares};
use memlens_tests::Sandbox;
use serde_json::json;
use std::collections::BTreeMap;

fn folded(sandbox: &Sandbox, options: &[&str]) -> BTreeMap<String, u64> {
    let output = sandbox.memlens(&[&["flamegraph", "--format", "folded"], options].concat());
    let parse =
        |line: &str| line.rsplit_once(' ').map(|(stack, n)| (stack.into(), n.parse().unwrap()));
    output.success().stdout.lines().filter_map(parse).collect()
}

fn stacks<const N: usize>(stacks: [(&str, u64); N]) -> BTreeMap<String, u64> {
    stacks.into_iter().map(|(stack, weight)| (stack.into(), weight)).collect()
}

#[test]
fn stacks_sum_to_the_run_and_follow_its_calls() {
    let sandbox = record_shares();
    for (weight, column) in [("cost", "cost_ns"), ("time", "time_ns"), ("loads", "loads")] {
        let total = sandbox.number(&format!("select sum({column})::bigint from project_lines"));
        // The program fits in L1, and may cost nothing.
        if total > 0 {
            assert_eq!(folded(&sandbox, &["--weight", weight]).values().sum::<u64>(), total);
        }
    }
    let loads = |options: &[&str], function: &str| {
        let stacks = folded(&sandbox, &[&["--weight", "loads"], options].concat());
        let inside = stacks.iter().filter(|(stack, _)| stack.ends_with(function));
        inside.map(|(_, loads)| loads).sum::<u64>()
    };
    assert!(loads(&[], ";shared").abs_diff(4 * UNIT) < UNIT / 100);
    assert!(loads(&[], ";start_thread;shared") > UNIT);
    assert!(loads(&[], ";late").abs_diff(UNIT) < UNIT / 100);
    assert_eq!(loads(&["--thread", "large"], ";late"), 0);
    let faults = sandbox.memlens(&["flamegraph", "--weight", "faults", "--output", "no.svg"]);
    assert_fails(faults, &["has no faults", "time, loads", "--io"]);
    assert!(!sandbox.root().join("no.svg").exists());
}

#[test]
fn zones_nest_by_time_and_their_names_stay_text() {
    let sandbox = Sandbox::new();
    let hostile = "</text><script>a;b\n&\u{1b}";
    let zone =
        |name, ts, dur| json!({"ph": "X", "pid": 1, "tid": 1, "name": name, "ts": ts, "dur": dur});
    let zones =
        [zone("step", 10, 20), zone("frame", 0, 80), zone("step", 40, 20), zone(hostile, 80, 20)];
    sandbox.memlens(&["import", &sandbox.write("trace.json", json!(zones).to_string())]).success();
    let escaped = r"</text><script>a,b\n&\x1b";
    let expected = stacks([("frame", 40_000), ("frame;step", 40_000), (escaped, 20_000)]);
    assert_eq!(folded(&sandbox, &[]), expected);

    let output = sandbox.memlens(&["flamegraph", "--output", "zones.svg"]).success();
    assert!(output.stderr.contains("zones as they nest"), "{output}");
    let read = "import sys, xml.etree.ElementTree as E
for g in E.parse('zones.svg').iterfind('.//*[@data-weight]'):
    print(g[0].text.rsplit(' (')[0], g[1].get('x'), g[1].get('width'))";
    let frames = sandbox.run(&["python3", "-c", read]).success().stdout;
    let expected = r"all 0.000 1180.000
</text><script>a;b\n&\x1b 0.000 236.000
frame 236.000 944.000
step 236.000 472.000
";
    assert_eq!(frames, expected);

    sandbox.memlens(&["flamegraph", "--output", "zones.png"]).success();
    assert!(std::fs::read(sandbox.path("zones.png")).unwrap().starts_with(b"\x89PNG"));
    assert_fails(sandbox.memlens(&["flamegraph", "--weight", "cost"]), &["no cost", "are: time"]);
    assert_fails(sandbox.memlens(&["flamegraph", "-o", "zones.pdf"]), &[".pdf", ".svg"]);
    assert_fails(sandbox.memlens(&["flamegraph", "--thread", "9"]), &["no thread `9`"]);
}

#[test]
fn a_profile_without_stacks_gives_module_function_and_line() {
    let sandbox = Sandbox::new();
    let profile = "cmd: app\nevents: Ir Dr Dw\nfl=/src/a.c\nfn=f\n3 9 5 0\n4 9 7 1\nfn=g\n8 9 2 0\nsummary: 27 14 1\n";
    sandbox.memlens(&["import", &sandbox.write("cachegrind.out.1", profile)]).success();
    let inner =
        |(stack, loads): (String, u64)| (stack.split_once(';').unwrap().1.to_owned(), loads);
    let found: BTreeMap<_, _> = folded(&sandbox, &[]).into_iter().map(inner).collect();
    assert_eq!(found, stacks([("f;a.c:3", 5), ("f;a.c:4", 7), ("g;a.c:8", 2)]));
}
