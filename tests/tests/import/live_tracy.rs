//! `capture` and `record --tracy`, against the real client and on loopback only.

use crate::common::table;
use memlens_tests::{NEWEST_TRACY, OLDEST_TRACY, Running, Sandbox, eventually, free_port, mark};
use serde_json::json;
use std::io::{Read, Write};
use std::net::TcpListener;

fn start_capture(sandbox: &Sandbox, port: &str) -> Running {
    Running::start(&mut sandbox.memlens_command(&["capture", &format!(":{port}")]))
}

fn captures_every_kind_of_event(release: &str) {
    let (sandbox, port) = (Sandbox::new(), free_port());
    let Some(client) = sandbox.compile_tracy_client(release) else { return };
    let capture = start_capture(&sandbox, &port);
    eventually("the capture waits", || capture.stderr().contains("waiting"));
    Running::start(&mut sandbox.tracy_client_command(&[&client], &port)).wait().success();
    capture.wait().success();

    let zones =
        "select kind, name, count(*), count(distinct track), count(duration_ns), max(parent),
        max(args ->> 'text') from zones group by all order by 1, 2";
    let expected = json!([
        ["allocation", "arena", 1, 1, 0, null, null],
        ["allocation", "memory", 2, 1, 1, null, null],
        ["device", "kernel", 1, 1, 1, null, null],
        ["frame", "pass", 1, 1, 1, null, null],
        ["zone", "everything", 1, 1, 1, null, null],
        ["zone", "layer", 200, 2, 200, "everything", null],
        ["zone", "made at run time", 1, 1, 1, "everything", null],
        ["zone", "tile<f32, 64>", 600, 2, 600, "layer", "m=64, \"n\""]
    ]);
    assert_eq!(table(&sandbox, zones), expected, "{release}");
    // Everything happened inside the outermost zone, by each of the running times.
    let rest = "with whole as (from zones where name = 'everything'),
        times as (select start_ns as t from zones where kind <> 'device' union all select time_ns from marks
            union all select time_ns from counters where name <> 'CPU usage' and unit is distinct from 'W')
        select (select count(*) from times, whole where t not between start_ns and start_ns + duration_ns) as outside,
            (select list(kind || ' ' || length(name) order by time_ns) from marks where name ^@ 'x' or length(name) = 5) as marks,
            (select list(value order by name, time_ns) from counters where name in ('depth', 'memory')) as readings,
            (select track || ' ' || duration_ns from zones where kind = 'device') as kernel,
            (select max(line) from zones where name = 'layer' and file like '%client.cpp' and track ^@ 'worker (') as line,
            (select duration_ns > 15e6 from zones where name ^@ 'made') as slept";
    let expected = json!([[
        0,
        ["message 5", "message 300", "frame 5"],
        [3.0, 4.5, 100.0, 150.0, 50.0],
        "queue (0) 800",
        mark("tracy/client.cpp", "layer"),
        true
    ]]);
    assert_eq!(table(&sandbox, rest), expected, "{release}");
}

#[test]
fn the_oldest_client_is_captured() {
    captures_every_kind_of_event(OLDEST_TRACY);
}

#[test]
fn the_newest_client_is_captured() {
    captures_every_kind_of_event(NEWEST_TRACY);
}

#[test]
#[ignore = "it builds five more releases of the client"]
fn every_protocol_between_is_captured() {
    ["0.23.0", "0.24.3", "0.26.1", "0.28.0", "0.30.0"]
        .into_iter()
        .for_each(captures_every_kind_of_event);
}

#[test]
fn an_interrupt_saves_the_run_and_leaves_the_client_running() {
    let (sandbox, port) = (Sandbox::new(), free_port());
    let Some(client) = sandbox.compile_tracy_client(OLDEST_TRACY) else { return };
    let client = Running::start(&mut sandbox.tracy_client_command(&[&client, "wait"], &port));
    let capture = start_capture(&sandbox, &port);
    eventually("the capture begins", || capture.stderr().contains("capturing client"));
    capture.signal(libc::SIGINT);
    capture.wait().success();
    assert_eq!(sandbox.value("select source from runs"), "tracy");
    assert_eq!(
        sandbox.number("select count(*) from zones where name = 'waiting' and duration_ns > 0"),
        0
    );
    client.wait().success();
}

