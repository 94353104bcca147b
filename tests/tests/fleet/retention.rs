//! The size budget, and `rm --older-than`.

use crate::{import_trace, rows};
use memlens_tests::{Sandbox, run};

const BUSY: &str = "i=0; while [ $i -lt 2000 ]; do i=$((i + 1)); done; exit 3";

fn ids(sandbox: &Sandbox) -> Vec<u64> {
    rows(sandbox, &["runs"]).iter().map(|run| run["id"].as_u64().unwrap()).collect()
}

fn record(sandbox: &Sandbox, options: &[&str]) -> String {
    sandbox.record(options, &["true"]).success().stderr
}

fn sizes(sandbox: &Sandbox) -> Vec<u64> {
    rows(sandbox, &["runs"]).iter().map(|run| run["file_bytes"].as_u64().unwrap()).collect()
}

fn set_budget(sandbox: &Sandbox, bytes: u64) {
    sandbox.memlens(&["runs", "--budget", &bytes.to_string()]).success();
}

#[test]
fn the_oldest_unnamed_recordings_make_room_and_no_others() {
    let sandbox = Sandbox::new();
    record(&sandbox, &["--store", "other"]);
    sandbox.memlens(&["import", "other/runs/1.duckdb"]).success();
    import_trace(&sandbox, &[]);
    for options in [&["--name", "kept"][..], &[], &[]] {
        record(&sandbox, options);
    }
    let sizes = sizes(&sandbox);
    set_budget(&sandbox, sizes.iter().sum::<u64>() + sizes[4] / 2);
    assert!(record(&sandbox, &[]).contains("removed run 4"));
    assert_eq!(ids(&sandbox), [1, 2, 3, 5, 6]);

    set_budget(&sandbox, sizes[..4].iter().sum::<u64>() + sizes[4] / 2);
    let with_budget = |budget, words: &[&str]| {
        run(sandbox.memlens_command(words).env("MEMLENS_STORE_BUDGET", budget)).success().stderr
    };
    assert!(with_budget("much", &["record", "true"]).contains("no run removed"));
    with_budget("none", &["rm", "--over-budget"]);
    let dry = sandbox.memlens(&["rm", "--over-budget", "--dry-run"]).success().stderr;
    assert_eq!(dry, "memlens: would remove run 5\nmemlens: would remove run 6\n");
    assert_eq!(ids(&sandbox), [1, 2, 3, 5, 6, 7]);
}

#[test]
fn a_run_above_the_budget_takes_no_other_with_it() {
    let sandbox = Sandbox::new();
    record(&sandbox, &[]);
    record(&sandbox, &[]);
    let budget = sizes(&sandbox)[0] * 7 / 2;
    set_budget(&sandbox, budget);
    let large =
        sandbox.record(&["--period", "8192", "--burst", "8192"], &["sh", "-c", BUSY]).exits(3);
    assert!(sizes(&sandbox)[2] > budget && large.stderr.contains("are kept"), "{large}");
    assert_eq!(ids(&sandbox), [1, 2, 3]);
    // Once it is no longer the newest, its own removal is enough.
    record(&sandbox, &[]);
    assert_eq!(ids(&sandbox), [1, 2, 4]);
}

#[test]
fn age_removes_named_runs_only_when_asked() {
    let sandbox = Sandbox::new();
    sandbox.memlens(&["rm", "--older-than", "1d"]).success();
    import_trace(&sandbox, &["--name", "kept"]);
    import_trace(&sandbox, &[]);
    import_trace(&sandbox, &[]);
    let files = [".memlens/runs/1.duckdb", ".memlens/runs/2.duckdb"];
    sandbox.run(&[&["touch", "-d", "10 days ago"], &files[..]].concat()).success();
    for (words, code, left) in [
        ("--older-than 7", 2, &[1, 2, 3][..]),
        ("--older-than -7d", 2, &[1, 2, 3]),
        ("--older-than 7d 3", 2, &[1, 2, 3]),
        ("--older-than 2w", 0, &[1, 2, 3]),
        ("--older-than 7d --dry-run", 0, &[1, 2, 3]),
        ("--older-than 7d", 0, &[1, 3]),
        ("--older-than 7d --include-named", 0, &[3]),
    ] {
        sandbox
            .memlens(&["rm"].into_iter().chain(words.split(' ')).collect::<Vec<_>>())
            .exits(code);
        assert_eq!(ids(&sandbox), left, "{words}");
    }
}
