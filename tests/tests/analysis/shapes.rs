//! Patterns and strides, across compilers, optimization levels and languages.

use crate::line;
use memlens_tests::{Sandbox, have_tools};

type Expected = (&'static str, &'static str, Option<i64>);

const IN_C: &[Expected] = &[
    ("forward", "strided", Some(8)),
    ("backward", "strided", Some(-4)),
    ("field", "strided", Some(72)),
    ("columns", "strided", Some(4096)),
    ("global", "constant", None),
    ("lookup", "indirect", None),
    ("hashed", "indirect", None),
    ("list_key", "indirect", None),
    ("list", "chase", None),
    ("adjacent", "chase", None),
    ("hops", "chase", None),
    ("helper_chase", "chase", None),
    ("helper_stride", "strided", Some(8)),
    ("cursor", "strided", Some(8)),
    ("tree", "chase", None),
    ("chain", "chase", None),
    ("row", "strided", Some(8)),
    ("interpreted_chase", "chase", None),
];

const IN_ALL: &[Expected] =
    &[("forward", "strided", Some(8)), ("lookup", "indirect", None), ("list", "chase", None)];

fn check(compiler: &str, source: &str, flags: &[&str], expected: &[Expected]) {
    if !have_tools(&[compiler]) {
        return;
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile_with(compiler, source, "shapes", flags);
    sandbox.record(&[], &[&program]).success();
    let wrong: Vec<_> = expected
        .iter()
        .map(|&(name, pattern, stride)| (name, pattern, stride, line(&sandbox, source, name)))
        .filter(|(_, pattern, stride, row)| {
            row["pattern"] != *pattern || row["stride"].as_i64() != *stride
        })
        .map(|(name, .., row)| format!("{name}: {} {}", row["pattern"], row["stride"]))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn c_with_every_variable_in_the_frame() {
    check("gcc", "analysis/shapes.c", &["-O0"], IN_C);
}

#[test]
fn c_optimized() {
    check("gcc", "analysis/shapes.c", &[], IN_C);
}

#[test]
fn c_unrolled() {
    check("gcc", "analysis/shapes.c", &["-O3", "-funroll-loops"], IN_C);
}

#[test]
fn c_by_clang() {
    check("clang", "analysis/shapes.c", &[], IN_C);
}

#[test]
fn cpp_containers() {
    check("g++", "analysis/shapes.cc", &[], IN_ALL);
}

#[test]
fn rust_iterators() {
    check("rustc", "analysis/shapes.rs", &[], IN_ALL);
}

#[test]
fn go_slices_and_pointers() {
    check("go", "analysis/shapes.go", &[], IN_ALL);
}
