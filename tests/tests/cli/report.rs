//! `memlens report`

use crate::common::{SHARES, UNIT, assert_fails, json, record_shares};
use memlens_tests::{Sandbox, mark, run};
use serde_json::Value;

fn loads_of(rows: &[Value], column: &str, value: impl Into<Value>) -> u64 {
    let value = value.into();
    let is_ours = |row: &&Value| row["file"].as_str().is_none_or(|file| file.ends_with(SHARES));
    let rows = rows.iter().filter(is_ours).filter(|row| row[column] == value);
    rows.map(|row| row["loads"].as_u64().unwrap()).sum()
}

#[track_caller]
fn assert_near(estimate: u64, truth: u64) {
    assert!(estimate.abs_diff(truth) < truth / 4, "{estimate} is not about {truth}");
}

#[test]
fn every_format_holds_the_counted_lines() {
    let sandbox = record_shares();
    let (shared, late) = (mark(SHARES, "shared"), mark(SHARES, "late"));
    let rows = json(&sandbox, &["report"]);
    assert_eq!((loads_of(&rows, "line", shared), loads_of(&rows, "line", late)), (4 * UNIT, UNIT));
    assert_eq!(rows.len() as u64, sandbox.number("select count(*) from project_lines"));
    assert!(rows.is_sorted_by_key(|row| std::cmp::Reverse(row["cost_ns"].as_u64().unwrap_or(0))));
    assert_eq!(json(&sandbox, &["report", "--limit", "2"]), rows[..2]);
    assert_near(
        loads_of(&json(&sandbox, &["report", "--by", "function"]), "function", "shared"),
        4 * UNIT,
    );

    let text = |format| sandbox.memlens(&["report", "-n0", "--format", format]).success().stdout;
    let csv = text("csv");
    assert!(csv.starts_with("file,line,function,module,loads,stores,pattern,"), "{csv}");
    assert_eq!(csv.lines().count(), rows.len() + 1);
    for page in [text("table"), text("markdown")] {
        let row = page.lines().find(|line| line.contains(&format!("shares.c:{shared} ")));
        assert!(row.is_some_and(|row| row.contains("81.9 M")), "{page}");
        assert!(page.contains("are counted") && page.contains("modelled"), "{page}");
    }

    let written = sandbox.memlens(&["report", "--format", "csv", "--output", "out.csv"]).success();
    assert_eq!(written.stdout, "");
    assert_fails(
        sandbox.memlens(&["report", "--run", "9", "--output", "out.csv"]),
        &["memlens runs"],
    );
    assert_eq!(std::fs::read_to_string(sandbox.path("out.csv")).unwrap(), csv);
    assert_fails(sandbox.memlens(&["report", "--output", "no/such/dir"]), &["no/such/dir"]);

    for width in [40, 60, 80, 120] {
        let table = run(sandbox.memlens_command(&["report"]).env("COLUMNS", width.to_string()));
        let mut rows = table.stdout.lines().skip_while(|line| !line.starts_with('─'));
        assert!(rows.clone().count() > 2, "{table}");
        assert!(rows.all(|line| line.chars().count() <= width || !line.contains("  ")), "{table}");
    }
}

#[test]
fn filters_scale_lines_by_their_share_of_samples() {
    let sandbox = record_shares();
    let (shared, late) = (mark(SHARES, "shared"), mark(SHARES, "late"));
    let large = json(&sandbox, &["report", "--thread", "large"]);
    assert_near(loads_of(&large, "line", shared), 3 * UNIT);
    assert_eq!(loads_of(&large, "line", late), 0);
    assert!(large.iter().all(|row| row["basis"] == "sampled"));

    let threads = json(&sandbox, &["report", "--by", "thread"]);
    assert_eq!(threads.len(), 3);
    assert_near(loads_of(&threads, "name", "small"), UNIT);
    assert_near(loads_of(&threads, "name", "large"), 3 * UNIT);
    let pid = threads[0]["pid"].to_string();
    let processes = json(&sandbox, &["report", "--by", "process", "--pid", &pid]);
    assert_eq!(processes.len(), 1);
    assert_near(loads_of(&processes, "process", "shares"), 5 * UNIT);

    let at = sandbox.at(SHARES, "late");
    let pause = sandbox.number(&format!(
        "select min(a.time_ns) from accesses a join sites using (site) where {at}"
    ));
    let pause = format!("{}ns", pause - 500_000_000);
    let after = json(&sandbox, &["report", "--from", &pause]);
    assert_eq!((loads_of(&after, "line", shared), loads_of(&after, "line", late)), (0, UNIT));
    let before = json(&sandbox, &["report", "--to", &pause]);
    assert_eq!((loads_of(&before, "line", shared), loads_of(&before, "line", late)), (4 * UNIT, 0));

    let nothing = sandbox.memlens(&["report", "--from", "1h"]).success();
    assert!(nothing.stdout.contains("No sampled access lies inside the filter"), "{nothing}");
    assert_fails(sandbox.memlens(&["report", "--thread", "nobody"]), &["--by thread"]);
    sandbox.memlens(&["report", "--from", "2", "--to", "1"]).exits(2);
}

#[test]
fn code_without_lines_shows_by_symbol_with_a_hint() {
    let sandbox = Sandbox::new();
    sandbox.record(&[], &[&sandbox.compile(SHARES, &["-g0"])]).success();
    let report = sandbox.memlens(&["report", "--limit", "0"]).success();
    assert!(
        report.stdout.lines().any(|row| row.contains(" shares ") && row.ends_with("shared")),
        "{report}"
    );
    assert!(report.stdout.contains("No source lines in shares"), "{report}");
    assert_fails(sandbox.memlens(&["annotate", "shares.c"]), &["-g"]);
}
