//! However a program is linked, it is traced from its first instruction, with its libraries.

use crate::case::{Mode, check};
use memlens_tests::{Sandbox, have_tools};

fn check_built_with(compiler: &str, flags: &[&str]) {
    if have_tools(&[compiler]) {
        let sandbox = Sandbox::new();
        let program = sandbox.compile_with(compiler, "tracer/linkage.c", "linkage", flags);
        check(&sandbox, &[&program, "everything"], 0, &[Mode::Default]);
    }
}

#[test]
fn position_independent() {
    check_built_with("gcc", &["-fPIE", "-pie"]);
}

#[test]
fn at_a_fixed_address() {
    check_built_with("gcc", &["-fno-PIE", "-no-pie"]);
}

#[test]
fn statically() {
    check_built_with("gcc", &["-static"]);
}

#[test]
fn statically_and_position_independent() {
    check_built_with("gcc", &["-fPIE", "-static-pie"]);
}

#[test]
fn hardened() {
    check_built_with(
        "gcc",
        &["-fcf-protection", "-fstack-protector-all", "-fno-plt", "-Wl,-z,now"],
    );
}

#[test]
fn with_musl() {
    check_built_with("musl-gcc", &[]);
}

#[test]
fn statically_with_musl() {
    check_built_with("musl-gcc", &["-static"]);
}

#[test]
fn started_through_the_loader() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/linkage.c", &[]);
    let command = ["/lib64/ld-linux-x86-64.so.2", &program, "everything"];
    check(&sandbox, &command, 0, &[Mode::Default]);
}

#[test]
fn the_loader_and_the_libraries_are_counted() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/linkage.c", &[]);
    sandbox.same_as_native(&[], &[&program, "everything"]).success();
    let loads = |condition: &str| {
        sandbox.number(&format!("select sum(loads)::bigint from functions where {condition}"))
    };
    assert!(loads("module like '%ld-linux%'") > 1000);
    assert!(loads("module like '%libc.so%' and function like '%strtod%'") > 0);
}
