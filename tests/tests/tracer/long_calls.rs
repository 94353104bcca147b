//! No stop of the tracer's shortens, fails or draws out a system call.

use crate::attach::{attach_to, may_attach};
use crate::case::Mode::*;
use memlens_tests::host::{Job, is_traced};
use memlens_tests::{Running, Sandbox, eventually};

const SOURCE: &str = "tracer/long_calls.c";

cases!("tracer/long_calls.c" in [Default, Light];
    writes_move_all_their_bytes,
    reads_move_all_their_bytes,
    messages_move_all_their_bytes,
    reads_wait_for_their_least,
    waits_get_all_their_events,
    a_timed_read_restarts_after_a_handler,
    a_rest_may_end_short_by_itself,
    short_calls_stay_short,
    waits_time_out,
    a_reset_is_left_for_the_next_call,
    a_send_that_is_shut_down_returns_its_count,
);

cases!("tracer/long_calls.c" in [Default]; pairs_of_signals_wake_no_sibling);

#[test]
fn a_window_opens_and_closes_within_calls() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile(SOURCE, &[]);
    for case in ["writes_move_all_their_bytes", "waits_time_out"] {
        sandbox
            .same_as_native(&["--delay", "0.1", "--duration", "0.15"], &[&program, case])
            .success();
        assert_eq!(sandbox.stat("disturbed_calls"), 0);
    }
}

#[test]
fn a_program_in_a_pipeline_writes_all_its_output() {
    let script = "dd if=/dev/urandom bs=16M count=3 status=none | wc -c";
    for options in [&[][..], &["--light"]] {
        let recorded = Sandbox::new().record(options, &["sh", "-c", script]).success();
        assert_eq!(recorded.stdout, format!("{}\n", 3 << 24));
    }
}

#[test]
fn a_blocked_write_outlasts_its_recorders() {
    if !may_attach() {
        return;
    }
    let sandbox = Sandbox::new();
    let command = [&sandbox.compile(SOURCE, &[]), "blocked_write"];
    let writer = Running::start(&mut sandbox.native_command(&command));
    writer.wait_for("ready");
    for mode in ["--light", "--exact"] {
        attach_to(&sandbox, writer.pid(), &[mode, "--duration", "0.2"]).0.wait().success();
        let Job(recorder) = attach_to(&sandbox, writer.pid(), &[mode]);
        // Long enough for several signals.
        std::thread::sleep(std::time::Duration::from_millis(100));
        recorder.signal(libc::SIGKILL);
        recorder.wait();
        eventually("it is let go", || !is_traced(writer.pid()));
    }
    assert_eq!(writer.wait().success().stdout, "ready\nwhole\n");
}
