//! Languages whose run-time systems unwind, switch stacks, take signals and compile as they go.

use crate::case::Mode::{Default, Dense};
use memlens_tests::{Output, Sandbox, have_tools, program};
use std::fs;

cases!("tracer/exceptions.cpp" in [Default, Dense]; caught);

cases!("tracer/exceptions.cpp" in [Default]; uncaught => 128 + libc::SIGABRT);

#[test]
fn rust_panics_and_backtraces() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/panics.rs", &[]);
    let recorded = sandbox.same_as_native(&[], &[&program]).exits(101);
    assert!(recorded.stdout.contains("panics::main"), "{recorded}");
    assert_eq!(sandbox.counts("tracer/panics.rs", "unwound"), (40 * 3, 0));
    assert_eq!(sandbox.counts("tracer/panics.rs", "returned"), (10 * 3, 0));
}

#[test]
fn go_runs_right_and_has_lines() {
    if !have_tools(&["go"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/goroutines.go", &[]);
    sandbox.same_as_native(&["--light"], &[&program]).success();
    sandbox.same_as_native(&[], &[&program]).success();
    assert_eq!(sandbox.counts("tracer/goroutines.go", "summing"), (8 * 50 * 100_000, 0));
    let line = sandbox.at("tracer/goroutines.go", "summing");
    assert_eq!(sandbox.value(&format!("select function from lines where {line}")), "main.sum");
}

#[test]
fn node_runs_right_and_has_names() {
    if have_tools(&["node"]) {
        check_compiled_as_it_runs(
            &Sandbox::new(),
            &["node", "--perf-basic-prof"],
            &program("tracer/hot.js"),
        );
    }
}

#[test]
fn java_runs_right_and_has_names() {
    if have_tools(&["java", "javac"]) {
        let sandbox = Sandbox::new();
        sandbox.run(&["javac", "-d", ".", &program("tracer/Hot.java")]).success();
        let java = [
            "java",
            "-XX:+UnlockDiagnosticVMOptions",
            "-XX:+DumpPerfMapAtExit",
            // Compiling in the foreground makes sure that compiled code runs, however slow the machine.
            "-Xbatch",
            "-XX:CompileCommand=dontinline,Hot::hotLoop",
        ];
        check_compiled_as_it_runs(&sandbox, &java, "Hot");
    }
}

/// The program leaves its id in the file `pid`, and spends millions of loads in `hotLoop`.
fn check_compiled_as_it_runs(sandbox: &Sandbox, machine: &[&str], program: &str) {
    let remove_map = |output: Output| {
        let output = output.success();
        let pid = fs::read_to_string(sandbox.path("pid")).unwrap();
        fs::remove_file(format!("/tmp/perf-{pid}.map")).unwrap();
        output.stdout
    };
    let command = [machine, &[program]].concat();
    assert_eq!(remove_map(sandbox.run(&command)), remove_map(sandbox.record(&[], &command)));
    let loads =
        sandbox.number("select sum(loads)::bigint from functions where function like '%hotLoop%'");
    assert!(loads > 1_000_000, "{loads} loads in hotLoop");
    assert_eq!(sandbox.stat("untraced_processes"), 0);
}
