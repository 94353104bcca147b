//! Faults and transfers, against what the programs are built to do and what `getrusage` counts.

use crate::common::*;
use memlens_tests::{LspClient, Running, Sandbox, eventually, mark, program};
use serde_json::json;

const FAULTS: &str = "system/faults.c";

#[test]
fn the_faults_of_threads_and_children_land_on_their_line() {
    if !has("page faults") {
        return;
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile(FAULTS, &[]);
    for source in SOURCES {
        let output =
            sandbox.record(&["--source", source, "--io"], &[&program, "touch", "2000"]).success();
        let touched = format!(
            "select count(*) as faults, count(distinct (pid, addr)) as pages, count(distinct thread) as threads,
                 count(duration_ns) as timed, count(path) as in_files from faults where {}",
            sandbox.at(FAULTS, "touch")
        );
        let expected =
            json!({"faults": 4000, "pages": 4000, "threads": 2, "timed": 4000, "in_files": 0});
        assert_eq!(sandbox.sql(&touched), [expected], "{source}");
        let counted: u64 = output.stdout.trim().trim_start_matches("faults ").parse().unwrap();
        let own = sandbox.stat("tracer_faults");
        assert_eq!(own > 0, source == "trace");
        // The tracer's child takes faults of its own before it executes the program.
        let percent = if source == "trace" { 10 } else { 1 };
        assert_near(sandbox.number("select count(*) from faults") + own, counted, percent);
    }
}

#[test]
fn the_faults_of_code_that_is_in_no_file_count_in_the_totals() {
    if !has("page faults") {
        return;
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile(FAULTS, &[]);
    for source in SOURCES {
        let output = sandbox
            .record(&["--source", source, "--io"], &[&program, "generated", "300"])
            .success();
        let rows = sandbox.number("select count(*) from faults");
        assert!(
            rows > 300 && output.stderr.contains(&format!(" {rows} faults")),
            "{rows}: {output}"
        );
    }
}

/// The weights' line has the faults, and prefill alone reads the file.
fn check_cold_layers(sandbox: &Sandbox, weights: &str, is_exactly_timed: bool) {
    let on_line =
        format!("from faults where path = '{weights}' and {}", sandbox.at("layers.c", "weights"));
    let in_file = sandbox.number(&format!("select count(*) from faults where path = '{weights}'"));
    assert_eq!(
        sandbox.number(&format!("select count(*) {on_line} and file_offset < {}", 8 * MIB)),
        in_file
    );
    let major = sandbox.number(&format!("select count(*) {on_line} and major"));
    assert!(major > 0);
    let read = |condition: &str| {
        sandbox.number(&format!("select sum(read_bytes)::bigint from phases where {condition}"))
    };
    if is_exactly_timed {
        assert_near(read("name = 'Prefill'"), 8 * MIB, 5);
        assert_eq!(read("name = 'Decode'"), 0);
    } else {
        // A marker is seen as late as the machine is busy, so prefill may miss any part of its reads.
        assert_eq!(read("name = 'Decode'"), 0);
    }
    let words = format!("{major} major fault");
    for command in [&["report"][..], &["annotate", "layers.c"]] {
        let output = sandbox.memlens(command).success();
        assert!(
            output.stdout.contains(&words) && output.stdout.contains("reading weights.bin"),
            "{output}"
        );
    }
}

#[test]
fn a_cold_model_is_read_by_prefill_on_the_line_of_the_weights() {
    let sandbox = Sandbox::new();
    let Some(weights) = file_on_disk(&sandbox, "weights.bin", 8 * MIB) else { return };
    if !has("page faults") || !has("eBPF") || !has_probe_header() {
        return;
    }
    let layers = sandbox.compile("layers.c", &[]);
    for source in SOURCES {
        sandbox
            .record(&["--source", source, "--io", "--cold", &weights], &[&layers, &weights, "3"])
            .success();
        check_cold_layers(&sandbox, &weights, true);
        let spans = names(
            &sandbox,
            "select name || ' ' || (args ->> 'source') as name from zones order by start_ns",
        );
        assert_eq!(
            spans,
            ["Load marker", "Prefill usdt", "Decode usdt", "Decode usdt", "Decode usdt"]
        );
        let readahead = format!(
            "select sum(bytes)::bigint from io where kind = 'readahead' and path = '{weights}'"
        );
        assert_eq!(sandbox.number(&readahead), 8 * MIB);

        let phases = json(&sandbox, &["report", "--by", "phase"]);
        let line = format!("layers.c:{}", mark("layers.c", "weights"));
        assert!(phases[1]["costliest_line"].as_str().unwrap().ends_with(&line), "{phases:?}");
        assert_eq!(phases[2]["spans"], 3);
        let major_in = |phase: &str| -> u64 {
            let lines = json(&sandbox, &["report", "--phase", phase]);
            lines.iter().filter_map(|row| row["major_faults"].as_u64()).sum()
        };
        assert_eq!(
            (json!(major_in("prefill")), major_in("Decode")),
            (phases[1]["major_faults"].clone(), 0)
        );
        let (mut editor, path) = (LspClient::start(&sandbox), program("layers.c"));
        editor.open(&path);
        let hover = editor.hover(&path, mark("layers.c", "weights")).unwrap().replace('\\', "");
        assert!(hover.contains("major fault") && hover.contains("reading weights.bin"), "{hover}");
        if source == "trace" {
            assert_near(phases[2]["footprint_bytes"].as_u64().unwrap(), 8 * MIB, 50);
        }
    }
}

#[test]
fn an_ordinary_user_gets_faults_and_is_told_what_is_missing() {
    let sandbox = Sandbox::new();
    let Some(weights) = file_on_disk(&sandbox, "weights.bin", 8 * MIB) else { return };
    let layers = sandbox.compile("layers.c", &[]);
    let options = ["record", "--source", "none", "--io", "--markers", "--cold", &weights];
    let output =
        unprivileged(&sandbox, &[&options[..], &["--", &layers, &weights]].concat()).success();
    assert!(
        output.stderr.contains("block requests are missing, because eBPF needs root"),
        "{output}"
    );
    if output.stderr.contains("perf_event_open fails") {
        return memlens_tests::skip_unavoidable("perf_event is denied to ordinary users");
    }
    check_cold_layers(&sandbox, &weights, false);
    assert_eq!(
        names(&sandbox, "select name from phases where syscalls is null"),
        ["Load", "Prefill", "Decode"]
    );
}

#[test]
fn reads_writes_and_requests_name_their_files() {
    let sandbox = Sandbox::new();
    let Some(input) = file_on_disk(&sandbox, "deep/er/in put.bin", MIB) else { return };
    if !has("eBPF") {
        return;
    }
    let (program, output) = (sandbox.compile(FAULTS, &[]), sandbox.path("out.bin"));
    let script = format!("{program} copy '{input}' out.bin; true");
    sandbox
        .record(&["--source", "none", "--io", "--cold", &input], &["sh", "-c", &script])
        .success();
    let moved = |condition: &str| {
        let sums =
            "count(*) as calls, sum(bytes)::bigint as bytes, sum(file_offset)::bigint as offsets";
        sandbox
            .sql(&format!("select {sums} from io where {condition} and duration_ns > 0"))
            .remove(0)
    };
    let reads = json!({"calls": 17, "bytes": 17 << 16, "offsets": 121 << 16});
    assert_eq!(moved(&format!("kind = 'read' and path = '{input}'")), reads);
    let writes = json!({"calls": 1, "bytes": 1 << 16, "offsets": 8192});
    assert_eq!(moved(&format!("kind = 'write' and path = '{output}'")), writes);
    // The file system reads and writes some blocks of its own.
    assert!(moved("kind = 'block' and not is_write")["bytes"].as_u64() >= Some(MIB));
    let calls = "select name from syscalls where name = 'fsync' or name = 'openat' and errno = 2 order by time_ns desc limit 2";
    assert_eq!(names(&sandbox, calls), ["openat", "fsync"]);
}

#[test]
fn calls_that_fill_many_blocks_of_the_log_keep_their_order() {
    if !has("eBPF") {
        return;
    }
    let sandbox = Sandbox::new();
    // Each call makes two events. So few fit in the kernel's buffer even if nobody drains it.
    let command = ["dd", "if=/dev/zero", "of=out.bin", "bs=1", "count=60000", "status=none"];
    sandbox.record(&["--source", "none", "--io"], &command).success();
    let writes = "select file_offset, row_number() over (order by time_ns) - 1 as place
                  from io where kind = 'write' and path like '%/out.bin'";
    let in_order = format!("select count(*) from ({writes}) where file_offset = place");
    assert_eq!(sandbox.number(&in_order), 60_000);
}

#[test]
fn a_running_process_is_watched_and_left_running() {
    if !has("page faults") {
        return;
    }
    let sandbox = Sandbox::new();
    let (program, data) =
        (sandbox.compile(FAULTS, &[]), sandbox.write("data.bin", vec![1; 8 << 20]));
    let mut service = Running::start(&mut sandbox.native_command(&[&program, "serve", &data]));
    service.wait_for("ready");
    let arguments = ["record", "--source", "none", "--io", "--pid", &service.pid().to_string()];
    let recorder = Running::start(&mut sandbox.memlens_command(&arguments));
    eventually("the recorder watches", || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", recorder.pid())).unwrap();
        threads.flatten().any(|thread| {
            std::fs::read(thread.path().join("comm")).is_ok_and(|name| name == b"monitor\n")
        })
    });
    service.send("go\n");
    service.wait_for("ready\nready");
    recorder.signal(libc::SIGINT);
    recorder.wait().success();
    service.send("go\n");
    service.wait_for("ready\nready\nready");
    let pages = format!(
        "select count(distinct file_offset) from faults where path = '{data}' and {}",
        sandbox.at(FAULTS, "serve")
    );
    assert_eq!(sandbox.number(&pages), 64);
}
