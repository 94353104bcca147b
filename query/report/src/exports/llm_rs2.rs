//! llm_rs2's profile JSON.

use crate::error::{Error, Result};
use memlens_rows::RunInfo;
use memlens_store::queries::exports::{Reading, readings};
use memlens_store::sql::{self, Session};
use memlens_store::{Catalog, Run, RunFile};
use serde_json::{Map, Value, json};
use std::collections::{BTreeMap, BTreeSet};

type Object = Map<String, Value>;

/// Each sample has the first two. The others are left out if the run never has them.
const READINGS: [&str; 7] = [
    "temp_c",
    "gpu_freq_hz",
    "mem_used_mb",
    "gpu_load_percent",
    "cpu_load_percent",
    "process_mem_mb",
    "process_cpu_percent",
];
/// Each key, and the metric that it holds.
const RESULTS: [(&str, &str); 3] =
    [("ttft_ms", "ttft_ms"), ("tbt_ms", "tbt_ms"), ("tokens_per_sec", "tokens_per_s")];
const BASELINE: [(&str, &str); 3] = [
    ("avg_memory_used_mb", "baseline_mem_used_mb"),
    ("avg_gpu_load_percent", "baseline_gpu_load_percent"),
    ("avg_start_temp_c", "baseline_temp_c"),
];
const BACKENDS: [&str; 5] = ["cpu", "gpu", "opencl", "cuda", "hybrid"];

/// `zone_offset` is how many seconds local time was ahead of UTC when the run began.
pub fn export(catalog: &Catalog, run: &Run, zone_offset: i64) -> Result<String> {
    let [mut counters, events, metrics] = readings(&Session::open(catalog, &[run.id])?)?;
    counters.retain(|(_, name, _)| is_reading(name));
    let is_imported = run.info.machine["llm_rs2"].is_object();
    if counters.is_empty() && events.is_empty() && metrics.is_empty() && !is_imported {
        let lacked = "samples, events or results. Record with --system or --adb";
        return Err(Error::lacks(run.id, lacked));
    }
    let pick = |keys: &[(&str, &str)], round: fn(f64) -> f64| -> Object {
        let value = |name: &str| {
            metrics.iter().find(|metric| metric.1 == name).map(|metric| round(metric.2))
        };
        keys.iter().filter_map(|(key, name)| Some((key.to_string(), value(name)?.into()))).collect()
    };
    let mut baseline = pick(&BASELINE, |value| (value * 100.0).round() / 100.0);
    let sensors = by_sensor(&metrics, "baseline_temp_c.");
    baseline.extend((!sensors.is_empty()).then(|| ("avg_start_temps".into(), sensors.into())));
    // As llm_rs2 does, since the figures of a run that failed mean little.
    let has_failed = run.info.exit_code.is_some_and(|code| code != 0);
    let cores: BTreeMap<_, _> = counters.iter().filter_map(|(_, name, _)| core(name)).collect();
    // Imported times were taken as UTC, and go back so.
    let offset_ns = if is_imported { 0 } else { zone_offset * 1_000_000_000 };
    let clock = LocalTime { start_ns: run.info.started_unix_ns.saturating_add(offset_ns) };
    // The settings are read off the arguments even where `catalog` hides those.
    let whole_command = command_of(&RunFile::open(catalog.store(), run.id)?.info()?);
    let event =
        |(time, name, _): &Reading| json!({"name": name, "timestamp": clock.timestamp(*time)});
    let names: BTreeSet<&str> = counters.iter().map(|(_, name, _)| &**name).collect();
    let samples = counters
        .chunk_by(|a, b| a.0 == b.0)
        .map(|readings| sample(readings, &names, &cores, &clock));
    let profile = json!({
        "version": 1,
        "metadata": metadata(run, &whole_command, &cores, &clock),
        "baseline": baseline,
        "benchmark_results": if has_failed { Object::new() } else { pick(&RESULTS, |value| value) },
        "events": events.iter().map(event).collect::<Value>(),
        "timeseries": samples.collect::<Value>(),
    });
    Ok(format!("{profile:#}\n"))
}

fn is_reading(name: &str) -> bool {
    READINGS.contains(&name) || name.starts_with("temp_c.") || core(name).is_some()
}

