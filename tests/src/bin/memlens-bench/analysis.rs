//! How long the analysis takes, and how it grows with the number of accesses.

use crate::memory;
use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use crate::timing::Tool;
use crate::workloads::COMPILED;
use memlens_tests::{Running, Sandbox};
use std::fs::File;
use std::io::{BufWriter, Write};
use std::time::Duration;

const TRACES: [(&str, u64); 3] = [("1 M", 1_000_000), ("10 M", 10_000_000), ("100 M", 100_000_000)];
const SAMPLE_ROWS: u64 = 500;

pub fn after_recording(plan: &Plan) {
    let title = "From the program's end to that of `record`: symbols, analysis and saving together";
    let mut table = Table::new(title, [("added", Seconds)]);
    for workload in plan.among(COMPILED) {
        let job = workload.prepare(1.0);
        let added = |_| {
            job.run(Tool::Default).elapsed.as_secs_f64()
                - job.sandbox.number("select wall_ns from runs") as f64 / 1e9
        };
        table.add(job.name, [(0..plan.runs).map(added).fold(f64::MAX, f64::min)]);
    }
    table.print();
    table.column("added").target_each_at_most(1.0);
}

pub fn growth(_: &Plan) {
    let columns = [
        ("import", Seconds),
        ("for each M", Seconds),
        ("its memory", Megabytes),
        ("footprint", Seconds),
        ("peak memory", Megabytes),
    ];
    let mut table = Table::new(
        "Importing and analysing a MemGaze trace of so many accesses, 46 bytes each",
        columns,
    );
    for (name, rows) in TRACES {
        let sandbox = Sandbox::new();
        let trace = sandbox.path("made-p100000.trace");
        write_trace(&trace, rows).expect("there is room for the trace");
        let [(import, memory), (footprint, peak)] =
            [&["import", &trace][..], &["footprint"]].map(|arguments| {
                let running = Running::start(&mut sandbox.memlens_command(arguments))
                    .limit(Duration::from_secs(1800));
                let peak = memory::peak_until_end(&running) as f64;
                (running.wait().success().elapsed.as_secs_f64(), peak)
            });
        table
            .add(name, [import, import / (rows as f64 / 1e6), memory, footprint, peak.max(memory)]);
    }
    table.print();
    table.column("for each M").only(&["10 M", "100 M"]).target_each_at_most(1.0 / 3.0);
    table.column("its memory").target_each_at_most(500e6);
    table.column("peak memory").target_each_at_most(2e9);
}

/// A loop that reads an index array in order, and a table of 1 GiB at random.
fn write_trace(path: &str, rows: u64) -> std::io::Result<()> {
    let mut file = BufWriter::with_capacity(1 << 20, File::create(path)?);
    let mut random = 1u64;
    for row in 0..rows {
        let (sample, at) = (row / SAMPLE_ROWS, row % SAMPLE_ROWS);
        let load = sample * 100_000 + at;
        random = random.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        let (ip, offset) = match row % 2 {
            0 => (0x40_1000, load * 2 % (1 << 28)),
            _ => (0x40_1008, (1 << 32) + (random >> 37) * 8),
        };
        let (seconds, ns) = (1000 + load / 1_000_000_000, load % 1_000_000_000);
        writeln!(file, "{ip:#x} {:#x} 1 {seconds}.{ns:09} {sample}", 0x7f00_0000_0000 + offset)?;
    }
    file.flush()
}
