//! Few descriptors, threads or bytes, and more runs than can be open at once.

use crate::partials;
use memlens_tests::host::Unprivileged;
use memlens_tests::{Output, Running, Sandbox, eventually, memlens_binary};
use std::fs;

/// Each has one zone of 10 µs.
fn store_of(runs: u32) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("t.json", r#"[{"ph": "X", "pid": 1, "tid": 1, "ts": 0, "dur": 10, "name": "a"}]"#);
    sandbox.memlens(&["import", "t.json"]).success();
    let path = |run| sandbox.store().join(format!("runs/{run}.duckdb"));
    (2..=runs).for_each(|run| _ = fs::copy(path(1), path(run)).unwrap());
    sandbox
}

const SUM: &str = "select count(distinct run) as runs, sum(duration_ns) as ns from zones";

#[test]
fn all_runs_are_queried_with_fewer_descriptors_and_while_one_is_removed() {
    let sandbox = store_of(50);
    let script = "ulimit -n 45; exec \"$0\" sql --all --format csv";
    let mut query = Running::start(&mut sandbox.native_command(&[
        "sh",
        "-c",
        script,
        memlens_binary().to_str().unwrap(),
    ]));
    eventually("the query has chosen its runs", || {
        partials(&sandbox).iter().any(|session| session.join("50.duckdb").exists())
    });
    sandbox.memlens(&["rm", "7", "50"]).success();
    // The rows are there whatever became of the transaction in which they were first read.
    query.send(&format!("begin; create table t as from zones; rollback; {SUM}"));
    assert_eq!(query.wait().success().stdout, "runs,ns\n50,500000\n");
    assert!(partials(&sandbox).is_empty());
    let after = sandbox.memlens(&["sql", "--all", "--format", "csv", SUM]).success();
    assert_eq!(after.stdout, "runs,ns\n48,480000\n");

    // A list cannot spill, and this one takes 400 MB.
    let limit = "select current_setting('memory_limit') = '286.1 MiB' as is_low";
    let script = format!(
        "{limit}; select len(list(repeat('x', 4000) || i)) as n from range(100000) r(i); {limit}"
    );
    let raised = sandbox.memlens(&["sql", "--all", "--format", "csv", &script]).success();
    assert_eq!(raised.stdout, "is_low\ntrue\n\nn\n100000\n\nis_low\nfalse\n");
}

/// It gives the whole answer, or says what ran out. Returns whether it answered.
#[track_caller]
fn is_answered(output: &Output, lack: &str) -> bool {
    if output.stdout == "runs,ns\n3,30000\n" {
        return true;
    }
    let words = output.stderr.to_lowercase();
    assert!(
        output.code == 1
            && words.contains(lack)
            && !words.contains("damaged")
            && !words.contains("panic"),
        "{output}"
    );
    false
}

#[test]
fn a_shortage_is_named_and_no_run_is_called_damaged() {
    let sandbox = store_of(3);
    let limited = |limit: String| {
        // Without its catalog, a store has to open every run twice.
        let script = format!(
            "rm -f .memlens/catalog.sqlite*; ulimit {limit}; exec \"$0\" sql --all --format csv '{SUM}'"
        );
        sandbox.run(&["sh", "-c", &script, memlens_binary().to_str().unwrap()])
    };
    let answers = |option: &str, limits: &[u32], lack| -> Vec<_> {
        limits
            .iter()
            .map(|limit| is_answered(&limited(format!("{option} {limit}")), lack))
            .collect()
    };
    let descriptors = answers("-n", &[5, 6, 7, 8, 9, 10, 32], "out of file descriptors");
    assert!(!descriptors[0] && descriptors[6], "{descriptors:?}");
    let kilobytes = [120, 160, 180, 200, 240, 300, 16_000].map(|megabytes| megabytes << 10);
    let memory = answers("-v", &kilobytes, "out of ");
    assert!(!memory[0] && memory[6], "{memory:?}");
}

#[test]
fn without_spare_descriptors_no_program_is_started() {
    let sandbox = Sandbox::new();
    let record = |limit: u32| {
        let script = format!("ulimit -n {limit}; exec \"$0\" record -- echo started");
        sandbox.run(&["sh", "-c", &script, memlens_binary().to_str().unwrap()])
    };
    for limit in [11, 12, 13] {
        let refused = record(limit).exits(1);
        assert!(refused.stdout.is_empty() && refused.stderr.contains("ulimit -n"), "{refused}");
    }
    assert_eq!(record(64).success().stdout, "started\n");
}

#[test]
fn without_threads_a_command_answers_or_says_so() {
    let sandbox = store_of(3);
    let user = Unprivileged::new(&sandbox);
    let owner = user.run(&["id", "-u"]).success().stdout;
    sandbox.run(&["chown", "-R", owner.trim(), ".memlens"]).success();
    let alone =
        |words: &[&str]| user.run(&[&["prlimit", "--nproc=1", &user.memlens], words].concat());
    is_answered(&alone(&["sql", "--all", "--format", "csv", SUM]), "out of threads");
    for words in [&["lsp"][..], &["import", "t.json"]] {
        assert!(!is_answered(&alone(words), "out of threads"));
    }
}

#[test]
fn an_export_that_cannot_be_listed_is_named() {
    let sandbox = store_of(1);
    let user = Unprivileged::new(&sandbox);
    sandbox.memlens(&["export", "-o", "fleet/open/"]).success();
    sandbox.run(&["sh", "-c", "chmod -R a+rX fleet; mkdir -m 0 fleet/closed"]).success();
    let listed = user.run(&[&user.memlens, "runs", "--store", "fleet"]);
    fs::remove_dir(sandbox.path("fleet/closed")).unwrap();
    assert!(
        listed.code == 0 && listed.stderr.contains("fleet/closed: Permission denied"),
        "{listed}"
    );
}
