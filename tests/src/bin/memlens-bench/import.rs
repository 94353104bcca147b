//! How fast traces are imported and captured, and in how much memory.

use crate::memory;
use crate::plan::Plan;
use crate::table::{Table, Unit};
use memlens_tests::{NEWEST_TRACY, Running, Sandbox, free_port};
use std::fs::{self, File};
use std::io::{BufWriter, Result, Write};
use std::time::Duration;

const LIMIT: Duration = Duration::from_secs(3600);
const MEGABYTE: u64 = 1_000_000;
const LIVE_ZONES: u64 = 8_000_000;

/// Writes about so many bytes, and gives the number of rows.
type Writer = fn(&mut dyn Write, u64) -> Result<u64>;

/// The thread, name, start and duration of each zone: parents with three children each.
fn zone(number: u64) -> (u64, u64, u64, u64) {
    let (parent, child) = (number / 4, number % 4);
    let noise = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56;
    let duration = if child == 0 { 3700 } else { 600 } + noise;
    (parent % 4, parent % 25 * 4 + child, 1_000_000_000 + parent * 4000 + child * 900, duration)
}

fn text(out: &mut dyn Write, bytes: u64, header: &str, row: impl Fn(u64) -> String) -> Result<u64> {
    out.write_all(header.as_bytes())?;
    let (mut written, mut rows) = (0, 0);
    while written < bytes {
        let row = row(rows);
        out.write_all(row.as_bytes())?;
        (written, rows) = (written + row.len() as u64, rows + 1);
    }
    Ok(rows)
}

fn chrome(out: &mut dyn Write, bytes: u64) -> Result<u64> {
    text(out, bytes, "[", chrome_event)
}

pub fn chrome_event(number: u64) -> String {
    let (thread, name, start, duration) = zone(number);
    let [start, duration] = [start, duration].map(|ns| format!("{}.{:03}", ns / 1000, ns % 1000));
    format!(
        "{{\"pid\":4242,\"tid\":{thread},\"ts\":{start},\"ph\":\"X\",\"cat\":\"toplevel\",\
             \"name\":\"Scheduler::RunTask{name}\",\"dur\":{duration},\"args\":{{\"frame\":{}}}}},\n",
        number / 4000
    )
}

fn csvexport(out: &mut dyn Write, bytes: u64) -> Result<u64> {
    text(
        out,
        bytes,
        "name,src_file,src_line,ns_since_start,exec_time_ns,thread,value\n",
        |number| {
            let (thread, name, start, duration) = zone(number);
            format!(
                "RunTask{name},/home/user/engine/src/scheduler.cpp,{},{start},{duration},{thread},\n",
                name + 1
            )
        },
    )
}

fn device_log(out: &mut dyn Write, bytes: u64) -> Result<u64> {
    let header = "ARCH: wormhole_b0, CHIP_FREQ[MHz]: 1000\nPCIe slot, core_x, core_y, RISC processor type, \
        timer_id, time[cycles since reset], data, run host ID, zone name, type, source line, source file, meta data\n";
    text(out, bytes, header, |number| {
        let (program, x, y, step) = (number / 256, number / 32 % 8, number / 4 % 8, number % 4);
        let name = ["FW", "KERNEL"][step as usize / 2];
        let (edge, time) =
            [("START", 0), ("END", 9000), ("START", 800), ("END", 8000)][step as usize];
        format!(
            "0,{x},{y},BRISC,22845,{},0,{program},BRISC-{name},ZONE_{edge},396,\
             /home/user/tt-metal/tt_metal/hw/firmware/src/brisc.cc,\n",
            2_170_879_416_545 + program * 10_000 + time + x
        )
    })
}

/// Samples of 400 loads, of which one in four is strided and the others all over 16 MiB.
fn memgaze(out: &mut dyn Write, bytes: u64) -> Result<u64> {
    text(out, bytes, "", |number| {
        let (ip, sample) = (0x30_0000 + zone(number).1 * 7, number / 400);
        let scattered = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
        let addr = 0x7f00_0000_0000 + if number % 4 == 0 { number * 2 } else { scattered };
        format!("{ip:#x} {addr:#x} 3 1234.{:09} {sample}\n", sample * 1000)
    })
}

/// A capture of Tracy 0.10 with one thread, in LZ4 blocks that are all literals.
fn tracy(out: &mut dyn Write, bytes: u64) -> Result<u64> {
    let parents = bytes / (4 * 26);
    let words = |words: &[u64]| Vec::from_iter(words.iter().flat_map(|word| word.to_le_bytes()));
    // An empty header, topology, crash and list of frames; one string; five empty tables.
    let mut data =
        [&b"tracy\0\x0a\0"[..], &[0; 158], &words(&[1, 1, 4]), b"step", &[0; 40]].concat();
    // No fixed locations, and 100 made at run time that differ in their lines.
    data.extend(words(&[0, 0, 100]));
    for line in 1..=100 {
        data.extend([&[0, 0, 0, 0, 0, 0, 0, 0, 3].repeat(3)[..], &words(&[line])].concat());
    }
    // No counts, locks, messages or extras, and then the thread.
    data.extend(
        [words(&[0, 0, 0, 0, 0, 0, 0, 1, 1, 0, 0]), vec![0], (parents as u32).to_le_bytes().into()]
            .concat(),
    );
    out.write_all(b"tlZ\x04")?;
    for number in 0..parents * 4 {
        let (_, name, _, duration) = zone(number);
        data.extend((!(name as i16)).to_le_bytes());
        data.extend(words(&[100, if number % 4 == 0 { 3 << 32 } else { 0 }]));
        data.extend(words(&[duration, 100][..[0, 1, 1, 2][number as usize % 4]]));
        if data.len() >= 1 << 16 {
            literals(out, data.drain(..1 << 16).as_slice())?;
        }
    }
    // No messages, samples, devices, plots or memory events.
    data.extend([0; 72]);
    data.chunks(1 << 16).try_for_each(|block| literals(out, block))?;
    Ok(parents * 4)
}

