//! A billion accesses in a folder of Parquet, queried inside a cgroup of 4 GB.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use memlens_tests::{Sandbox, memlens_binary};
use serde_json::Value;
use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, Instant};

const LIMIT: u64 = 4_000_000_000;
const ACCESSES_IN_A_RUN: u64 = 10_000_000;
/// Each is touched four times, far apart, so the footprint query cannot merge them early.
const LINES_IN_A_RUN: u64 = ACCESSES_IN_A_RUN / 4;
const SITES: usize = 200;
/// `MEMLENS_BENCH_RUNS` gives another number.
const RUNS: u64 = 100;

const BY_LINE: &str = "SELECT file, line, count(*) AS samples, sum(weight) AS accesses
    FROM accesses JOIN sites USING (run, site) GROUP BY ALL ORDER BY accesses DESC";

pub fn run(_: &Plan) {
    let runs =
        std::env::var("MEMLENS_BENCH_RUNS").map_or(RUNS, |runs| runs.parse().expect("a number"));
    let sandbox = Sandbox::new();
    make_fleet(&sandbox, runs);
    let accesses = runs * ACCESSES_IN_A_RUN;
    let gigabytes = bytes_below(&sandbox.root().join("fleet")) as f64 / 1e9;
    println!(
        "\n{accesses} generated accesses in {runs} runs, {gigabytes:.1} GB of Parquet; one run of each query"
    );

    let footprint = sandbox.memlens(&["spark", "--query", "footprint"]).success().stdout;
    let columns =
        [("wall", Seconds), ("CPU", Seconds), ("peak memory", Megabytes), ("spilled", Megabytes)];
    let mut table = Table::new("Parquet from many runs, in a cgroup of 4 GB", columns);
    for (name, command, column, expected) in [
        ("report", &["report", "--limit", "1"][..], "runs", runs),
        ("by line", &["sql", BY_LINE], "samples", accesses),
        ("footprint", &["sql", &footprint], "sampled_footprint_bytes", runs * LINES_IN_A_RUN * 64),
    ] {
        let (figures, rows) = measure(&sandbox, command);
        let sum: u64 = rows.iter().filter_map(|row| row[column].as_u64()).sum();
        assert_eq!(sum, expected, "{name} gave a wrong answer");
        eprintln!("  {name}: {figures:.1?}");
        table.add(name, figures);
    }
    table.print();
    table.column("peak memory").target_each_at_most(LIMIT as f64);
}

/// One real recording with generated accesses, copied under many ids.
fn make_fleet(sandbox: &Sandbox, runs: u64) {
    let kernels = sandbox.compile("kernels.c", &[]);
    sandbox.record(&[], &[&kernels, "column"]).success();
    sandbox.memlens(&["export", "--format", "parquet", "--output", "one"]).success();
    let query = format!("SELECT site FROM sites ORDER BY loads DESC LIMIT {SITES}");
    let sites: Vec<_> = sandbox.sql(&query).iter().map(|row| row["site"].to_string()).collect();
    let sites = sites.join(", ");
    // An odd factor permutes the numbers below 2^32, so the lines are scattered and distinct.
    let generate = format!(
        "COPY (
            SELECT a.* EXCLUDE (run) REPLACE (
                i // 4096 AS burst, i % 4096 AS seq, i // 4096 * 1000 AS time_ns,
                ([{sites}])[i % {SITES} + 1]::BIGINT AS site,
                (1::BIGINT << 46) + i % {LINES_IN_A_RUN} * 2654435761 % 4294967296 * 64 + i % 7 * 8 AS addr)
            FROM range({ACCESSES_IN_A_RUN}) numbers(i), (FROM accesses WHERE weight > 0 LIMIT 1) a
        ) TO 'accesses.parquet' (FORMAT parquet, COMPRESSION zstd)"
    );
    sandbox.memlens(&["sql", &generate]).success();
    let script = format!(
        "cp accesses.parquet one/accesses/run=*/data.parquet && mkdir fleet &&
         for view in $(ls one); do mkdir fleet/$view || exit; for run in $(seq {runs}); do
             cp -r --reflink=never one/$view/run=* fleet/$view/run=$run || exit; done; done; sync -f fleet"
    );
    assert!(sandbox.native_command(&["sh", "-c", &script]).status().expect("sh runs").success());
}

/// Wall and CPU seconds, peak resident and spilled bytes; and the result.
fn measure(sandbox: &Sandbox, command: &[&str]) -> ([f64; 4], Vec<Value>) {
    let (memlens, limit) = (memlens_binary().display().to_string(), LIMIT.to_string());
    let (spill, result) = (sandbox.root().join("spill"), sandbox.path("result.json"));
    fs::create_dir_all(&spill).expect("a directory");
    let words = [&[&*memlens, "--store", "fleet"], command, &["--format", "json"]].concat();
    let mut limited =
        sandbox.record_command(&["--source", "none", "--no-markers", "--memory", &limit], &words);
    limited.env("TMPDIR", &spill).stdout(File::create(&result).expect("a file"));
    let (start, child) = (Instant::now(), limited.spawn().expect("memlens starts"));
    let (mut status, mut spilled) = (0, 0);
    // SAFETY: the usage is plain data.
    let mut usage: libc::rusage = unsafe { std::mem::zeroed() };
    // SAFETY: the call writes only to `status` and `usage`.
    while unsafe { libc::wait4(child.id().cast_signed(), &mut status, libc::WNOHANG, &mut usage) }
        == 0
    {
        spilled = spilled.max(bytes_below(&spill));
        std::thread::sleep(Duration::from_millis(50));
    }
    assert_eq!(status, 0, "{command:?} failed");
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    let cpu = seconds(usage.ru_utime) + seconds(usage.ru_stime);
    let figures =
        [start.elapsed().as_secs_f64(), cpu, usage.ru_maxrss as f64 * 1024.0, spilled as f64];
    (figures, serde_json::from_slice(&fs::read(result).expect("a result")).expect("JSON"))
}

fn bytes_below(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| bytes_below(&entry.path())).sum(),
        Err(_) => path.metadata().map_or(0, |file| file.len()),
    }
}
