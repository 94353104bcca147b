//! Binaries, debug files and sources that change during a run are taken as they were.

use crate::common::*;
use memlens_tests::{Sandbox, have_tools, mark, memlens_binary, program};

const SOURCE: &str = "system/replaced.c";

/// Builds `first` and `second`. Without build ids, nothing but their contents tells them apart.
fn two_builds(flags: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    for (name, define) in [("first", "-DFIRST"), ("second", "-DSECOND")] {
        let flags = [flags, &[define, "-Wl,--build-id=none"]].concat();
        sandbox.compile_with("gcc", SOURCE, name, &flags);
    }
    sandbox
}

/// `runs` says how often each build has run. Each of its stores is a fault too.
#[track_caller]
fn assert_lines(sandbox: &Sandbox, source: &str, runs: [u64; 2]) {
    for (name, expected) in [("first", 100 * runs[0]), ("second", 300 * runs[1])] {
        let faults = format!("select count(*) from faults where {}", sandbox.at(SOURCE, name));
        assert_eq!(sandbox.number(&faults), expected, "faults of {name} with {source}");
        if source == "trace" {
            assert_eq!(sandbox.counts(SOURCE, name).1, expected, "stores of {name}");
        }
    }
    assert_eq!(sandbox.stat("debug_info_problems"), 0);
}

#[test]
fn a_program_that_is_stripped_or_overwritten_keeps_its_lines() {
    if !has("page faults") {
        return;
    }
    let sandbox = two_builds(&[]);
    for source in SOURCES {
        for (script, runs) in [
            ("./app; strip app", [1, 0]),
            ("./app; cp second app; ./app", [1, 1]),
            ("./app; rm app; cp second app; ./app", [1, 1]),
        ] {
            sandbox.run(&["cp", "first", "app"]).success();
            // Natively the worst case is a recorder that looks only when all is over.
            let unwatched = format!("kill -STOP $PPID; {script}; kill -CONT $PPID");
            let script = if source == "none" { &unwatched } else { script };
            sandbox.record(&["--source", source, "--io"], &["sh", "-c", script]).success();
            assert_lines(&sandbox, source, runs);
        }
    }
}

#[test]
fn a_program_that_nobody_foresaw_never_gets_the_lines_of_the_next() {
    if !has("page faults") {
        return;
    }
    let sandbox = two_builds(&[]);
    // The file system gives the new file the old one's inode, and `-p` gives it the old one's time.
    sandbox.run(&["touch", "-r", "first", "second"]).success();
    let script =
        "cp -p first new; ./new; rm new; cp -p second new; ./new; cp -p first new; ./new; rm new";
    sandbox.record(&["--io"], &["sh", "-c", script]).success();
    assert_lines(&sandbox, "trace", [2, 1]);

    // Natively the program does not wait for the recorder, which may come too late.
    sandbox.record(&["--source", "none", "--io"], &["sh", "-c", script]).success();
    let faults = |name| format!("select count(*) from faults where {}", sandbox.at(SOURCE, name));
    let found = [sandbox.number(&faults("first")), sandbox.number(&faults("second"))];
    let is_partial = [0, 100, 200].contains(&found[0]) && [0, 300].contains(&found[1]);
    let is_counted = sandbox.stat("modules_changed_before_read") > 0;
    assert!(found == [200, 300] || is_partial && is_counted, "{found:?}");
    // Faults in code that has no lines still count.
    let rows = json(&sandbox, &["report", "--by", "function", "--limit", "10000"]);
    assert!(rows.iter().filter_map(|row| row["minor_faults"].as_u64()).sum::<u64>() >= 500);
}

#[test]
fn each_load_of_a_reloaded_library_has_its_own_lines() {
    if !has("page faults") {
        return;
    }
    let sandbox = two_builds(&["-shared", "-fPIC"]);
    let reload = sandbox.compile("system/reload.c", &["-ldl"]);
    for (source, later, runs) in
        [("none", &["second"][..], [1, 1]), ("trace", &["second", "first", "second"], [2, 2])]
    {
        sandbox.run(&["cp", "first", "plugin.so"]).success();
        let command = [&[&reload, "./plugin.so"], later].concat();
        sandbox.record(&["--source", source, "--io"], &command).success();
        assert_lines(&sandbox, source, runs);
    }
    assert_eq!(sandbox.number("select count(*) from modules where module like '%plugin.so'"), 2);
}

#[test]
fn debug_files_may_be_emptied_once_the_program_has_run() {
    if !has("page faults") {
        return;
    }
    let separate = "objcopy --only-keep-debug first first.debug && strip first \
                    && objcopy --add-gnu-debuglink=first.debug first";
    for source in SOURCES {
        for (flag, prepare, files) in
            [("-g", separate, "*.debug"), ("-gsplit-dwarf", "true", "*.dwo")]
        {
            let sandbox = two_builds(&[flag]);
            sandbox.run(&["sh", "-c", prepare]).success();
            let script = format!("./first; truncate --no-create -s 0 {files}");
            sandbox.record(&["--source", source, "--io"], &["sh", "-c", &script]).success();
            assert_lines(&sandbox, source, [1, 0]);
            assert_eq!(sandbox.stat("instructions_with_incomplete_debug_info"), 0);
        }
    }
}

#[test]
fn an_edit_during_the_run_is_never_stored() {
    let sandbox = Sandbox::new();
    let text = std::fs::read_to_string(program(SOURCE)).unwrap();
    let stored = |options: &[&str], script: &str| {
        sandbox.compile(&sandbox.write("own.c", &text), &[]);
        sandbox.record(options, &["sh", "-c", script]).success();
        sandbox.run(&["rm", "own.c"]).success();
        let lines = json(&sandbox, &["annotate", "own.c"]);
        let row = lines.iter().find(|row| row["line"] == mark(SOURCE, "first")).unwrap();
        (row["text"].as_str().map(str::to_owned), sandbox.stat("sources_changed_during_run"))
    };
    let (edit, original) = ("sed -i s/@first/edited/ own.c", "    *byte = 1; // @first");
    let after = format!("./own; {edit}");
    assert_eq!(stored(&[], &after), (Some(original.into()), 0));
    if has("page faults") {
        assert_eq!(stored(&["--source", "none", "--io"], &after), (Some(original.into()), 0));
    }
    assert_eq!(stored(&[], &format!("{edit}; ./own")), (None, 1));
    // The copy stands for a build, which makes the edit the text of what runs.
    let rebuilt = format!("{edit}; cp own new; ./new");
    assert_eq!(stored(&[], &rebuilt), (Some("    *byte = 1; // edited".into()), 0));
    assert_eq!(stored(&[], &format!("./own; {rebuilt}")), (Some(original.into()), 0));
    assert_eq!(sandbox.stat("sources_rebuilt_during_run"), 1);
}

#[test]
fn hundreds_of_binaries_need_few_descriptors() {
    if !has("page faults") || !have_tools(&["prlimit"]) {
        return;
    }
    let sandbox = two_builds(&[]);
    sandbox.run(&["sh", "-c", "for n in $(seq 200); do cp first copy$n; done"]).success();
    // The monitor takes some for each processor.
    let limit =
        format!("--nofile={}", 100 + 8 * std::thread::available_parallelism().unwrap().get());
    let binary = memlens_binary();
    let record = [binary.to_str().unwrap(), "record", "--io", "--source"];
    for source in SOURCES {
        let script = [source, "--", "sh", "-c", "for each in copy*; do ./$each; done"];
        sandbox.run(&[&["prlimit", &limit], &record[..], &script].concat()).success();
        assert_lines(&sandbox, source, [200, 0]);
    }
}
