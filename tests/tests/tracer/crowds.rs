//! The recorder's needs grow no faster than the program's.

use crate::expectations::Expectations;
use memlens_tests::host::is_root;
use memlens_tests::{Sandbox, run, skip_unavoidable};
use std::os::unix::process::CommandExt;

const SOURCE: &str = "tracer/crowds.c";
const NO_BOUND: &str = "1000000000";

#[test]
fn an_idle_process_takes_little_memory() {
    const CHILDREN: u64 = 500;
    /// For the caches of the few processes that keep theirs.
    const ALLOWANCE_KIB: u64 = 40 << 10;
    let sandbox = Sandbox::new();
    let program = sandbox.compile(SOURCE, &[]);
    let script = format!("sleep 1; exec {program} size_of_parent");
    let alone: u64 = sandbox.record(&[], &["sh", "-c", &script]).success().stdout.parse().unwrap();
    let bound = (alone + ALLOWANCE_KIB + 100 * CHILDREN).to_string();
    let recorded = sandbox.record(&[], &[&program, "idle_children", &CHILDREN.to_string(), &bound]);
    Expectations::take(&sandbox).check(&sandbox, &recorded.success());
    assert_eq!(sandbox.number("select count(*) from threads"), CHILDREN + 1);
}

#[test]
fn children_fit_the_limit_on_processes() {
    /// Nothing else runs as this user, so the limit counts only what the test starts.
    const USER: u32 = 65531;
    if !is_root() {
        return skip_unavoidable("only root can run a command as a user with no other processes");
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile(SOURCE, &[]);
    let memlens = memlens_tests::host::Unprivileged::new(&sandbox).memlens;
    std::os::unix::fs::chown(sandbox.root(), Some(USER), Some(USER)).unwrap();
    let words = [
        "prlimit",
        "--nproc=130",
        &memlens,
        "record",
        "--",
        &program,
        "idle_children",
        "100",
        NO_BOUND,
    ];
    let recorded = run(sandbox.native_command(&words).uid(USER).gid(USER)).success();
    assert!(!recorded.stderr.contains("unrecorded"), "{recorded}");
}

/// Each line of `/proc/PID/maps` has about 50 bytes.
#[test]
fn new_code_does_not_cost_a_reading_of_all_mappings() {
    let sandbox = Sandbox::new();
    let recorded = sandbox.record(&[], &[&sandbox.compile(SOURCE, &[]), "many_mappings", "4000"]);
    let recorded = recorded.success();
    Expectations::take(&sandbox).check(&sandbox, &recorded);
    assert!(recorded.stdout.parse::<u64>().unwrap() < 40_000, "{recorded}");
}
