//! The stack, return addresses and code are the program's own, as run-time systems assume.

use crate::case::{Mode::*, check};
use memlens_tests::{Sandbox, skip_unavoidable};

cases!("tracer/runtime.c" in [Default]; backtrace, read_own_code);

cases!("tracer/runtime.c" in [Dense]; swapcontext, no_stack, rewritten_return_addresses);

cases!("tracer/runtime.c" in [Dense, Light]; red_zone);

#[test]
fn vdso() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/runtime.c", &[]);
    check(&sandbox, &[&program, "vdso"], 0, &[Dense]);
    sandbox.record(&[], &[&program, "vdso"]).success();
    // Each of the calls at least returns.
    let loads = sandbox.number("select sum(loads)::bigint from sites where module = '[vdso]'");
    assert!(loads >= 5000, "{loads} loads in the vDSO");
}

#[test]
fn a_library_loaded_where_another_was() {
    let sandbox = Sandbox::new();
    sandbox.compile_with("gcc", "tracer/plugin.c", "first.so", &["-shared", "-fPIC"]);
    sandbox.compile_with("gcc", "tracer/plugin.c", "second.so", &["-shared", "-fPIC", "-DSECOND"]);
    let program = sandbox.compile("tracer/runtime.c", &["-ldl"]);
    check(&sandbox, &[&program, "reload"], 0, &[Default, Exact]);
}

#[test]
fn restartable_sequences() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/rseq.c", &[]);
    if sandbox.run(&[&program, "available"]).code != 0 {
        return skip_unavoidable("the kernel or the C library does not register rseq");
    }
    check(&sandbox, &[&program, "signal_aborts"], 0, &[Default]);
    check(&sandbox, &[&program, "per_cpu_counter"], 0, &[Default, Light]);
}
