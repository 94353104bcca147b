//! The store survives kills, full disks, damage and company.

mod shortage;
mod trust;

use memlens_tests::{
    LspClient, Output, Running, Sandbox, eventually, mark, memlens_binary, program, run,
    skip_unavoidable,
};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

const WAITS: [&str; 3] = ["sh", "-c", "echo ready; read line"];
const READERS: [&[&str]; 3] = [&["report"], &["annotate", "x.c"], &["sql", "from lines"]];

fn run_ids(sandbox: &Sandbox) -> Vec<u64> {
    let runs = sandbox.memlens(&["runs", "--format", "json"]).success().stdout;
    let runs: Vec<serde_json::Value> = serde_json::from_str(&runs).unwrap();
    runs.iter().map(|run| run["id"].as_u64().unwrap()).collect()
}

fn partials(sandbox: &Sandbox) -> Vec<PathBuf> {
    let paths =
        fs::read_dir(sandbox.store().join("runs")).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.is_dir()).collect()
}

fn start_waiting(sandbox: &Sandbox) -> Running {
    let recorder = Running::start(&mut sandbox.record_command(&[], &WAITS));
    recorder.wait_for("ready");
    recorder
}

#[track_caller]
fn assert_one_message(output: Output, phrases: &[&str]) {
    let output = output.exits(1);
    assert_eq!(output.stderr.lines().count(), 1, "{output}");
    assert!(phrases.iter().all(|phrase| output.stderr.contains(phrase)), "{output}");
}

#[test]
fn the_store_is_private_at_the_git_root_and_ignored() {
    let sandbox = Sandbox::new();
    // A store further up would win over the git root.
    if sandbox.root().ancestors().any(|directory| directory.join(".memlens").exists()) {
        return skip_unavoidable("there is a store above the temporary directory");
    }
    sandbox.run(&["git", "init", "--quiet"]).success();
    fs::create_dir(sandbox.path("deep")).unwrap();
    let mut record = sandbox.record_command(&[], &["true"]);
    run(record.current_dir(sandbox.path("deep")).env_remove("MEMLENS_STORE")).success();
    assert_eq!(run_ids(&sandbox), [1]);
    assert_eq!(sandbox.store().metadata().unwrap().permissions().mode() & 0o777, 0o700);
    assert_eq!(sandbox.run(&["git", "status", "--porcelain"]).success().stdout, "");

    let elsewhere = sandbox.record(&["--store", "else/where"], &["true"]).success();
    assert!(elsewhere.stderr.contains("report --store"), "{elsewhere}");
    assert!(sandbox.root().join("else/where/runs/1.duckdb").exists());
    assert_eq!(run_ids(&sandbox), [1]);
}

#[test]
fn the_program_inherits_nothing_of_the_store() {
    let sandbox = Sandbox::new();
    let script = "ls /proc/self/fd; grep SigBlk /proc/self/status";
    sandbox.same_as_native(&[], &["sh", "-c", script]).success();

    // DuckDB opens its file beside the fork, so the listing above may be right by luck.
    let recorder = start_waiting(&sandbox);
    let process = PathBuf::from(format!("/proc/{}", recorder.pid()));
    let open_files = || -> Vec<_> {
        let descriptors = fs::read_dir(process.join("fd")).unwrap().flatten();
        let files =
            descriptors.filter_map(|fd| Some((fd.file_name(), fd.path().read_link().ok()?)));
        files.filter(|(_, path)| path.starts_with(sandbox.store())).collect()
    };
    eventually("the run file is open", || {
        open_files().iter().any(|(_, path)| path.ends_with("run.duckdb"))
    });
    for (descriptor, path) in open_files() {
        let Ok(info) = fs::read_to_string(process.join("fdinfo").join(descriptor)) else {
            continue;
        };
        let flags = info.lines().find_map(|line| line.strip_prefix("flags:")).unwrap();
        assert!(i32::from_str_radix(flags.trim(), 8).unwrap() & libc::O_CLOEXEC != 0, "{path:?}");
    }
}

