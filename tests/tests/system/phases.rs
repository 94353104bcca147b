//! Phases and operators from probes and functions.

use crate::common::*;
use memlens_tests::{Running, Sandbox};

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
fn uprobes_behind_a_wrapper_leave_other_processes_alone() {
    if !has("eBPF") {
        return;
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile("system/faults.c", &[]);
    let data = sandbox.write("data.bin", vec![1; 8 << 20]);
    let bystander = Running::start(&mut sandbox.native_command(&[&program, "serve", &data]));
    bystander.wait_for("ready");
    // A breakpoint makes a private copy of its page of code.
    let copied_code = |pid: u32| {
        let maps = std::fs::read_to_string(format!("/proc/{pid}/smaps")).unwrap();
        let code =
            maps.lines().skip_while(|line| !(line.contains("r-xp") && line.ends_with(&program)));
        code.filter_map(|line| line.strip_prefix("Anonymous:")).next().unwrap().trim().to_owned()
    };
    let options = ["--source", "none", "--phase-function", "main"];
    let script = "echo started; read line; ./faults touch 1";
    let recorder = Running::start(&mut sandbox.record_command(&options, &["sh", "-c", script]));
    recorder.wait_for("started");
    assert_eq!(copied_code(bystander.pid()), "0 kB");
    recorder.wait().success();
    assert_eq!(names(&sandbox, "select distinct name from zones"), ["main"]);
    assert_eq!(sandbox.stat("files_probed_late"), 0);
}

#[test]
fn an_exception_passes_through_a_function_that_ends_in_a_tail_call() {
    if !has("eBPF") {
        return;
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile("system/tail_throw.cc", &[]);
    let options = ["--source", "none", "--op-function", "direct", "--op-function", "indirect"];
    sandbox.same_as_native(&options, &[&program]).success();
    assert_eq!(sandbox.number("select count(*) from zones"), 4);
    assert_eq!(names(&sandbox, "select name from zones where duration_ns > 0"), ["direct"]);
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
