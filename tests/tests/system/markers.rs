//! Phases from printed markers, and what looking for them does to the program's output.

use crate::common::*;
use memlens_tests::{Running, Sandbox, eventually, have_tools, memlens_binary};

/// Prints each of its arguments as a marker, in a write of its own.
const SAY: &str = "for name; do echo \"[Profile] Event: $name\"; done\n";
const UNTIMED_PHASES: &str = "select name from phases where duration_ns is null order by name";

/// Runs a line of shell in which `record` records without the tracer.
fn shell(sandbox: &Sandbox, line: &str) -> memlens_tests::Output {
    let record =
        format!("record() {{ '{}' record --source none \"$@\"; }}", memlens_binary().display());
    sandbox.run(&["sh", "-c", &format!("{record}; {line}")]).success()
}

#[test]
fn a_marker_that_is_not_flushed_comes_in_time_and_the_output_is_unchanged() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("system/markers.c", &[]);
    let native = sandbox.run(&["sh", "-c", &format!("echo | {program} word")]).success();
    for source in SOURCES {
        let options = ["--source", source, "--markers"];
        let mut recorder =
            Running::start(&mut sandbox.record_command(&options, &[&program, "word"]));
        recorder.wait_for("PrefillStart");
        recorder.send("\n");
        let output = recorder.wait().success();
        assert!(
            output.stdout_bytes == native.stdout_bytes && output.stderr.starts_with(&native.stderr),
            "{output}"
        );
        let timed = "select name from phases where duration_ns is not null order by name";
        assert_eq!(names(&sandbox, timed), ["Decode", "Prefill"]);
        let results =
            names(&sandbox, "select name || ' ' || value as name from metrics order by name");
        assert_eq!(results, ["tbt_ms 40.0", "tokens_per_s 25.0", "ttft_ms 12.5"]);
    }
}

