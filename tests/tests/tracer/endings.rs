//! However a run ends, what was recorded is kept, and it is exact.

use crate::case::Mode::*;
use crate::expectations::Expectations;
use libc::{SIGABRT, SIGINT, SIGKILL, SIGSEGV, SIGTERM};
use memlens_tests::host::{Job, processes_in};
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
fn the_program_outlives_a_killed_recorder() {
    let sandbox = Sandbox::new();
    let command = [&sandbox.compile("tracer/service.c", &[]), "serve", "lenient"];
    let modes = [Default.options(), Exact.options(), Light.options(), &["--source", "none"]];
    // The delays only spread the moments of death; any moment must do.
    for (round, delay) in [0, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144].into_iter().enumerate() {
        let mut recorder = Running::start(&mut sandbox.record_command(modes[round % 4], &command));
        recorder.wait_for("ready");
        recorder.send(&"busy\n".repeat(5));
        std::thread::sleep(Duration::from_millis(delay));
        recorder.signal(SIGKILL);
        eventually("the recorder is gone", || recorder.has_ended());
        recorder.send("afterwards\n");
        eventually("the program answers", || {
            recorder.stdout().ends_with("served afterwards\n") || processes_in(&sandbox).is_empty()
        });
        let killed = recorder.wait().exits(128 + SIGKILL);
        assert_eq!(killed.stdout.matches("served").count(), 6, "{killed}");
        eventually("the program ends with its input", || processes_in(&sandbox).is_empty());
    }
}

#[test]
fn a_program_that_forks_all_the_time_outlives_a_killed_recorder() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/endings.c", &[]);
    for (round, delay) in [0, 1, 2, 3, 5, 8, 13, 21, 34, 55].into_iter().enumerate() {
        let options = [Default, Exact, Light][round % 3].options();
        let recorder = Running::start(&mut sandbox.record_command(options, &[&program, "churn"]));
        recorder.wait_for("ready");
        std::thread::sleep(Duration::from_millis(delay));
        recorder.signal(SIGKILL);
        eventually("the recorder is gone", || recorder.has_ended());
        let enough = sandbox.write("enough", "");
        eventually("the program and its children end", || processes_in(&sandbox).is_empty());
        std::fs::remove_file(enough).unwrap();
        let killed = recorder.wait();
        assert!(killed.stdout.ends_with("done\n") && killed.stderr.is_empty(), "{killed}");
    }
}

#[test]
fn a_launched_program_goes_on_when_the_recorder_is_stopped() {
    let sandbox = Sandbox::new();
    let command = [&sandbox.compile("tracer/service.c", &[]), "serve"];
    let mut recorder = Running::start(&mut sandbox.record_command(&[], &command));
    recorder.wait_for("ready");
    recorder.signal(libc::SIGSTOP);
    recorder.send("meanwhile\n");
    recorder.wait_for("served meanwhile");
    recorder.wait().success();
    assert!(sandbox.counts("tracer/service.c", "serving").0 > 0);
}

#[test]
fn the_run_is_saved_when_its_duration_ends() {
    for source in ["trace", "none"] {
        let sandbox = Sandbox::new();
        let options = ["--source", source, "--duration", "0.3"];
        let command = ["sh", "-c", "trap 'exit 7' TERM; echo ready; read -r line"];
        let recorder = Running::start(&mut sandbox.record_command(&options, &command));
        recorder.wait_for("ready");
        eventually("the run is saved", || recorder.stderr().contains("is saved"));
        assert_eq!(
            sandbox.sql("select exit_code from runs"),
            [serde_json::json!({"exit_code": null})]
        );
        recorder.signal(SIGTERM);
        recorder.wait_with_input_open().exits(7);
    }
}