/// Accepts one protocol, says `reply`, and hangs up.
fn stand_in(protocol: u32, reply: &[u8]) -> (Sandbox, memlens_tests::Output) {
    let (sandbox, listener) = (Sandbox::new(), TcpListener::bind("127.0.0.1:0").unwrap());
    let address = listener.local_addr().unwrap().to_string();
    let capture = Running::start(&mut sandbox.memlens_command(&["capture", &address]));
    for mut socket in listener.incoming().flatten() {
        let mut greeting = [0; 12];
        socket.read_exact(&mut greeting).unwrap();
        let is_accepted = greeting[8..] == protocol.to_le_bytes();
        socket.write_all(&[if is_accepted { 1 } else { 2 }]).unwrap();
        if is_accepted {
            socket.write_all(reply).unwrap();
            socket.shutdown(std::net::Shutdown::Write).unwrap();
            let _ = socket.read_to_end(&mut Vec::new());
            break;
        }
    }
    (sandbox, capture.wait())
}

#[test]
fn an_unknown_protocol_is_named() {
    let (_sandbox, output) = stand_in(90, &[]);
    assert!(output.exits(1).stderr.contains("protocol 90"));
}

#[test]
fn a_dropped_connection_keeps_what_arrived() {
    let mut reply = 1f64.to_le_bytes().to_vec();
    reply.resize(1178, 0);
    // Protocol 64: a zone begins at 5 at the place 0x99, and ends 7 later.
    let events =
        [&[15][..], &5u64.to_le_bytes(), &0x99u64.to_le_bytes(), &[17], &7u64.to_le_bytes()]
            .concat();
    // One LZ4 sequence of 15 + 11 literals, then half a frame.
    reply.extend([&[28, 0, 0, 0, 0xf0, 11][..], &events, &[9, 0, 0, 0, 1]].concat());
    let (sandbox, output) = stand_in(64, &reply);
    assert!(output.success().stderr.contains("dropped"));
    assert_eq!(
        table(&sandbox, "select name, start_ns, duration_ns from zones"),
        json!([["0x99", 5, 7]])
    );
    assert_eq!([sandbox.stat("dropped_connections"), sandbox.stat("unanswered_names")], [1, 1]);
}

#[test]
fn recorded_zones_get_their_own_loads_and_footprints() {
    let sandbox = Sandbox::new();
    let Some(client) = sandbox.compile_tracy_client(NEWEST_TRACY) else { return };
    let mut record =
        sandbox.record_command(&["--tracy", "--period", "100000"], &[&client, "memory"]);
    memlens_tests::run(record.env("TRACY_PORT", free_port())).success();
    let report = sandbox.memlens(&["report", "--by", "zone", "--format", "json"]).success();
    let rows: Vec<serde_json::Value> = serde_json::from_str(&report.stdout).unwrap();
    for (name, loads, bytes) in
        [("small", 32 << 20, 64 << 10), ("large", 64 << 20, 16 << 20), ("both", 96 << 20, 16 << 20)]
    {
        let row = rows.iter().find(|row| row["name"] == name).unwrap();
        let ratio =
            |column: &str, expected: u32| row[column].as_f64().unwrap() / f64::from(expected);
        assert!((0.85..1.15).contains(&ratio("loads", loads)), "{row}");
        assert!((0.5..2.0).contains(&ratio("footprint_bytes", bytes)), "{row}");
        assert!(row["cost_ns"].as_u64() <= row["total_ns"].as_u64(), "{row}");
    }
}

#[test]
fn a_program_without_a_client_is_still_recorded() {
    let sandbox = Sandbox::new();
    let mut record = sandbox.record_command(&["--tracy"], &["sh", "-c", "exit 3"]);
    let output = memlens_tests::run(record.env("TRACY_PORT", free_port())).exits(3);
    assert!(output.stderr.contains("no Tracy client"), "{output}");
}

#[test]
fn a_client_that_starts_after_the_recorder_was_killed_still_ends() {
    let sandbox = Sandbox::new();
    let Some(client) = sandbox.compile_tracy_client(NEWEST_TRACY) else { return };
    sandbox.run(&["mkfifo", "gate"]).success();
    let script = format!("echo ready; read line < gate; {client} && {client} && echo ended");
    let mut record = sandbox.record_command(&["--tracy"], &["sh", "-c", &script]);
    let recorder = Running::start(record.env("TRACY_PORT", free_port()));
    recorder.wait_for("ready");
    recorder.signal(libc::SIGKILL);
    eventually("the recorder has ended", || recorder.has_ended());
    sandbox.write("gate", "\n");
    eventually("both clients have ended", || recorder.stdout().contains("ended"));
}
