//! What cannot be traced runs natively with the gap counted, or is refused with the reason.

use crate::expectations::Expectations;
use crate::refusals::{assert_refused, i386_program};
use memlens_tests::host::{Unprivileged, is_root};
use memlens_tests::{Output, Sandbox, skip_unavoidable};
use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, chown};

const SOURCE: &str = "tracer/untraceable.c";

fn assert_gap_counted(sandbox: &Sandbox, native: &Output, recorded: &Output) {
    assert!(
        (recorded.code, &recorded.stdout) == (native.code, &native.stdout),
        "the runs differ\n=== native: {native}\n=== recorded: {recorded}"
    );
    assert!(sandbox.stat("untraced_processes") > 0, "no gap is counted after {recorded}");
}

fn check_goes_native(case: &str) {
    let sandbox = Sandbox::new();
    let command = [&sandbox.compile(SOURCE, &[]), case];
    assert_gap_counted(&sandbox, &sandbox.run(&command).success(), &sandbox.record(&[], &command));
}

/// As the command, it may be refused. As a child it must run, and its parent must stay traced.
fn check_as_command_and_child(
    sandbox: &Sandbox,
    program: &str,
    reason: &str,
    run: impl Fn(&[&str]) -> Output,
    record: impl Fn(&[&str]) -> Output,
) {
    let (native, recorded) = (run(&[program]).exits(3), record(&[program]));
    match recorded.code {
        1 => assert_refused(sandbox, recorded, &[reason]),
        _ => assert_gap_counted(sandbox, &native, &recorded),
    }

    // Reading it, as another user than the recorder's, may have left files in the way.
    let _ = fs::remove_dir_all(sandbox.store());
    let command = [&sandbox.compile(SOURCE, &[]), "parent", program];
    let native = run(&command).success();
    Expectations::take(sandbox);
    let recorded = record(&command);
    assert_gap_counted(sandbox, &native, &recorded);
    Expectations::take(sandbox).check(sandbox, &recorded);
}

fn check_where_it_runs(sandbox: &Sandbox, program: &str, reason: &str) {
    // Kernels can lack 32-bit support, and sanitizers fail with some settings of address randomization.
    if sandbox.run(&["sh", "-c", r#""$0""#, program]).code != 3 {
        return skip_unavoidable(&format!("this kernel cannot run {program}"));
    }
    let record = |command: &[&str]| sandbox.record(&[], command);
    check_as_command_and_child(sandbox, program, reason, |command| sandbox.run(command), record);
}

#[test]
fn a_child_that_asks_to_be_traced() {
    check_goes_native("trace_me");
}

#[test]
fn a_parent_that_attaches_to_its_child() {
    check_goes_native("attach_to_a_child");
}

#[test]
fn a_program_that_limits_its_address_space() {
    check_goes_native("limited_address_space");
}

#[test]
fn a_program_that_needs_all_of_an_inherited_limit() {
    let sandbox = Sandbox::new();
    let script =
        format!("ulimit -v 4000000; exec \"$@\" {} large_mapping", sandbox.compile(SOURCE, &[]));
    let run =
        |words: &[&str]| sandbox.run(&[&["sh", "-c", &script, "-"], words].concat()).success();
    let memlens = memlens_tests::memlens_binary();
    assert_gap_counted(&sandbox, &run(&[]), &run(&[memlens.to_str().unwrap(), "record", "--"]));
}

#[test]
fn gs_set_by_a_system_call() {
    check_goes_native("gs_by_system_call");
}

#[test]
fn gs_set_by_an_instruction() {
    let sandbox = Sandbox::new();
    if sandbox.run(&[&sandbox.compile(SOURCE, &[]), "has_gs_instructions"]).code != 0 {
        return skip_unavoidable("the kernel does not enable FSGSBASE");
    }
    check_goes_native("gs_by_instruction");
}

#[test]
fn a_32_bit_program() {
    let sandbox = Sandbox::new();
    check_where_it_runs(&sandbox, &sandbox.write_executable("old", i386_program()), "32-bit");
}

#[test]
fn address_sanitizer() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/identity.c", &["-fsanitize=address"]);
    check_where_it_runs(&sandbox, &program, "sanitizer");
}

#[test]
fn thread_sanitizer() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/identity.c", &["-fsanitize=thread"]);
    check_where_it_runs(&sandbox, &program, "sanitizer");
}

/// The kernel ignores the set-user-id bit under an unprivileged tracer, and says nothing.
#[test]
fn a_setuid_program_gets_its_identity() {
    const OWNER: u32 = 65533;
    if !is_root() {
        return skip_unavoidable("only root can make a program that belongs to another user");
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/identity.c", &[]);
    chown(&program, Some(OWNER), None).unwrap();
    fs::set_permissions(&program, Permissions::from_mode(0o4755)).unwrap();
    let user = Unprivileged::new(&sandbox);
    if !user.run(&[&program]).stdout.contains(&format!("effective {OWNER}")) {
        return skip_unavoidable("set-user-id has no effect in the temporary directory");
    }
    let (run, record) = (|words: &[&str]| user.run(words), |words: &[&str]| user.record(words));
    check_as_command_and_child(&sandbox, &program, "setuid", run, record);
    // The `exec` is not seen beforehand when it is made natively.
    let script = format!("{program} 'two words'");
    let recorded =
        user.run(&[&user.memlens, "record", "--delay", "1000", "--", "sh", "-c", &script]);
    assert_gap_counted(&sandbox, &user.run(&["sh", "-c", &script]), &recorded);
    let script = sandbox.write_executable("script", format!("#!{program}\n"));
    assert_gap_counted(&sandbox, &user.run(&[&script]), &user.record(&[&script]));
}
