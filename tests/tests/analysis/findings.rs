//! Each finding appears on the function that is named after it, and none on its repaired twin.

use crate::machine;
use memlens_tests::{Sandbox, mark, program, skip_unavoidable};
use serde_json::Value;

const SOURCE: &str = "analysis/findings.c";

/// Returns the annotated source, with its explanations each on one line.
fn check_in(sandbox: &Sandbox, name: &str, title: &str) -> String {
    let binary = sandbox.compile(SOURCE, &["-fno-tree-vectorize"]);
    // On an overloaded machine two threads may seldom have run at once.
    for _ in 0..3 {
        sandbox.record(&[], &[&binary, name]).success();
        let shared = "select count(*) from findings where kind like '%sharing'";
        if !name.ends_with("sharing") || sandbox.number(shared) > 0 {
            break;
        }
    }
    let report = sandbox.memlens(&["report", "--by", "function", "--format", "json"]).success();
    let rows: Vec<Value> = serde_json::from_str(&report.stdout).expect("rows in JSON");
    let row =
        |name: &str| rows.iter().find(|row| row["function"] == name).expect("a row for each twin");
    assert_eq!(row(name)["finding"], title, "{}", row(name));
    let twin = row(&format!("{name}_repaired"));
    // The twins that share nothing still use atomics.
    assert!(twin["finding"].is_null() || twin["finding"] == "Locked instructions", "{twin}");
    let listing = sandbox.memlens(&["annotate", &program(SOURCE)]).success().stdout;
    listing.split_whitespace().filter(|&word| word != "│").collect::<Vec<_>>().join(" ")
}

#[track_caller]
fn check(name: &str, title: &str, evidence: &str) {
    let listing = check_in(&Sandbox::new(), name, title);
    assert!(listing.contains(evidence), "{listing}");
}

#[test]
fn pointer_chase() {
    check("pointer_chase", "Pointer chase", "visiting order");
}

#[test]
fn large_stride() {
    let sandbox = Sandbox::new();
    assert!(check_in(&sandbox, "large_stride", "Large stride").contains("31.2 KiB from the last"));
    let query = "select kind, title, advice like '%31.2 KiB from the last%' as has_evidence,
                 l.finding_kind, l.cost_ns between l.cost_low_ns and l.cost_high_ns as is_inside
                 from findings f join functions l using (function) where function = 'large_stride'";
    let expected = serde_json::json!({"kind": "large_stride", "title": "Large stride", "has_evidence": true,
        "finding_kind": "large_stride", "is_inside": true});
    assert_eq!(sandbox.sql(query), [expected]);
}

#[test]
fn set_conflicts() {
    check("set_conflicts", "Set conflicts", "64 KiB apart");
}

#[test]
fn partial_lines() {
    check("partial_lines", "Partly used lines", "Only 8 of the 64 bytes");
}

#[test]
fn bandwidth_bound() {
    check("bandwidth_bound", "Bandwidth-bound", "Move fewer bytes");
}

#[test]
fn exposed_misses() {
    check("exposed_misses", "Exposed misses", "Prefetch the address");
}

#[test]
fn scattered_misses() {
    check("scattered_misses", "Scattered misses", "overlap already");
}

#[test]
fn true_sharing() {
    if crate::runs_threads_at_once() {
        check("true_sharing", "True sharing", "the same bytes");
    }
}

#[test]
fn false_sharing_names_the_other_line() {
    let other = format!("same cache line at findings.c:{}", mark(SOURCE, "false_sharing"));
    if crate::runs_threads_at_once() {
        check("false_sharing", "False sharing", &other);
    }
}

#[test]
fn tlb_bound() {
    let sandbox = Sandbox::new();
    if machine(&sandbox)["page_bytes"] != 4096 {
        return skip_unavoidable("this machine backs large arrays with huge pages by itself");
    }
    let listing = check_in(&sandbox, "tlb_bound", "TLB-bound");
    assert!(listing.contains("4,096 pages"), "{listing}");
}

#[test]
fn huge_pages_that_the_program_asks_for_are_seen() {
    let setting = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
    if !setting.is_ok_and(|setting| setting.contains("[madvise]")) {
        return skip_unavoidable("huge pages are not granted on request, or always are");
    }
    let sandbox = Sandbox::new();
    sandbox.record(&[], &[&sandbox.compile(SOURCE, &[]), "small_pages"]).success();
    let query = "select function from functions where finding_kind = 'tlb_bound' and function like 'small%'";
    assert_eq!(sandbox.value(query), "small_pages");
    let walks = |function| {
        sandbox.number(&format!("select tlb_misses from functions where function = '{function}'"))
    };
    assert!(walks("small_pages_repaired") * 1000 < walks("small_pages"));
}