#[test]
fn a_killed_recorder_leaves_no_run_and_its_files_are_swept() {
    let sandbox = Sandbox::new();
    let (killed, mut alive) = (start_waiting(&sandbox), start_waiting(&sandbox));
    killed.signal(libc::SIGKILL);
    killed.wait().exits(137);
    assert!(run_ids(&sandbox).is_empty());
    assert_eq!(partials(&sandbox).len(), 2);

    sandbox.record(&[], &["true"]).success();
    assert_eq!(partials(&sandbox).len(), 1);
    alive.send("\n");
    alive.wait().success();
    assert_eq!((run_ids(&sandbox), partials(&sandbox)), (vec![1, 2], vec![]));
}

#[test]
fn a_kill_at_any_moment_leaves_whole_runs_only() {
    const STEPS: u32 = 30;
    let sandbox = Sandbox::new();
    let lifetime = sandbox.record(&[], &["true"]).success().elapsed + Duration::from_millis(10);
    let first = fs::read(sandbox.store().join("runs/1.duckdb")).unwrap();
    for step in 0..=STEPS {
        let recorder = Running::start(&mut sandbox.record_command(&[], &["true"]));
        std::thread::sleep(lifetime * step / STEPS);
        recorder.signal(libc::SIGKILL);
        recorder.wait();
        sandbox.memlens(&["report"]).success();
    }
    sandbox.record(&[], &["true"]).success();
    for run in run_ids(&sandbox).iter().map(u64::to_string) {
        let query = "select sum(loads) > 0 and sum(loads) = (select sum(loads) from lines) as whole from sites";
        let whole = sandbox.memlens(&["sql", "--run", &run, "--format", "csv", query]).success();
        assert_eq!(whole.stdout, "whole\ntrue\n");
    }
    assert!(fs::read(sandbox.store().join("runs/1.duckdb")).unwrap() == first);
    assert!(partials(&sandbox).is_empty());
}

#[test]
fn a_full_disk_damages_nothing_and_rm_makes_room() {
    let sandbox = Sandbox::new();
    fs::create_dir(sandbox.path("small")).unwrap();
    let mount = "mount -t tmpfs -o size=24m small small";
    if !sandbox
        .native_command(&["unshare", "-rm", "sh", "-c", mount])
        .output()
        .is_ok_and(|probe| probe.status.success())
    {
        return skip_unavoidable("a user namespace cannot mount a tmpfs here");
    }
    // With these amounts left, the disk fills up at the catalog, at the file's header and in its rows.
    let script = format!(
        r#"set -e; {mount}; export MEMLENS_STORE=small/store
        "$0" record -- true 2> /dev/null; "$0" record -- true 2> /dev/null
        before=$("$0" report --format csv 2> /dev/null)
        for free in 300K 40K 0; do
            cat /dev/zero >> small/filler 2> /dev/null || truncate -s -$free small/filler
            "$0" record -- true 2>&1 || echo "status $?"
            test "$("$0" report --format csv 2> /dev/null)" = "$before"
            ls -A small/store/runs | tr '\n' ' '; "$0" sql --format csv 'select count(*) from runs' | tail -n 1
        done
        "$0" rm 2; rm small/filler; "$0" record -- true; "$0" runs --format csv | cut -d, -f1"#
    );
    let binary = memlens_binary();
    let output =
        sandbox.run(&["unshare", "-rm", "sh", "-c", &script, binary.to_str().unwrap()]).success();
    let lines: Vec<_> = output.stdout.lines().collect();
    for attempt in lines[..9].chunks(3) {
        assert!(attempt[0].contains("is full") && attempt[0].contains("memlens rm"), "{output}");
        assert_eq!(attempt[1..], ["status 1", ".lock 1.duckdb 2.duckdb 2"], "{output}");
    }
    assert_eq!(lines[9..], ["id", "1", "3"], "{output}");
}

