//! Children and replaced programs are traced, and no process can tell by looking around.

use crate::case::{Mode::*, check};
use crate::expectations::Expectations;
use memlens_tests::host::processes_in;
use memlens_tests::{Running, Sandbox, eventually};
use std::fs;

cases!("tracer/processes.c" in [Default, Exact]; fork_tree);

cases!("tracer/processes.c" in [Default, Light]; fork_from_threads, surroundings);

cases!("tracer/processes.c" in [Default];
    fork_and_diverge,
    vfork,
    posix_spawn,
    exec => 7,
    exec_by_descriptor => 7,
    exec_from_a_thread => 7,
    close_every_descriptor => 7,
    no_descriptor_to_spare,
);

#[test]
fn a_script_with_pipelines() {
    let sandbox = Sandbox::new();
    sandbox.compile("tracer/processes.c", &[]);
    let script = r#"#!/bin/sh
        printf '[%s]\n' "$@"
        ./processes work | tr a-z A-Z | sort
        yes | head -n 2
        echo "$(./processes work)" &
        wait
        echo complaint >&2
        exit 3"#;
    let script = sandbox.write_executable("script", script);
    check(&sandbox, &[&script, "two words", "", "--exact"], 3, &[Default]);
}

#[test]
fn the_standard_streams_are_the_programs() {
    let sandbox = Sandbox::new();
    let command = ["sh", "-c", r#"read -r word; printf '%s\377\0\n' "$word"; cat"#];
    let mut recorder = Running::start(&mut sandbox.record_command(&[], &command));
    recorder.send("first\n");
    recorder.wait_for("first");
    recorder.send("rest");
    assert_eq!(recorder.wait().success().stdout_bytes, b"first\xff\0\nrest");
}

#[test]
fn a_descendant_that_outlives_the_command_goes_on_untraced() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/processes.c", &[]);
    let recorded = sandbox.record(&[], &[&program, "leave_a_daemon"]).success();
    Expectations::take(&sandbox).check(&sandbox, &recorded);
    assert_eq!(sandbox.stat("detached_processes"), 1);

    sandbox.write("release", "");
    eventually("the daemon ends", || processes_in(&sandbox).is_empty());
    let last_words = fs::read_to_string(sandbox.path("survived")).expect("the daemon finished");
    assert_eq!(last_words, "TracerPid:\t0\n");
}

#[test]
fn an_ignored_sigpipe_and_closed_descriptors_are_inherited() {
    let sandbox = Sandbox::new();
    let memlens = memlens_tests::memlens_binary();
    let look =
        "grep SigIgn /proc/$$/status; for n in 0 1 2; do test -e /proc/$$/fd/$n; echo $?; done";
    for setting in ["trap '' PIPE; exec <&- 2>&-", "true"] {
        let script = format!("{setting}; exec \"$@\" sh -c '{look}'");
        let seen = |words: &[&str]| {
            sandbox.run(&[&["sh", "-c", &script, "-"], words].concat()).success().stdout
        };
        for source in ["trace", "none"] {
            assert_eq!(
                seen(&[memlens.to_str().unwrap(), "record", "--source", source, "--"]),
                seen(&[])
            );
        }
    }
}
