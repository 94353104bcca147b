//! The code that runs is always the code that is in memory.

use crate::case::Mode::*;
use memlens_tests::Sandbox;
use serde_json::json;

cases!("tracer/generated.c" in [Default, Exact]; overwritten_in_place, protection_flips);

cases!("tracer/generated.c" in [Default, Light]; patched_under_a_running_thread);

cases!("tracer/generated.c" in [Default];
    address_reused,
    jump_target_overwritten,
    overwrites_its_next_instruction,
    data_beside_code,
    overwritten_by_the_kernel,
    overwritten_through_another_mapping,
    overwritten_after_a_fork,
    own_text_patched,
    read_only_pointer_rewritten,
);

#[test]
fn names_come_from_the_perf_map() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/generated.c", &[]);
    let recorded = sandbox.record(&[], &[&program, "perf_map"]).success();
    std::fs::remove_file(recorded.stdout.trim()).unwrap();
    let query =
        "select function, loads from functions where function like '%generated%' order by 1";
    // A hundred calls each, of 2 and of 4 loads and a return.
    let expected = [
        json!({"function": "first_generated", "loads": 300}),
        json!({"function": "second generated (with spaces)", "loads": 500}),
    ];
    assert_eq!(sandbox.sql(query), expected);
}