#[test]
fn other_markers_are_given_by_pattern_or_turned_off() {
    if !have_tools(&["python3"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let script = "import sys\nfor name in ['load', 'sort', 'load', 'done']: print(f'== {name} =='); sys.stdin.readline()";
    let options = ["--source", "none", "--marker", "^== (.+) ==$"];
    let mut recorder =
        Running::start(&mut sandbox.record_command(&options, &["python3", "-c", script]));
    for seen in ["load ==\n", "sort ==\n", "sort ==\n== load ==\n"] {
        recorder.wait_for(seen);
        recorder.send("\n");
    }
    recorder.wait().success();
    assert_eq!(
        names(&sandbox, "select name from zones where duration_ns >= 0 order by name"),
        ["load", "load", "sort"]
    );
    let unknown = sandbox.memlens(&["report", "--phase", "merge"]).exits(1);
    assert!(unknown.stderr.contains("load, sort"), "{unknown}");

    sandbox.record(&["--source", "none"], &["sh", "-c", "echo 'TTFT: 7 ms'"]).success();
    assert_eq!(sandbox.value("select value from metrics"), 7.0);
    sandbox.write("say.sh", SAY);
    sandbox.same_as_native(&["--source", "none", "--no-markers"], &["sh", "say.sh", "Prefill"]);
    assert_eq!(sandbox.number("select count(*) from marks"), 0);
}

#[test]
fn the_output_is_the_programs_own_unless_markers_are_asked_for() {
    let sandbox = Sandbox::new();
    let script = "# [Profile] Event:\nreadlink /proc/$$/fd/1 /proc/$$/fd/2; echo b >&2; echo c\n";
    sandbox.write("talk.sh", script);
    let log = sandbox.path("log");
    for source in SOURCES {
        let record =
            format!("'{}' record --source {source} -- sh talk.sh", memlens_binary().display());
        let to_file = shell(&sandbox, &format!("{record} > log 2>&1; cat log")).stdout;
        assert!(to_file.starts_with(&format!("{log}\n{log}\nb\nc\n")), "{to_file}");
        let to_pipe =
            shell(&sandbox, &format!("(readlink /proc/self/fd/1; {record}) | cat")).stdout;
        let lines: Vec<_> = to_pipe.lines().collect();
        assert!(lines[0].starts_with("pipe:") && lines[0] == lines[1], "{to_pipe}");
    }
    let asked = shell(&sandbox, "record --markers -- sh talk.sh");
    assert!(asked.stdout.starts_with("/dev/pts/") && asked.stderr.contains("no marker"), "{asked}");
}

#[test]
fn markers_that_arrive_together_have_no_times() {
    let sandbox = Sandbox::new();
    let lines = ["LoadStart", "SortStart", "End"].map(|name| format!("[Profile] Event: {name}\n"));
    sandbox.write("held", lines.concat());
    // `dd` writes once. `cat` might copy without writing.
    sandbox.write("flush.sh", "# [Profile] Event:\ndd if=held status=none\n");
    for options in ["", "--io", "--markers", "--markers --io"] {
        shell(&sandbox, &format!("record {options} -- sh flush.sh"));
        assert_eq!(names(&sandbox, UNTIMED_PHASES), ["Load", "Sort"], "{options}");
        assert_eq!(sandbox.number("select count(*) from marks where time_ns is null"), 3);
        assert_eq!(sandbox.number("select count(*) from zones"), 0);
        assert_eq!(sandbox.stat("markers_without_time"), 3);
    }
    let report = sandbox.memlens(&["report", "--by", "phase"]).success();
    assert!(report.stdout.contains("Sort"), "{report}");
}

#[test]
fn a_marker_that_other_lines_follow_has_no_time_only_behind_a_pipeline() {
    let sandbox = Sandbox::new();
    sandbox.write("say.sh", "dd if=held status=none; read line\n");
    for held in ["LoadEnd\n[Profile] Event: SortStart", "SortStart\ntext"] {
        sandbox.write("held", format!("[Profile] Event: {held}\n"));
        for (script, is_timed) in [("sh say.sh", true), ("sh say.sh | cat", false)] {
            let options = ["--source", "none", "--marker", "Event: (.*)"];
            let mut recorder =
                Running::start(&mut sandbox.record_command(&options, &["sh", "-c", script]));
            recorder.wait_for("SortStart");
            recorder.send("\n");
            recorder.wait().success();
            let timed = "select count(time_ns) from marks where name = 'SortStart'";
            assert_eq!(sandbox.number(timed) > 0, is_timed, "{script}: {held}");
        }
    }
}

#[test]
fn phases_without_times_keep_their_place() {
    if !has("eBPF") {
        return;
    }
    let sandbox = Sandbox::new();
    let held = "printf '[Profile] Event: %s\\n' LoadStart SortStart";
    sandbox.write("say.sh", format!("{held}\n{SAY}"));
    shell(&sandbox, "record -- sh say.sh SumStart End");
    assert_eq!(names(&sandbox, "select name from phases"), ["Load", "Sort", "Sum"]);
    assert_eq!(names(&sandbox, UNTIMED_PHASES), ["Load", "Sort"]);
}

#[test]
fn ebpf_dates_markers_at_their_writes_and_counts_a_copy_once() {
    if !has("eBPF") {
        return;
    }
    let sandbox = Sandbox::new();
    sandbox.write("say.sh", SAY);
    shell(&sandbox, "record -- sh say.sh LoadStart SortStart End | cat");
    assert_eq!(names(&sandbox, "select name from zones where duration_ns > 0"), ["Load", "Sort"]);
    shell(&sandbox, "record -- sh -c 'sh ./say.sh LoadStart | tee copy' | cat");
    assert_eq!(names(&sandbox, "select name from marks"), ["LoadStart"]);
}

#[test]
fn an_ordinary_user_gets_results_from_a_file_and_is_told_of_the_option() {
    let sandbox = Sandbox::new();
    sandbox.write("say.sh", format!("{SAY}echo 'TTFT: 7 ms'\n"));
    let record = |redirection: &str| {
        let line = format!("\"$0\" record --source none -- sh say.sh LoadStart End {redirection}");
        unprivileged_behind(&sandbox, &["sh", "-c", &line], &[]).success()
    };
    assert!(record("| cat").stderr.contains("--markers"));
    record("> log 2>&1");
    assert_eq!(sandbox.value("select value from metrics"), 7.0);
    assert_eq!(names(&sandbox, UNTIMED_PHASES), ["Load"]);
}

#[test]
fn a_descendant_that_outlives_the_command_can_still_print() {
    let sandbox = Sandbox::new();
    let script = "mkfifo gate; (read line < gate; echo late && touch printed) & echo '== early'";
    sandbox.record(&["--source", "none", "--marker", "== (.*)"], &["sh", "-c", script]).success();
    sandbox.write("gate", "\n");
    eventually("it has printed", || sandbox.root().join("printed").exists());
}

#[test]
fn the_output_still_arrives_when_the_recorder_is_killed() {
    let sandbox = Sandbox::new();
    // More than a pipe or a terminal holds.
    let script = "echo '== early'; read line < gate; seq 50000; echo late >&2";
    let numbers: String = (1..=50_000).map(|number| format!("{number}\n")).collect();
    sandbox.run(&["mkfifo", "gate"]).success();
    for source in SOURCES {
        let options = ["--source", source, "--marker", "== (.*)"];
        let recorder = Running::start(&mut sandbox.record_command(&options, &["sh", "-c", script]));
        recorder.wait_for("early");
        recorder.signal(libc::SIGKILL);
        eventually("the recorder has ended", || recorder.has_ended());
        sandbox.write("gate", "\n");
        eventually("all output has arrived", || {
            recorder.stdout() == format!("== early\n{numbers}")
                && recorder.stderr().ends_with("late\n")
        });
    }
}

#[test]
fn the_relay_ends_with_its_reader_and_holds_no_pipe_open() {
    let sandbox = Sandbox::new();
    assert_eq!(shell(&sandbox, "record --markers -- echo all | cat").stdout, "all\n");
    assert_eq!(shell(&sandbox, "record --markers -- yes | head -1").stdout, "y\n");
}
