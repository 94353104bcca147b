//! Phases and operators from probes, functions and markers.

use crate::common::*;
use memlens_tests::{Running, Sandbox, have_tools};

/// Each span's name and parent, and its faults to the nearest five: the code takes a few of its own.
fn check_probes(sandbox: &Sandbox) {
    let query =
        "select concat_ws(' ', kind, name, parent, (args ->> 'minor_faults')::int // 5 * 5) as name
                 from zones where name <> 'check' order by start_ns";
    let operators = ["[0,4096] Prefill 100", "[1,3223403520] Prefill 200", "[2,7] Prefill 300"]
        .map(|op| format!("op PREFILL{op}"));
    let mut spans = names(sandbox, query);
    assert!(spans.remove(0).starts_with("phase Prefill 12"), "{spans:?}");
    let others = ["phase query 25", "phase warm_up 40", "op model::descend 30"].map(String::from);
    assert_eq!(spans, [operators.clone(), operators, others].concat());
    // The first call throws.
    let last = "select duration_ns from zones where name = 'check' order by start_ns offset 1";
    assert!(sandbox.number(last) > 0);
}

const OPTIONS: [&str; 9] = [
    "--io",
    "--usdt",
    "shop:query_start,query_done",
    "--phase-function",
    "warm_up",
    "--phase-function",
    "check",
    "--op-function",
    "model::descend",
];

#[test]
fn the_tracer_fires_probes_and_follows_functions() {
    if !has("page faults") || !has_probe_header() {
        return;
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile("system/probes.cc", &[]);
    sandbox.same_as_native(&OPTIONS, &[&program]).success();
    check_probes(&sandbox);
    let operators = json(&sandbox, &["report", "--by", "op", "--phase", "Prefill"]);
    assert_eq!(operators.len(), 3, "{operators:?}");
    let last = operators.iter().find(|row| row["name"] == "PREFILL[2,7]").unwrap();
    assert_near(last["minor_faults"].as_u64().unwrap(), 600, 2);
    let profile = sandbox.memlens(&["export", "--format", "flash_slim"]).success().stdout;
    let row = profile.lines().find(|line| line.starts_with("PREFILL[2,7] ")).unwrap();
    let figures: Vec<f64> =
        row.split_whitespace().skip(1).map(|word| word.parse().unwrap()).collect();
    let total = last["total_ns"].as_f64().unwrap() / 1e6;
    assert!(figures[0] == 2.0 && (figures[4] - total).abs() < 1e-3, "{profile}");
}

#[test]
fn uprobes_do_the_same_also_behind_a_wrapper() {
    if !has("page faults") || !has("eBPF") || !has_probe_header() {
        return;
    }
    let sandbox = Sandbox::new();
    let options = [&OPTIONS[..], &["--source", "none"]].concat();
    let program = sandbox.compile("system/probes.cc", &[]);
    sandbox.same_as_native(&options, &[&program]).success();
    check_probes(&sandbox);
    sandbox.compile("system/probes.cc", &["-no-pie"]);
    // No pipeline: a span has the faults of all processes, and another one's start would add to them.
    sandbox.write("run.sh", "\"$PWD/probes\" && true\n");
    sandbox.same_as_native(&options, &["sh", "run.sh"]).success();
    check_probes(&sandbox);
}

#[test]
fn a_marker_that_is_not_flushed_comes_in_time_and_the_output_is_unchanged() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("system/markers.c", &[]);
    let native = sandbox.run(&["sh", "-c", &format!("echo | {program} word")]).success();
    for source in SOURCES {
        let mut recorder =
            Running::start(&mut sandbox.record_command(&["--source", source], &[&program, "word"]));
        recorder.wait_for("PrefillStart");
        recorder.send("\n");
        let output = recorder.wait().success();
        assert!(
            output.stdout_bytes == native.stdout_bytes && output.stderr.starts_with(&native.stderr),
            "{output}"
        );
        assert_eq!(names(&sandbox, "select name from phases order by name"), ["Decode", "Prefill"]);
        let results =
            names(&sandbox, "select name || ' ' || value as name from metrics order by name");
        assert_eq!(results, ["tbt_ms 40.0", "tokens_per_s 25.0", "ttft_ms 12.5"]);
    }
}

#[test]
fn other_markers_are_given_by_pattern_or_turned_off() {
    if !have_tools(&["python3"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let script = "for name in ['load', 'sort', 'load', 'done']: print(f'== {name} ==')";
    sandbox.same_as_native(
        &["--source", "none", "--marker", "^== (.+) ==$"],
        &["python3", "-c", script],
    );
    assert_eq!(
        names(&sandbox, "select name from zones where duration_ns >= 0 order by name"),
        ["load", "load", "sort"]
    );
    let unknown = sandbox.memlens(&["report", "--phase", "merge"]).exits(1);
    assert!(unknown.stderr.contains("load, sort"), "{unknown}");

    sandbox.record(&["--source", "none"], &["sh", "-c", "echo 'TTFT: 7 ms'"]).success();
    assert_eq!(sandbox.value("select value from metrics"), 7.0);
    sandbox
        .write("talk.sh", "echo '[Profile] Event: PrefillStart'; test -t 1 || echo no terminal\n");
    sandbox.same_as_native(&["--source", "none", "--no-markers"], &["sh", "talk.sh"]);
    assert_eq!(sandbox.number("select count(*) from marks"), 0);
}

#[test]
fn only_a_program_that_may_hold_events_back_finds_a_terminal() {
    let sandbox = Sandbox::new();
    let record = |text: &str| {
        sandbox.write("talk.sh", format!("# {text}\ntest -t 1 && echo terminal || echo none\n"));
        sandbox.record(&["--source", "none"], &["sh", "talk.sh"]).success()
    };
    assert_eq!(record("TTFT: and [Profile]").stdout, "none\n");
    let silent = record("[Profile] Event:");
    assert!(silent.stdout == "terminal\n" && silent.stderr.contains("--no-markers"), "{silent}");
}

#[test]
fn probes_that_cannot_fire_are_reported() {
    if !has_probe_header() {
        return;
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile("system/probes.cc", &[]);
    let light = sandbox.record(&["--light"], &[&program]).success();
    let arguments = ["record", "--store", "own", "--source", "none", "--", "./probes"];
    for output in [light, unprivileged(&sandbox, &arguments).success()] {
        assert!(output.stderr.contains("USDT probes and named functions are missing"), "{output}");
    }
}

#[test]
fn a_descendant_that_outlives_the_command_can_still_print() {
    let sandbox = Sandbox::new();
    let script = "mkfifo gate; (read line < gate; echo late && touch printed) & echo '== early'";
    sandbox.record(&["--source", "none", "--marker", "== (.*)"], &["sh", "-c", script]).success();
    sandbox.write("gate", "\n");
    memlens_tests::eventually("it has printed", || sandbox.root().join("printed").exists());
}
