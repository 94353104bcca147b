//! A program is never made to call what its seccomp filter may forbid.

use crate::attach::{attach_to, may_attach};
use crate::case::{Mode, check};
use crate::refusals::assert_refused;
use memlens_tests::host::{is_root, is_traced, thread_status};
use memlens_tests::{Running, Sandbox, memlens_binary, skip_unavoidable};

const SOURCE: &str = "tracer/sandboxed.c";

fn check_goes_native(sandbox: &Sandbox, command: &[&str], reason: &str) {
    let recorded = sandbox.same_as_native(&[], command).success();
    assert!(recorded.stderr.contains(reason), "{recorded}");
    assert_eq!(sandbox.stat("untraced_processes"), 1);
    for options in [&["--light"][..], &["--delay", "0.05"]] {
        sandbox.same_as_native(options, command).success();
    }
}

#[test]
fn a_program_that_sandboxes_itself() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile(SOURCE, &[]);
    for case in ["with_a_short_list", "without_memfd", "strict"] {
        check_goes_native(&sandbox, &[&program, case], "seccomp");
    }
    check_goes_native(&sandbox, &[&program, "exec_without_memfd", &program, "plain"], "seccomp");
}

#[test]
fn a_filter_that_allows_the_tracers_calls_hides_nothing() {
    let sandbox = Sandbox::new();
    check(
        &sandbox,
        &[&sandbox.compile(SOURCE, &[]), "with_a_harmless_filter"],
        0,
        &[Mode::Default],
    );
}

#[test]
fn a_filter_that_comes_from_the_recorder() {
    let sandbox = Sandbox::new();
    let (program, memlens) = (sandbox.compile(SOURCE, &[]), memlens_binary());
    let record = [memlens.to_str().unwrap(), "record", "--", "echo", "ran"];
    let recorded =
        sandbox.run(&[&[&program, "exec_without_memfd"], &record[..]].concat()).success();
    assert!(recorded.stdout == "ran\n" && recorded.stderr.contains("seccomp"), "{recorded}");
}

#[test]
fn syscall_user_dispatch() {
    let sandbox = Sandbox::new();
    let command = [&sandbox.compile(SOURCE, &[]), "dispatching"];
    if sandbox.run(&command).code == 3 {
        return skip_unavoidable("this kernel has no syscall user dispatch");
    }
    check_goes_native(&sandbox, &command, "its own system calls");
}

fn start_service(sandbox: &Sandbox, case: &str) -> Running {
    let command = [&sandbox.compile(SOURCE, &[]), case, "until the input ends"];
    let service = Running::start(&mut sandbox.native_command(&command));
    service.wait_for("ready");
    service
}

#[test]
fn attaching_to_a_sandboxed_service_is_refused() {
    if !may_attach() {
        return;
    }
    for case in ["with_a_short_list", "without_memfd"] {
        let (sandbox, elsewhere) = (Sandbox::new(), Sandbox::new());
        let service = start_service(&elsewhere, case);
        let recorded = sandbox.memlens(&["record", "--pid", &service.pid().to_string()]);
        assert_refused(&sandbox, recorded, &["seccomp"]);
        assert!(!is_traced(service.pid()));
        assert_eq!(service.wait().success().stdout, "ready\ndone\n");
    }
}

#[test]
fn root_attaches_to_a_service_whose_filter_is_harmless() {
    if !is_root() || thread_status(std::process::id(), "Seccomp")[0] != "0" {
        return skip_unavoidable(
            "only root with no filter of its own can read a process's filters",
        );
    }
    let sandbox = Sandbox::new();
    let service = start_service(&sandbox, "serving_with_a_harmless_filter");
    attach_to(&sandbox, service.pid(), &["--exact", "--duration", "1"]).0.wait().success();
    assert!(sandbox.counts(SOURCE, "working").0 > 0);
    service.wait().success();
}
