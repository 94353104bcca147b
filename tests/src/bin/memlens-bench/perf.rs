//! Imports of perf's recordings and text, beside `perf script`.

use crate::memory;
use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use memlens_tests::{PerfFile, Running, Sandbox, have_tools, words};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Duration;

const LIMIT: Duration = Duration::from_secs(3600);
const SAMPLE_BYTES: u64 = 64;
const SAMPLES_IN_A_ROUND: u64 = 8192;
const CODE: u64 = 0x5555_0000_0000;

/// Loads from a thousand instructions, all over a gigabyte.
fn write_recording(sandbox: &Sandbox, name: &str, bytes: u64) {
    let mut file = PerfFile::new(4, 0x1cd, 1000, PerfFile::ADDR | PerfFile::WEIGHT_AND_SOURCE);
    file.map(2, CODE, 1 << 20, "/opt/benchmark/bin/application");
    let rounds = bytes / SAMPLE_BYTES / SAMPLES_IN_A_ROUND;
    let size = file.records.len() as u64 + rounds * (SAMPLES_IN_A_ROUND * SAMPLE_BYTES + 8);
    let mut out = BufWriter::new(File::create(sandbox.path(name)).expect("a file"));
    out.write_all(&file.header(size)).expect("room on the disk");
    let (mut state, mut time) = (1u64, 1_000_000_000);
    for _ in 0..rounds {
        for _ in 0..SAMPLES_IN_A_ROUND {
            state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            time += 50_000 + (state >> 50);
            let (latency, source) = [(9, 0x6810_0142), (25, 0x6810_0442), (290, 0x6810_1042)]
                [(state >> 20) as usize % 3];
            let addr = 0x7f00_0000_0000 + (state >> 37) * 8;
            file.sample(
                CODE + (state >> 24) % 1000 * 7,
                time,
                Some(addr),
                &words(&[latency + (state >> 61), source]),
            );
        }
        file.record(68, &[]);
        out.write_all(&std::mem::take(&mut file.records)).expect("room on the disk");
    }
    out.flush().expect("room on the disk");
}

fn start_import(sandbox: &Sandbox, file: &str) -> Running {
    let _ = std::fs::remove_dir_all(sandbox.store());
    Running::start(&mut sandbox.memlens_command(&["import", file])).limit(LIMIT)
}

fn least(plan: &Plan, start: impl Fn() -> Running) -> f64 {
    (0..plan.runs)
        .map(|_| start().wait().success().elapsed.as_secs_f64())
        .fold(f64::INFINITY, f64::min)
}

pub fn run(plan: &Plan) {
    if !have_tools(&["perf"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let shell = |script: &str| {
        Running::start(&mut sandbox.native_command(&["sh", "-c", script])).limit(LIMIT)
    };
    write_recording(&sandbox, "small.data", 200_000_000);
    let short = least(plan, || start_import(&sandbox, "small.data"));
    let printing = least(plan, || shell("perf script -i small.data >/dev/null"));
    let mut table = Table::new(
        "A perf.data of 200 MB",
        [("import", Seconds), ("perf script", Seconds), ("speed-up", Ratio)],
    );
    table.add("3.1 M samples", [short, printing, printing / short]);
    table.print();
    table.column("speed-up").target_each_at_least(1.0);

    let mut table =
        Table::new("Its text", [("size", Megabytes), ("import", Seconds), ("a second", Megabytes)]);
    for (name, command) in
        [("perf script", "perf script"), ("perf mem report -D", "perf mem report -D")]
    {
        shell(&format!("{command} -i small.data >text")).wait().success();
        let bytes = std::fs::metadata(sandbox.path("text")).expect("perf wrote it").len() as f64;
        let seconds = least(plan, || start_import(&sandbox, "text"));
        table.add(name, [bytes, seconds, bytes / seconds]);
    }
    table.print();
    table.column("a second").target_each_at_least(150e6);

    write_recording(&sandbox, "text", 2_000_000_000);
    let long = least(plan, || start_import(&sandbox, "text"));
    let running = start_import(&sandbox, "text");
    let peak = memory::peak_until_end(&running) as f64;
    running.wait().success();
    let mut table = Table::new(
        "A perf.data of 2 GB",
        [("import", Seconds), ("time growth", Ratio), ("peak memory", Megabytes)],
    );
    table.add("31 M samples", [long, long / short, peak]);
    table.print();
    table.column("time growth").target_each_at_most(10.0);
    table.column("peak memory").target_each_at_most(500e6);
}
