//! The size budget, and `rm --older-than`.

use crate::{import_trace, rows};
use memlens_tests::{Sandbox, run};

fn ids(sandbox: &Sandbox) -> Vec<u64> {
    rows(sandbox, &["runs"]).iter().map(|run| run["id"].as_u64().unwrap()).collect()
}

#[test]
fn the_oldest_unnamed_runs_make_room_and_no_others() {
    let sandbox = Sandbox::new();
    import_trace(&sandbox, &["--name", "kept"]);
    import_trace(&sandbox, &[]);
    import_trace(&sandbox, &[]);
    let one = rows(&sandbox, &["runs"])[0]["file_bytes"].as_u64().unwrap();
    sandbox.memlens(&["runs", "--budget", &(one * 7 / 2).to_string()]).success();
    assert!(import_trace(&sandbox, &[]).stderr.contains("removed run 2"));
    assert_eq!(ids(&sandbox), [1, 3, 4]);

    sandbox.memlens(&["runs", "--budget", "1kB"]).success();
    let with_budget = |budget, words: &[&str]| {
        run(sandbox.memlens_command(words).env("MEMLENS_STORE_BUDGET", budget)).success().stderr
    };
    assert!(with_budget("much", &["import", "trace.json"]).contains("no run removed"));
    with_budget("none", &["rm", "--over-budget"]);
    let dry = sandbox.memlens(&["rm", "--over-budget", "--dry-run"]).success().stderr;
    assert_eq!(dry, "memlens: would remove run 3\nmemlens: would remove run 4\n");
    assert_eq!(ids(&sandbox), [1, 3, 4, 5]);
    let recorded = sandbox.record(&[], &["sh", "-c", "exit 3"]).exits(3);
    assert!(recorded.stderr.contains("Named runs and the newest are kept"), "{recorded}");
    assert_eq!(ids(&sandbox), [1, 6]);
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