#[test]
fn two_recordings_a_query_and_the_server_share_a_store() {
    let sandbox = Sandbox::new();
    let (source, line) = (program("cli/shares.c"), mark("cli/shares.c", "shared"));
    sandbox.record(&[], &[&sandbox.compile("cli/shares.c", &[])]).success();
    let mut editor = LspClient::start(&sandbox);
    editor.open(&source);
    let recorders = [start_waiting(&sandbox), start_waiting(&sandbox)];
    let mut query = Running::start(&mut sandbox.memlens_command(&["sql", "--format", "csv"]));
    eventually("the query has its run open", || partials(&sandbox).len() == 3);
    assert!(editor.hover(&source, line).unwrap().contains("81.9 M loads"));
    assert_eq!(run_ids(&sandbox), [1]);

    let recorders = recorders.map(|mut recorder| {
        recorder.send("\n");
        recorder
    });
    while !recorders.iter().all(Running::has_ended) {
        assert!(editor.hover(&source, line).is_some());
        sandbox.memlens(&["report"]).success();
    }
    for recorder in recorders {
        recorder.wait().success();
    }
    query.send("select distinct run from lines");
    assert_eq!(query.wait().success().stdout, "run\n1\n");
    assert_eq!(run_ids(&sandbox), [1, 2, 3]);
}

#[test]
fn an_empty_store_says_how_to_record_and_is_not_created() {
    let sandbox = Sandbox::new();
    for command in READERS.into_iter().chain([&["rm", "1"][..]]) {
        assert_one_message(sandbox.memlens(command), &["no runs", "memlens record"]);
    }
    assert!(sandbox.memlens(&["runs"]).success().stderr.contains("memlens record"));
    assert!(!sandbox.store().exists());
}

#[test]
fn a_store_that_cannot_be_created_stops_before_the_program_runs() {
    let sandbox = Sandbox::new();
    sandbox.write(".memlens", "a file");
    assert_one_message(sandbox.record(&[], &["touch", "ran"]), &[".memlens", "--store"]);
    assert!(!sandbox.root().join("ran").exists());
}

#[test]
fn damage_is_repaired_or_named() {
    let sandbox = Sandbox::new();
    sandbox.record(&[], &["true"]).success();
    let report = sandbox.memlens(&["report"]).success().stdout;
    sandbox.record(&[], &["true"]).success();
    let second = fs::read(sandbox.store().join("runs/2.duckdb")).unwrap();
    let advice = ["run 2 is damaged", "memlens rm 2"];
    for damaged in [&second[..second.len() / 2], &second[..100], b""] {
        sandbox.write(".memlens/runs/2.duckdb", damaged);
        assert_one_message(sandbox.memlens(&["sql", "from lines"]), &advice);
        assert_one_message(sandbox.memlens(&["report"]), &advice);
    }
    sandbox.write(".memlens/catalog.sqlite", "not a catalog ".repeat(500));
    for command in READERS.into_iter().chain([&["runs"][..]]) {
        assert_one_message(sandbox.memlens(command), &advice);
    }
    sandbox.memlens(&["rm", "2"]).success();
    assert_eq!(sandbox.memlens(&["report"]).success().stdout, report);
}

#[test]
fn a_newer_store_asks_for_an_upgrade() {
    /// Where SQLite's file format keeps `user_version`, as four big-endian bytes.
    const VERSION_AT: usize = 60;
    let sandbox = Sandbox::new();
    sandbox.record(&[], &["true"]).success();
    let mut catalog = fs::read(sandbox.store().join("catalog.sqlite")).unwrap();
    catalog[VERSION_AT + 3] = 99;
    sandbox.write(".memlens/catalog.sqlite", catalog);
    for command in READERS.into_iter().chain([&["runs"][..], &["rm", "1"], &["record", "true"]]) {
        assert_one_message(sandbox.memlens(command), &["format 99", "Upgrade memlens"]);
    }
}
