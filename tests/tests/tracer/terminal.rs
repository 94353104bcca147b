//! To a shell and its user, a recorded job is the same as the job alone.

use crate::case::{Mode, check};
use crate::expectations::Expectations;
use memlens_tests::{Sandbox, memlens_binary};

fn check_script(script: &str, ending: &str) {
    let sandbox = Sandbox::new();
    let (terminal, memlens) = (sandbox.compile("tracer/terminal.c", &[]), memlens_binary());
    let native = sandbox.run(&[&terminal, script, &terminal, "job"]).success();
    assert!(native.stdout.ends_with(ending), "{native}");
    Expectations::take(&sandbox);
    let command = [&terminal, script, memlens.to_str().unwrap(), "record", "--", &terminal, "job"];
    let recorded = sandbox.run(&command).success();
    assert_eq!(recorded.stdout, native.stdout);
    Expectations::take(&sandbox).check(&sandbox, &recorded);
}

#[test]
fn ctrl_z_and_fg() {
    check_script("suspend", "stopped\nsaw <again>\nstatus 10\n");
}

#[test]
fn reading_in_the_background_stops_the_job() {
    check_script("read_in_the_background", "stopped\nstopped\nsaw <back>\nstatus 10\n");
}

#[test]
fn ctrl_c_ends_the_job() {
    check_script("interrupt", "status 130\n");
}

#[test]
fn ctrl_c_reaches_a_handler_once() {
    check_script("interrupt_handled", "saw <on>\nstatus 11\n");
}

#[test]
fn the_shell_itself_is_recorded() {
    let sandbox = Sandbox::new();
    let terminal = sandbox.compile("tracer/terminal.c", &[]);
    check(&sandbox, &[&terminal, "read_in_the_background", &terminal, "job"], 0, &[Mode::Default]);
}
