//! `memlens calibrate`, and recording without it.

use crate::machine;
use memlens_tests::{Sandbox, run};

#[test]
fn a_calibration_is_kept_until_it_is_damaged() {
    let sandbox = Sandbox::new();
    let reported = machine(&sandbox);
    assert_ne!(reported["origin"], "calibrated");

    let output = sandbox.memlens(&["calibrate"]).success();
    assert!(output.stdout.contains("DRAM latency"), "{output}");
    assert_eq!(machine(&sandbox)["origin"], "calibrated");

    for file in std::fs::read_dir(sandbox.path(".cache/memlens")).unwrap() {
        std::fs::write(file.unwrap().path(), "{").unwrap();
    }
    assert_eq!(machine(&sandbox), reported);
}

#[test]
fn recording_needs_no_home() {
    let sandbox = Sandbox::new();
    let mut record = sandbox.record_command(&[], &["true"]);
    run(record.env_remove("HOME").env_remove("XDG_CACHE_HOME")).success();
    assert!(sandbox.number("select count(cost_ns) from functions") > 0);
}
