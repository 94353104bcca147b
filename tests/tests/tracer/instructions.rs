//! Every addressing form gives the right counts and the right addresses.

use crate::case::{Mode::*, check_case};
use crate::expectations::Expectations;
use memlens_tests::{Sandbox, skip_unavoidable};

cases!("tracer/instructions.c" in [Default, Dense, Exact];
    operands,
    stack_and_branches,
    strings,
    absolute_and_32_bit_addresses,
    jump_into_an_instruction,
);

#[test]
fn avx2_counts_active_lanes() {
    if !is_x86_feature_detected!("avx2") {
        return skip_unavoidable("the CPU has no AVX2");
    }
    check_case("tracer/vectors.c", "avx2", 0, &[Default, Dense, Exact]);
    check_addresses("gather");
}

#[test]
fn avx512_counts_active_lanes() {
    if !is_x86_feature_detected!("avx512bw") {
        return skip_unavoidable("the CPU has no AVX-512");
    }
    check_case("tracer/vectors.c", "avx512", 0, &[Default, Dense, Exact]);
}

#[test]
fn sampled_addresses_lie_in_their_arrays() {
    check_addresses("forms");
}

/// The period is far below each loop's length, so that every loop is sure to be sampled.
fn check_addresses(case: &str) {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/addresses.c", &[]);
    let options = ["--period", "20000", "--burst", "1000"];
    let recorded = sandbox.record(&options, &[&program, case]).success();
    Expectations::take(&sandbox).check(&sandbox, &recorded);
}

cases!("tracer/addresses.c" in [Default]; brief_loop_late_in_a_run);
