//! Cachegrind as an independent count of each line's loads.

use memlens_tests::{Sandbox, have_tools, program};
use std::collections::BTreeMap;

/// The lines of `file` that read memory, with their `Dr`.
fn reads_by_line(profile: &str, file: &str) -> BTreeMap<u64, u64> {
    let events = profile.lines().find_map(|line| line.strip_prefix("events:")).unwrap();
    let column = events.split_whitespace().position(|event| event == "Dr").unwrap();
    let mut reads = BTreeMap::new();
    let mut in_file = false;
    for line in profile.lines() {
        if let Some(("fl" | "fi" | "fe", name)) = line.split_once('=') {
            in_file = name == file;
        } else if in_file && line.starts_with(|first: char| first.is_ascii_digit()) {
            let numbers: Vec<u64> = line.split_whitespace().map(|n| n.parse().unwrap()).collect();
            *reads.entry(numbers[0]).or_default() += numbers[1 + column];
        }
    }
    // Cachegrind gives code of line 0 to a neighbour or to no line, by version.
    reads.retain(|&line, &mut count| line != 0 && count != 0);
    reads
}

fn check(compiler: &str, source: &str, flags: &[&str]) {
    if !have_tools(&["valgrind", compiler]) {
        return;
    }
    let sandbox = Sandbox::new();
    let binary = sandbox.compile_with(compiler, source, "program", flags);
    let cachegrind = [
        "valgrind",
        "--tool=cachegrind",
        "--cache-sim=yes",
        "--cachegrind-out-file=profile",
        // Its optimizer would drop loads whose results go unused.
        "--vex-iropt-level=0",
        &binary,
    ];
    sandbox.run(&cachegrind).success();
    let file = program(source);
    let expected = reads_by_line(&std::fs::read_to_string(sandbox.path("profile")).unwrap(), &file);
    assert!(expected.len() >= 5, "Cachegrind found reads on only {expected:?}");

    sandbox.same_as_native(&[], &[&binary]).success();
    let rows =
        sandbox.sql(&format!("select line, loads from lines where file = '{file}' and loads > 0"));
    let counted: BTreeMap<_, _> = rows
        .iter()
        .filter_map(|row| Some((row["line"].as_u64()?, row["loads"].as_u64()?)))
        .collect();
    assert_eq!(counted, expected, "loads by line: memlens on the left, Cachegrind on the right");
}

#[test]
fn optimized_c() {
    check("gcc", "tracer/algorithms.c", &[]);
}

#[test]
fn unoptimized_c() {
    check("gcc", "tracer/algorithms.c", &["-O0"]);
}

#[test]
fn optimized_cpp() {
    check("g++", "tracer/containers.cpp", &["-std=c++17"]);
}
