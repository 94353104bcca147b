//! With `--source none`, the program runs as it does alone.

use memlens_tests::{Running, Sandbox, eventually};

const NONE: [&str; 2] = ["--source", "none"];

#[test]
fn the_program_keeps_its_streams_descriptors_and_status() {
    let sandbox = Sandbox::new();
    let script =
        "grep TracerPid /proc/$$/status; yes | head -1; ls /proc/$$/fd; echo oops >&2; exit 7";
    sandbox.same_as_native(&["--source", "none", "--io"], &["sh", "-c", script]).exits(7);
    assert_eq!(sandbox.value("select source || exit_code from runs"), "none7");
    sandbox.record(&NONE, &["sh", "-c", "kill -SEGV $$"]).exits(139);
}

#[test]
fn a_termination_is_passed_on_and_the_run_is_kept() {
    let sandbox = Sandbox::new();
    let recorder =
        Running::start(&mut sandbox.record_command(&NONE, &["sh", "-c", "echo ready; exec cat"]));
    recorder.wait_for("ready");
    let status = format!("/proc/{}/status", recorder.pid());
    eventually("the recorder catches SIGTERM", || {
        let text = std::fs::read_to_string(&status).unwrap();
        let caught = text.lines().find_map(|line| line.strip_prefix("SigCgt:")).unwrap();
        u64::from_str_radix(caught.trim(), 16).unwrap() >> (libc::SIGTERM - 1) & 1 != 0
    });
    recorder.signal(libc::SIGTERM);
    recorder.wait_with_input_open().exits(143);
    assert_eq!(sandbox.number("select exit_code from runs"), 143);
}

#[test]
fn mistakes_are_explained() {
    let sandbox = Sandbox::new();
    for (arguments, status, words) in [
        (&["--source", "none", "--", "./absent"][..], 1, "not found"),
        (&["--source", "none", "--pid", "2147483647"], 1, "no process"),
        (&["--source", "none", "--exact", "--", "true"], 2, "records no accesses"),
        (&["--cold", "absent.bin", "--", "true"], 1, "absent.bin"),
        (&["--memory", "400", "--", "true"], 2, "at least 1MiB"),
        (&["--marker", "(", "--", "true"], 2, "unclosed group"),
        (&["--interval", "1", "--", "true"], 2, "--system"),
        (&["--cmd", "true"], 2, "--adb"),
        (&["--adb", "--io", "--cmd", "true"], 2, "--io"),
    ] {
        let output = sandbox.memlens(&[&["record"], arguments].concat()).exits(status);
        assert!(output.stderr.contains(words), "{output}");
    }
}
