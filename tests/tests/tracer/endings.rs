//! However a run ends, what was recorded is kept, and it is exact.

use crate::case::Mode::*;
use crate::expectations::Expectations;
use crate::host::{Job, processes_in};
use libc::{SIGABRT, SIGINT, SIGKILL, SIGSEGV, SIGTERM};
use memlens_tests::{Output, Running, Sandbox, eventually};
use std::time::Duration;

cases!("tracer/endings.c" in [Default, Exact];
    segfault => 128 + SIGSEGV,
    sigkill => 128 + SIGKILL,
    running_threads_killed,
);

cases!("tracer/endings.c" in [Default];
    abort => 128 + SIGABRT,
    exit_code => 42,
    longjmp,
    thread_exit,
    running_threads_aborted,
);

cases!("tracer/endings.c" in [Dense]; running_threads_at_exit, running_threads_at_exec);

/// `end` gets the recorder and the program's id.
fn check_ended_from_outside(status: i32, end: impl FnOnce(Job, i32) -> Output) {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/endings.c", &[]);
    let job = Job::start(&mut sandbox.record_command(&[], &[&program, "wait"]));
    let pid = job.0.wait_for("\n").trim_start_matches("ready").trim().parse().unwrap();
    let recorded = end(job, pid).exits(status);
    Expectations::take(&sandbox).check(&sandbox, &recorded);
    assert_eq!(sandbox.value("select exit_code from runs"), status);
}

#[test]
fn ctrl_c_keeps_the_run() {
    check_ended_from_outside(128 + SIGINT, |job, _| job.press_ctrl_c());
}

#[test]
fn sigterm_is_forwarded_to_the_programs_handler() {
    check_ended_from_outside(SIGTERM + 1, |Job(recorder), _| {
        recorder.signal(SIGTERM);
        recorder.wait()
    });
}

#[test]
fn a_program_killed_from_outside_keeps_the_run() {
    check_ended_from_outside(128 + SIGKILL, |Job(recorder), pid| {
        // SAFETY: no memory is passed, and the program waits for this signal.
        unsafe { libc::kill(pid, SIGKILL) };
        recorder.wait()
    });
}

#[test]
fn a_killed_recorder_leaves_no_process_behind() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/endings.c", &[]);
    // The delays only spread the moments of death; any moment must do.
    for (round, delay) in [0, 1, 2, 3, 5, 8, 13, 21, 34, 55].repeat(2).into_iter().enumerate() {
        let options = [Default, Exact, Light][round % 3].options();
        let recorder = Running::start(&mut sandbox.record_command(options, &[&program, "churn"]));
        if round >= 10 {
            recorder.wait_for("ready");
        }
        std::thread::sleep(Duration::from_millis(delay));
        recorder.signal(SIGKILL);
        recorder.wait().exits(128 + SIGKILL);
        eventually("the program and its children are gone", || processes_in(&sandbox).is_empty());
    }
}
