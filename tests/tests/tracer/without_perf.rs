//! What holds with perf_event and without. `MEMLENS_DENY_PERF=1` runs this whole suite without.

use memlens_tests::{Sandbox, denies_perf, skip_unavoidable};

#[test]
fn threads_are_timed_by_interrupts_when_doctor_finds_no_perf_event() {
    let sandbox = Sandbox::new();
    let is_denied = sandbox.memlens(&["doctor"]).stdout.contains("by interrupting threads");
    assert!(is_denied || !denies_perf());
    sandbox.record(&[], &["true"]).success();
    assert_eq!(sandbox.stat("threads_timed_by_interrupts"), u64::from(is_denied));
}

#[test]
fn the_time_of_a_system_call_is_its_callers() {
    let sandbox = Sandbox::new();
    sandbox.record(&[], &[&sandbox.compile("tracer/system_time.c", &[])]).success();
    if sandbox.stat("threads_without_system_time") > 0 {
        return skip_unavoidable("this user may sample only the program's own code");
    }
    let time = |function: &str| {
        sandbox.number(&format!(
            "select coalesce(sum(time_ns), 0)::bigint from contexts where function = '{function}'"
        ))
    };
    // Each takes 300 ms, by the program's own clocks.
    assert!(time("busy_in_kernel") > 150_000_000, "{}", time("busy_in_kernel"));
    assert!(time("asleep_in_kernel") < 50_000_000, "{}", time("asleep_in_kernel"));
}
