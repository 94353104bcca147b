//! `memlens calibrate`, and recording without it.

use crate::{machine, number};
use memlens_tests::{Output, Sandbox, run};
use serde_json::{Value, json};

fn record_as_a_user(sandbox: &Sandbox) -> Output {
    run(sandbox.record_command(&[], &["true"]).env_remove("MEMLENS_CALIBRATE")).success()
}

#[test]
fn the_first_recording_calibrates_and_that_is_kept_until_it_is_damaged() {
    let sandbox = Sandbox::new();
    let reported = machine(&sandbox);
    assert!(record_as_a_user(&sandbox).stderr.contains("measuring"));
    let measured = machine(&sandbox);
    // Which of the two depends on what else is running.
    assert!(
        measured["origin"] == "calibrated" || measured["origin"] == "provisional",
        "{measured}"
    );
    assert_ne!(reported["origin"], measured["origin"]);
    let priced: Value =
        serde_json::from_str(sandbox.value("select machine from runs").as_str().unwrap()).unwrap();
    assert_eq!(priced["origin"], measured["origin"]);
    assert!(!record_as_a_user(&sandbox).stderr.contains("measuring"));
    assert!(sandbox.memlens(&["calibrate", "--show"]).success().stdout.contains("DRAM latency"));

    for file in std::fs::read_dir(sandbox.path(".cache/memlens")).unwrap() {
        std::fs::write(file.unwrap().path(), "{").unwrap();
    }
    assert_eq!(machine(&sandbox), reported);
}

#[test]
fn recording_needs_no_home() {
    let sandbox = Sandbox::new();
    let mut record = sandbox.record_command(&[], &["true"]);
    run(record.env_remove("MEMLENS_CALIBRATE").env_remove("HOME").env_remove("XDG_CACHE_HOME"))
        .success();
    assert!(sandbox.number("select count(cost_ns) from functions") > 0);
}

#[test]
fn a_calibration_that_could_not_be_kept_is_not_begun() {
    let sandbox = Sandbox::new();
    sandbox.write(".cache", "a file, in which not even root can make a folder");
    assert!(!record_as_a_user(&sandbox).stderr.contains("measuring"));
}

#[test]
fn another_machine_changes_the_figures_as_its_caches_would() {
    let sandbox = Sandbox::new();
    sandbox.record(&["--exact"], &[&sandbox.compile("analysis/locality.c", &[])]).success();
    let report = |machine: Option<Value>| {
        let file = machine.map(|machine| sandbox.write("other.json", machine.to_string()));
        let mut arguments = vec!["report", "--by", "function", "--format", "json"];
        arguments.extend(file.iter().flat_map(|file| ["--machine", file]));
        let output = sandbox.memlens(&arguments).success();
        assert_eq!(output.stderr.contains("Modelled only"), file.is_some(), "{output}");
        let rows: Vec<Value> = serde_json::from_str(&output.stdout).unwrap();
        rows.into_iter().find(|row| row["function"] == "probe").unwrap()
    };
    let (own, same) = (report(None), report(Some(machine(&sandbox))));
    for column in ["cost_ns", "time_ns", "l1_misses", "llc_misses", "tlb_misses"] {
        assert_eq!(own[column], same[column], "{column}");
    }

    // The probes are spread evenly over 8 MiB.
    let caches = |llc: u64, latency: f64| {
        report(Some(
            json!({"l2": {"bytes": 256 << 10}, "llc": {"bytes": llc}, "memory_latency_ns": latency}),
        ))
    };
    let (large, small, slow) =
        (caches(64 << 20, 100.0), caches(2 << 20, 100.0), caches(2 << 20, 400.0));
    let rate = |row: &Value| number(row, "llc_misses") as f64 / number(row, "loads") as f64;
    assert!(rate(&large) < 0.1 && (0.6..0.9).contains(&rate(&small)), "{large} {small}");
    let [large, small, slow] = [large, small, slow].map(|row| number(&row, "cost_ns"));
    assert!(large * 3 / 2 < small && small * 2 < slow, "{large} {small} {slow}");

    let output =
        sandbox.memlens(&["report", "--machine", &sandbox.write("bad.json", r#"{"l3": 1}"#)]);
    assert!(output.code == 1 && output.stderr.contains("`l3` is none of"), "{output}");
}
