//! Where the blame goes, and which cause is named, on programs that mislead.

use crate::{line, number};
use memlens_tests::{Sandbox, have_tools};
use serde_json::Value;

/// Records a program of `tests/programs/advice`, and gives the rows of some marked lines.
fn lines<const N: usize>(
    sandbox: &Sandbox,
    compiler: &str,
    name: &str,
    flags: &[&str],
    marks: [&str; N],
) -> [Value; N] {
    let source = format!("advice/{name}");
    sandbox.record(&[], &[&sandbox.compile_with(compiler, &source, "case", flags)]).success();
    marks.map(|mark| line(sandbox, &source, mark))
}

#[track_caller]
fn assert_no_sharing(sandbox: &Sandbox, least_ns: u64) {
    let shared =
        sandbox.sql(&format!("from findings where kind like '%sharing' and cost_ns > {least_ns}"));
    assert!(shared.is_empty(), "{shared:#?}");
}

#[test]
fn a_store_that_misses_is_blamed_and_not_what_waits_behind_it() {
    for (compiler, name, waiting) in
        [("gcc", "scattered_store.c", "load"), ("g++", "atomic_after_store.cc", "counter")]
    {
        let [store, waiting] = lines(&Sandbox::new(), compiler, name, &[], ["store", waiting]);
        assert!(number(&store, "cost_ns") > number(&waiting, "cost_ns"), "{store} {waiting}");
    }
}

#[test]
fn work_that_moves_between_threads_is_not_shared() {
    if have_tools(&["go"]) {
        let sandbox = Sandbox::new();
        lines(&sandbox, "go", "one_goroutine.go", &[], []);
        let whole = sandbox.number("select sum(cost_ns)::bigint from project_lines");
        // The collector's threads do share a little.
        assert_no_sharing(&sandbox, whole / 100);
    }
}

#[test]
fn a_local_is_shared_with_a_thread_that_points_beside_it() {
    if !crate::runs_threads_at_once() {
        return;
    }
    let [worker] = lines(&Sandbox::new(), "gcc", "shared_frame.c", &["-pthread"], ["worker"]);
    assert_eq!(worker["finding_kind"], "false_sharing", "{worker}");
}

#[test]
fn a_thread_that_spins_is_waiting_and_has_no_cost() {
    let sandbox = Sandbox::new();
    let [spin] = lines(&sandbox, "gcc", "spin_wait.c", &["-pthread"], ["spin"]);
    assert!(spin["finding_kind"] == "spin_wait" && number(&spin, "cost_ns") == 0, "{spin}");
    let report = sandbox.memlens(&["report"]).success().stdout;
    assert!(report.contains("spin_wait.c:10: Spin-wait."), "{report}");
}

#[test]
fn a_small_shared_input_is_not_blamed_for_a_stream() {
    let sandbox = Sandbox::new();
    let [dot] = lines(&sandbox, "gcc", "shared_input.c", &["-fopenmp"], ["dot"]);
    assert!(dot["finding_kind"].is_null() || dot["finding_kind"] == "bandwidth_bound", "{dot}");
}

#[test]
fn an_unrolled_loop_gets_the_advice_of_its_source() {
    for compiler in ["gcc", "clang"].into_iter().filter(|compiler| have_tools(&[compiler])) {
        let sandbox = Sandbox::new();
        let [columns] = lines(&sandbox, compiler, "unrolled_columns.c", &[], ["columns"]);
        assert_eq!(columns["finding_kind"], "large_stride", "{compiler}");
        let advice = sandbox.value("select advice from findings where kind = 'large_stride'");
        assert!(advice.as_str().unwrap().contains("32 KiB"), "{advice}");
    }
}

#[test]
fn a_binary_search_is_known_with_and_without_branches() {
    for flags in [&[][..], &["-fno-if-conversion", "-fno-if-conversion2"]] {
        let sandbox = Sandbox::new();
        let [probe] = lines(&sandbox, "gcc", "binary_search.c", flags, ["probe"]);
        assert_eq!(probe["finding_kind"], "binary_search", "{probe}");
        let plan = sandbox.memlens(&["plan"]).success().stdout;
        assert!(
            plan.contains("both possible next probes") && !plan.contains("iterations ahead"),
            "{plan}"
        );
    }
}

#[test]
fn hits_that_stall_show_beside_the_cost() {
    let sandbox = Sandbox::new();
    let [wide, locked] = lines(&sandbox, "gcc", "hits_that_stall.c", &[], ["forwarding", "locked"]);
    // Each runs 100 million times, and no processor takes less than a nanosecond.
    assert!(
        wide["finding_kind"] == "failed_forwarding" && number(&wide, "forwarding_ns") > 100_000_000,
        "{wide}"
    );
    assert!(
        locked["finding_kind"] == "locked_instructions"
            && number(&locked, "locked_ns") > 100_000_000,
        "{locked}"
    );
    sandbox.record(&[], &[&sandbox.path("case"), "repaired"]).success();
    assert_eq!(sandbox.number("select count(*) from findings"), 0);
}

#[test]
fn page_faults_lead_the_report_and_fail_a_diff() {
    let sandbox = Sandbox::new();
    if crate::machine(&sandbox)["page_bytes"] != 4096 {
        return memlens_tests::skip_unavoidable(
            "this machine backs large arrays with huge pages by itself",
        );
    }
    let [fill] = lines(&sandbox, "gcc", "fresh_buffers.c", &[], ["fill"]);

    let pages = 60 * (48 << 20) / 4096;
    assert!(
        fill["finding_kind"] == "page_faults"
            && number(&fill, "page_faults").abs_diff(pages) < pages / 10,
        "{fill}"
    );
    assert!(number(&fill, "time_ns") > number(&fill, "fault_ns"), "{fill}");
    let listing = sandbox.memlens(&["annotate", "fresh_buffers.c"]).success().stdout;
    assert!(
        ["▲ Page faults", "reuse it", "its page faults take"].iter().all(|it| listing.contains(it)),
        "{listing}"
    );
    sandbox.record(&[], &[&sandbox.path("case"), "reused"]).success();
    sandbox.memlens(&["diff", "2", "1", "--fail-above", "50%"]).exits(1);
}

#[test]
fn a_miss_that_waits_for_another_is_not_called_independent() {
    let marks = ["boxed", "pointer", "flat"];
    let [boxed, pointer, flat] = lines(&Sandbox::new(), "gcc", "boxed_values.c", &[], marks);
    assert_eq!(boxed["finding_kind"], "dependent_misses", "{boxed}");
    for first in [pointer, flat] {
        assert_ne!(first["finding_kind"], "dependent_misses", "{first}");
    }
}
