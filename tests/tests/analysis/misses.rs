//! Modelled misses against Cachegrind's, for the same caches.

use crate::{machine, number};
use memlens_tests::{Sandbox, have_tools, skip_unavoidable};

const FUNCTIONS: [&str; 8] =
    ["forward", "field", "columns", "lookup", "hashed", "list", "hops", "descend"];

/// Cachegrind has two levels, so its last one stands for L2. `tolerances` are shares of its L1
/// misses.
fn check(options: &[&str], tolerances: &[(&str, f64)]) {
    if !have_tools(&["valgrind"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let machine = machine(&sandbox);
    let geometry =
        |level: &str| (number(&machine[level], "bytes"), number(&machine[level], "ways"));
    if ["l1", "l2"].map(geometry).iter().any(|(bytes, ways)| !(bytes / ways).is_power_of_two()) {
        return skip_unavoidable("Cachegrind cannot simulate this machine's caches");
    }
    let caches = [("D1", "l1"), ("LL", "l2")].map(|(option, level)| {
        format!("--{option}={},{},64", geometry(level).0, geometry(level).1)
    });
    let program =
        sandbox.compile("analysis/shapes.c", &["-gdwarf-4", "-fno-ipa-cp", "-fno-ipa-sra"]);
    let expected = sandbox.cachegrind_misses(&[&caches[0], &caches[1]], &[&program]);
    sandbox.record(options, &[&program]).success();
    for function in FUNCTIONS {
        let row =
            &sandbox.sql(&format!("select * from functions where function = '{function}'"))[0];
        let expected = expected[function];
        for (&(column, tolerance), misses) in tolerances.iter().zip(expected) {
            let error = number(row, column).abs_diff(misses) as f64;
            assert!(error <= tolerance * expected[0] as f64, "Cachegrind has {expected:?}: {row}");
        }
    }
}

#[test]
fn simulated_from_every_access() {
    check(&["--exact"], &[("l1_misses", 0.02), ("l2_misses", 0.05)]);
}

/// The arrays are near the size of L2, where hits depend on what ran just before, which bursts do
/// not show. The default period would give a function as few as six bursts, and others each time.
#[test]
fn estimated_from_bursts() {
    check(&["--period", "100000"], &[("l1_misses", 0.2)]);
}

/// Each of a million lines misses L2 once, and is then used six hundred times more.
#[test]
fn reuse_beyond_a_burst_is_measured_in_windows() {
    const LINES: u64 = 2048 * 512;
    let (sandbox, source) = (Sandbox::new(), "analysis/tiles.c");
    sandbox.record(&[], &[&sandbox.compile(source, &[])]).success();
    assert!(sandbox.stat("accesses_in_windows") > 0);
    let row = crate::line(&sandbox, source, "tile");
    // On a busy machine windows are few, and several may meet a tile's start.
    assert!(number(&row, "l2_misses") < 10 * LINES, "{row}");
    assert!(number(&row, "l1_misses") > 300 * LINES, "{row}");
}