/// The number and the type in `cpu_freq_khz.6.Big`.
fn core(name: &str) -> Option<(u32, &str)> {
    let (number, kind) = name.strip_prefix("cpu_freq_khz.")?.split_once('.')?;
    Some((number.parse().ok()?, kind))
}

fn by_sensor(rows: &[Reading], prefix: &str) -> Object {
    rows.iter()
        .filter_map(|(_, name, value)| Some((name.strip_prefix(prefix)?.into(), json!(value))))
        .collect()
}

/// The format has no null, and stores a reading that failed as 0.
fn sample(
    readings: &[Reading],
    names: &BTreeSet<&str>,
    cores: &BTreeMap<u32, &str>,
    clock: &LocalTime,
) -> Value {
    let value = |is_it: &dyn Fn(&str) -> bool| {
        readings.iter().find(|row| is_it(&row.1)).map_or(0.0, |row| row.2)
    };
    let mut sample = json!({"timestamp": clock.timestamp(readings[0].0)});
    for (index, key) in READINGS.into_iter().enumerate() {
        let reading = value(&|name| name == key);
        if index < 2 || names.contains(key) {
            sample[key] = if key.ends_with("_hz") { json!(reading as u64) } else { json!(reading) };
        }
    }
    let clock_of =
        |&number: &u32| value(&|name| core(name).is_some_and(|core| core.0 == number)) as u64;
    sample["cpu_freqs_khz"] = cores.keys().map(clock_of).collect();
    let sensors = by_sensor(readings, "temp_c.");
    if !sensors.is_empty() {
        sample["temps"] = sensors.into();
    }
    sample
}

fn command_of(info: &RunInfo) -> String {
    match &info.command[..] {
        [shell, flag, line] if shell == "sh" && flag == "-c" => line.clone(),
        _ => info.command_line(),
    }
}

/// That of an imported profile, or else what llm_rs2 reads off the command.
fn metadata(
    run: &Run,
    whole_command: &str,
    cores: &BTreeMap<u32, &str>,
    clock: &LocalTime,
) -> Value {
    if let imported @ Value::Object(_) = &run.info.machine["llm_rs2"] {
        return imported.clone();
    }
    let words: Vec<_> =
        whole_command.split_whitespace().flat_map(|word| word.splitn(2, '=')).collect();
    let option = |flags: &[&str]| {
        words
            .windows(2)
            .find(|pair| flags.contains(&pair[0]))
            .map(|pair| pair[1].trim_matches(['\'', '"']))
    };
    let file =
        |flag: &str| option(&[flag]).and_then(|path| path.trim_end_matches('/').rsplit('/').next());
    let whole = |flags: &[&str]| option(flags).and_then(|text| text.parse::<u64>().ok());
    let prompt =
        file("--prompt-file").map_or("custom_prompt", |name| name.trim_end_matches(".txt"));
    // Other programs take anything after `-b`, as curl does a cookie.
    let backend = option(&["--backend"]).or(option(&["-b"]).filter(|name| BACKENDS.contains(name)));
    let members = [
        ("model", json!(file("--model-path"))),
        ("num_tokens", json!(whole(&["-n", "--num-tokens"]))),
        ("backend", json!(backend)),
        ("prefill_type", json!(prompt)),
        ("eviction_policy", json!(option(&["--eviction-policy"]).unwrap_or("none"))),
        ("eviction_window", json!(whole(&["--eviction-window"]))),
        ("protected_prefix", json!(whole(&["--protected-prefix"]))),
        ("memory_threshold_mb", json!(whole(&["--memory-threshold-mb"]))),
        ("date", json!(clock.timestamp(0))),
        ("command", json!(command_of(&run.info))),
        ("cpu_models", cores.values().copied().collect()),
    ];
    members.into_iter().filter(|(_, value)| !value.is_null()).collect()
}

/// The format's times are local, with no zone.
struct LocalTime {
    start_ns: i64,
}

impl LocalTime {
    fn timestamp(&self, time_ns: i64) -> String {
        let unix_ns = self.start_ns.saturating_add(time_ns);
        let fraction = unix_ns.rem_euclid(1_000_000_000);
        format!("{}.{:06}", sql::timestamp(unix_ns - fraction).unwrap_or_default(), fraction / 1000)
    }
}
