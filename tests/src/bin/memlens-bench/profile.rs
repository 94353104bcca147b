//! Each hot function's `time_ns` against perf's `cpu-clock` profile of the program alone.

use crate::plan::Plan;
use crate::timing::Tool;
use crate::workloads::{Job, REAL};
use memlens_tests::have_tools;
use std::collections::{BTreeMap, HashMap};

const PERIOD_NS: u64 = 250_000;
/// A function is hot if it has this share of the native user time.
const HOT: f64 = 0.03;
const TOLERANCE: f64 = 0.2;

/// Seconds by function.
type Profile = HashMap<String, f64>;

pub fn run(plan: &Plan) {
    if !have_tools(&["perf"]) {
        return;
    }
    println!("\nTime of the functions that have 3 % of it, in ms; * is more than 20 % off\n");
    let (mut right, mut all) = (0, 0);
    for workload in plan.among(REAL) {
        let job = workload.prepare(1.0);
        let recorded = quickest(plan.runs, || recorded(&job));
        let functions = functions_by_address(&job);
        let native = quickest(plan.runs, || native(&job, &functions));
        let total: f64 = native.values().sum();
        let mut hot: Vec<_> = native.iter().filter(|(_, time)| **time >= HOT * total).collect();
        hot.sort_by(|a, b| b.1.total_cmp(a.1));
        let whole = recorded.values().sum::<f64>();
        println!("  {:36}{:>9}{:>9}", job.name, "native", "time_ns");
        for (name, &time) in hot {
            let own = recorded.get(name).copied().unwrap_or(0.0);
            let is_right = (own / time - 1.0).abs() <= TOLERANCE;
            (right, all) = (right + usize::from(is_right), all + 1);
            let mark = if is_right { "" } else { "*" };
            println!(
                "    {name:34.34}{:9.0}{:9.0}{:7.2}×{mark}",
                time * 1e3,
                own * 1e3,
                own / time
            );
        }
        println!("    {:34}{:9.0}{:9.0}{:7.2}×", "all", total * 1e3, whole * 1e3, whole / total);
    }
    println!(
        "\n  {:7}{right} of {all} within 20 % (all)",
        if right == all { "met" } else { "MISSED" }
    );
}

fn quickest(runs: usize, profile: impl Fn() -> Profile) -> Profile {
    let total = |profile: &Profile| profile.values().sum::<f64>();
    (0..runs).map(|_| profile()).min_by(|a, b| total(a).total_cmp(&total(b))).unwrap_or_default()
}

fn recorded(job: &Job) -> Profile {
    job.run(Tool::Default);
    let rows = job
        .sandbox
        .sql("select coalesce(function, '?') f, sum(time_ns) / 1e9 t from functions group by f");
    rows.iter()
        .filter_map(|row| Some((row["f"].as_str()?.to_owned(), row["t"].as_f64()?)))
        .collect()
}

/// By module and address. perf cannot name the functions of a stripped program, so the latest
/// recording's sites do.
fn functions_by_address(job: &Job) -> HashMap<String, BTreeMap<u64, String>> {
    let mut modules: HashMap<String, BTreeMap<u64, String>> = HashMap::new();
    for site in job.sandbox.sql("select module, ip, coalesce(symbol, '?') f from sites") {
        let text = |column: &str| site[column].as_str().unwrap_or_default().to_owned();
        modules
            .entry(text("module"))
            .or_default()
            .insert(site["ip"].as_u64().unwrap_or(0), text("f"));
    }
    modules
}

fn native(job: &Job, functions: &HashMap<String, BTreeMap<u64, String>>) -> Profile {
    let period = PERIOD_NS.to_string();
    let mut command =
        vec!["perf", "record", "-qNo", "perf.data", "-e", "cpu-clock:u", "-c", &period, "--"];
    command.extend(job.command.iter().map(String::as_str));
    job.sandbox.run(&command).success();
    let script = job
        .sandbox
        .run(&["perf", "script", "-i", "perf.data", "-F", "ip", "--show-mmap-events"])
        .success();
    let (mut mappings, mut profile) = (BTreeMap::new(), Profile::new());
    for line in script.stdout.lines() {
        if line.contains("PERF_RECORD_MMAP") {
            mappings.extend(mapping(line));
        } else if let Some(ip) = hex(line.trim()) {
            let function = || {
                let (_, (path, shift)) = mappings.range(..=ip).next_back()?;
                let (sites, ip) = (functions.get(*path)?, ip.wrapping_sub(*shift));
                let around =
                    sites.range(..=ip).next_back().into_iter().chain(sites.range(ip..).next());
                around.min_by_key(|(site, _)| site.abs_diff(ip)).map(|(_, name)| name.clone())
            };
            *profile.entry(function().unwrap_or("?".into())).or_default() += PERIOD_NS as f64 / 1e9;
        }
    }
    profile
}

fn hex(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim_start_matches("0x"), 16).ok()
}

/// The start, path and load bias of `... [0x7f00(0x1000) @ 0x2000 ...]: r-xp /path`.
fn mapping(line: &str) -> Option<(u64, (&str, u64))> {
    let (start, rest) = line.split_once('[')?.1.split_once('(')?;
    let offset = hex(rest.split_once("@ ")?.1.split([' ', ']']).next()?)?;
    let start = hex(start)?;
    // Only a program that is not position-independent lies this low, at the addresses of its file.
    let shift = if start < 1 << 32 { 0 } else { start - offset };
    Some((start, (line.rsplit(' ').next()?, shift)))
}
