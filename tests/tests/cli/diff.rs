//! `memlens diff`

use crate::common::{assert_fails, json};
use crate::plot::import_profile;
use memlens_tests::{Sandbox, mark, program};

const ORDER: &str = "cli/order.c";
/// The lines of a column fall into a few sets, so that no L1 cache can hold them.
const SIDE: u64 = 512;

/// Builds `text` as `path`, and records it under that name.
fn record(sandbox: &Sandbox, path: &str, text: &str, options: &[&str], passes: &str) {
    let program = sandbox.compile(&sandbox.write(path, text), &["-fno-tree-vectorize"]);
    let options = [&["--name", path], options].concat();
    sandbox.record(&options, &[&program, &SIDE.to_string(), passes]).success();
}

#[test]
fn a_swapped_loop_fails_in_a_moved_and_edited_file_but_a_repeat_passes() {
    let text = std::fs::read_to_string(program(ORDER)).unwrap();
    let swapped = format!("#define SWAPPED\n\n{}", text.replace("= i; //", "= i + 1; //"));
    for options in [&[][..], &["--exact"]] {
        let sandbox = Sandbox::new();
        record(&sandbox, "main/order.c", &text, options, "4");
        record(&sandbox, "again/order.c", &text, options, "4");
        record(&sandbox, "pull/re|named.c", &swapped, options, "4");
        let check =
            |words: &[&str]| sandbox.memlens(&[&["diff", "--fail-above", "5%"], words].concat());
        assert!(check(&["1", "2"]).success().stdout.contains("Passed: "));
        assert!(check(&["3", "1"]).success().stdout.contains("better"));
        check(&["1", "3", "--measure", "loads"]).success();
        let report = check(&["main/order.c", "--format", "markdown"]).exits(1).stdout;
        assert!(
            report.contains("Regression: work") && report.contains(r"re\|named.c:"),
            "{report}"
        );

        let rows = json(&sandbox, &["diff", "1", "3"]);
        let (sum, fill) = (mark(ORDER, "sum"), mark(ORDER, "fill"));
        let top = &rows[0];
        assert!(
            top["line_before"] == sum && top["line"] == sum + 2 && top["verdict"] == "worse",
            "{top}"
        );
        assert!(
            top["loads_before"] == 4 * SIDE * SIDE && top["loads_after"] == 4 * SIDE * SIDE,
            "{top}"
        );
        let filling =
            rows.iter().find(|row| row["line"] == fill + 2 && row["function"] == "main").unwrap();
        assert!(filling["edit"] == "edited" && filling["line_before"] == fill, "{filling}");
        let functions = json(&sandbox, &["diff", "1", "3", "--by", "function", "--limit", "1"]);
        assert!(
            functions.len() == 1
                && functions[0]["function"] == "sum"
                && functions[0]["edit"] == "kept"
        );
    }
}

#[test]
fn a_run_that_failed_or_lacks_the_measure_never_passes() {
    let sandbox = Sandbox::new();
    sandbox.record(&[], &["true"]).success();
    sandbox.record(&[], &["false"]).exits(1);
    import_profile(&sandbox, "phone", 20.0);
    let check =
        |words: &[&str]| sandbox.memlens(&[&["diff", "--fail-above", "50"], words].concat());
    assert!(check(&["1", "2"]).exits(1).stdout.contains("Failed: "));
    assert_fails(check(&["1", "phone"]), &["run 3 has no `work`", "wall_ns"]);
    assert_fails(
        check(&["phone", "1", "--measure", "footprint"]),
        &["run 3 has no `footprint_bytes`"],
    );
    assert_fails(check(&["1", "2", "--measure", "lods"]), &["neither run has `lods`", "loads"]);
    assert!(sandbox.memlens(&["diff", "1", "phone"]).success().stdout.contains("In all, wall_ns"));
    assert!(json(&sandbox, &["runs"])[2]["loads"].is_null());
    sandbox.memlens(&["diff", "1", "2", "--fail-above", "much"]).exits(2);
}

#[test]
fn results_are_compared_in_their_own_direction() {
    let sandbox = Sandbox::new();
    import_profile(&sandbox, "fast", 20.0);
    import_profile(&sandbox, "slow", 25.0);
    let check = |words: &[&str]| {
        sandbox.memlens(&[&["diff", "fast", "slow", "--fail-above"], words].concat())
    };
    assert!(check(&["24%"]).exits(1).stdout.contains("tbt_ms went from 20 ms to 25 ms (+25.0 %)"));
    check(&["25%"]).success();
    check(&["19%", "--measure", "tokens_per_s"]).exits(1);
    check(&["21%", "--measure", "tokens_per_s"]).success();
}

#[test]
fn a_run_that_saw_less_of_its_program_never_passes() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("cli/limits_itself.c", &[]);
    let record = |name, options: &[&str], command: &[&str]| {
        sandbox.record(&[&["--name", name], options].concat(), command).success()
    };
    let check = |a, b| sandbox.memlens(&["diff", a, b, "--fail-above", "5%"]);
    let usual = &[&program, "10000000"][..];
    record("whole", &[], usual);
    record("ample window", &["--duration", "1h"], usual);
    assert!(check("whole", "ample window").success().stdout.contains("Passed: "));
    for (options, command, loss) in [
        (&[][..], &[&program, "50000000", "limit"][..], "1 process that could not be traced"),
        (&["--function=main"], usual, "B recorded only main"),
        (&["--delay", "1us"], usual, "B began only after"),
        (&["--duration", "1"], &["sleep", "1.1"], "B stopped after"),
    ] {
        record("part", options, command);
        let report = check("whole", "part").exits(1).stdout;
        assert!(report.contains(&format!("B lost coverage: {loss}")), "{report}");
        assert!(!check("part", "part").success().stdout.contains("lost coverage"));
    }
    record("light", &["--light"], usual);
    assert!(!check("whole", "light").exits(1).stdout.contains("Passed"));
}

#[test]
fn a_gain_beside_a_gap_that_both_runs_have_does_not_pass() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("cli/limits_itself.c", &[]);
    for (name, recorded, unrecorded) in [("late", 10_000_000, 0), ("early", 0, 10_000_000)] {
        let script = format!("{program} {recorded}; {program} {unrecorded} limit");
        sandbox.record(&["--name", name], &["sh", "-c", &script]).success();
    }
    let report = sandbox.memlens(&["diff", "late", "early", "--fail-above", "5%"]).exits(1).stdout;
    assert!(report.contains("B lost coverage: both runs went partly unrecorded"), "{report}");
}

#[test]
fn a_fill_is_as_much_work_by_bytes_as_by_words() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("cli/fill.c", &[]);
    for unit in ["words", "bytes"] {
        sandbox.record(&[], &[&program, unit]).success();
    }
    sandbox.memlens(&["diff", "1", "2", "--fail-above", "50%"]).success();
    sandbox.memlens(&["diff", "1", "2", "--fail-above", "50%", "--measure", "stores"]).exits(1);
}