fn literals(out: &mut dyn Write, block: &[u8]) -> Result<()> {
    let mut token = vec![(block.len().min(15) as u8) << 4];
    if let Some(more) = block.len().checked_sub(15) {
        token.extend([vec![255; more / 255], vec![(more % 255) as u8]].concat());
    }
    out.write_all(&((token.len() + block.len()) as u32).to_le_bytes())?;
    out.write_all(&[&token, block].concat())
}

/// The rows, the least seconds and the most memory.
fn measure(write: Writer, bytes: u64, runs: usize) -> [f64; 3] {
    let sandbox = Sandbox::new();
    let mut out = BufWriter::new(File::create(sandbox.path("trace")).expect("a writable sandbox"));
    let rows = write(&mut out, bytes)
        .and_then(|rows| out.flush().map(|()| rows))
        .expect("room on the disk");
    let start = || {
        let _ = fs::remove_dir_all(sandbox.store());
        Running::start(&mut sandbox.memlens_command(&["import", "trace"])).limit(LIMIT)
    };
    let seconds =
        (0..runs).map(|_| start().wait().success().elapsed.as_secs_f64()).fold(f64::MAX, f64::min);
    let watched = start();
    let peak = memory::peak_until_end(&watched);
    let output = watched.wait().success();
    assert!(output.stderr.lines().count() == 1, "the trace is not clean: {output}");
    [rows as f64, seconds, peak as f64]
}

/// From the client's start until the run is saved.
fn live(runs: usize) -> Option<f64> {
    let sandbox = Sandbox::new();
    let client = sandbox.compile_tracy_client(NEWEST_TRACY)?;
    let once = |_| {
        let port = free_port();
        let capture =
            Running::start(&mut sandbox.memlens_command(&["capture", &port])).limit(LIMIT);
        let words = [&client, "many", &LIVE_ZONES.to_string()];
        Running::start(&mut sandbox.tracy_client_command(&words, &port))
            .limit(LIMIT)
            .wait()
            .success();
        let seconds = capture.wait().success().elapsed.as_secs_f64();
        assert_eq!(sandbox.number("select count(duration_ns) from zones"), LIVE_ZONES);
        seconds
    };
    (0..runs).map(once).reduce(f64::min)
}

pub fn speed(plan: &Plan) {
    let columns = [("MB/s", Unit::Plain), ("M rows/s", Unit::Plain), ("memory", Unit::Megabytes)];
    let mut table = Table::new("Importing 200 MB", columns);
    let formats: [(_, Writer); 5] = [
        ("chrome", chrome),
        ("csvexport", csvexport),
        ("tt-metal", device_log),
        ("memgaze", memgaze),
        (".tracy", tracy),
    ];
    for (name, write) in formats {
        let [rows, seconds, peak] = measure(write, 200 * MEGABYTE, plan.runs);
        table.add(name, [200.0 / seconds, rows / 1e6 / seconds, peak]);
    }
    table.print();
    table.column("MB/s").only(&["chrome", "csvexport", "tt-metal"]).target_each_at_least(150.0);
    table.column("M rows/s").only(&["memgaze"]).target_each_at_least(3.0);
    table.column("M rows/s").only(&[".tracy"]).target_each_at_least(2.0);

    if let Some(seconds) = live(plan.runs) {
        let mut table = Table::new("Capturing 8 M zones", [("M zones/s", Unit::Plain)]);
        table.add("live", [LIVE_ZONES as f64 / 1e6 / seconds]);
        table.print();
        table.column("M zones/s").target_each_at_least(2.0);
    }
}

pub fn growth(plan: &Plan) {
    let columns = [("time against 200 MB", Unit::Plain), ("memory", Unit::Megabytes)];
    let mut table = Table::new("Importing 2 GB", columns);
    let formats: [(_, Writer); 2] = [("chrome", chrome), ("csvexport", csvexport)];
    for (name, write) in formats {
        let [_, short, _] = measure(write, 200 * MEGABYTE, plan.runs);
        let [_, long, peak] = measure(write, 2000 * MEGABYTE, 1);
        table.add(name, [long / short, peak]);
    }
    table.print();
    table.column("time against 200 MB").target_each_at_most(10.0);
    table.column("memory").target_each_at_most(500.0 * MEGABYTE as f64);
}
