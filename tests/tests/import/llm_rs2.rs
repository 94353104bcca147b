//! llm_rs2's profiles.

use crate::common::{imported, table};
use memlens_tests::Sandbox;
use memlens_tests::sample;
use serde_json::{Value, json};

#[test]
fn a_failed_run_keeps_what_it_measured_and_no_failed_read() {
    let sandbox = Sandbox::new();
    let profile = r#"{"timeseries": [
        {"timestamp": "2026-01-31T23:59:59", "temps": {"gpu": 40.5, "off": 0}, "cpu_load_percent": 0.0, "cpu_freqs_khz": [0, 900]},
        {"timestamp": "2026-02-01T00:00:01.5", "cpu_load_percent": 0.0}],
      "metadata": {"cpu_models": ["Little", "Big"]}, "baseline": {"avg_start_temps": {"gpu": 39}}, "benchmark_results": {},
      "events": [{"name": "ModelLoadStart", "timestamp": "2026-02-01T00:00:00"}, {"name": "PrefillStart", "timestamp": "2026-02-01T00:00:01"}]}"#;
    sandbox.memlens(&["import", &sandbox.write("profile_a.json", profile)]).success();
    let readings = json!([
        ["cpu_freq_khz.1.Big", 0, 900.0],
        ["cpu_load_percent", 2_500_000_000u64, 0.0],
        ["temp_c.gpu", 0, 40.5]
    ]);
    assert_eq!(table(&sandbox, "select name, time_ns, value from counters order by 1"), readings);
    assert_eq!(
        table(&sandbox, "select name, duration_ns from phases"),
        json!([["Load", 1_000_000_000], ["Prefill", null]])
    );
    assert_eq!(
        table(&sandbox, "select name, value from metrics"),
        json!([["baseline_temp_c.gpu", 39.0]])
    );
}

#[test]
fn a_folder_of_real_profiles_gives_the_values_of_its_table() {
    let Some(sandbox) = imported(&["llm_rs2"]) else { return };
    let of = |function: &str, name: &str| {
        format!("(select {function} from counters where run = r.id and name = '{name}')")
    };
    let named = |view: &str, value: &str, name: &str| {
        format!("(select {value} from {view} where run = r.id and name = '{name}')")
    };
    let figures = [
        vec![
            "(select count(distinct time_ns) from counters where run = r.id)".into(),
            "(select count(*) from marks where run = r.id)".into(),
        ],
        ["ttft_ms", "tbt_ms", "tokens_per_s"].map(|name| named("metrics", "value", name)).into(),
        ["Load", "Prefill", "Decode"].map(|name| named("phases", "duration_ns / 1e9", name)).into(),
        vec![
            named("metrics", "value", "baseline_temp_c"),
            of("arg_max(value, time_ns)", "temp_c"),
            of("max(value)", "temp_c"),
        ],
        vec![
            of("max(value)", "mem_used_mb"),
            of("avg(value)", "process_mem_mb"),
            of("max(value)", "process_mem_mb"),
        ],
        ["acpitz", "coretemp", "amdgpu", "nvme"]
            .map(|name| of("max(value)", &format!("temp_c.{name}")))
            .into(),
    ];
    let query =
        format!("select name, [{}]::double[] as figures from runs r", figures.concat().join(", "));
    let runs: Vec<_> = (1..=20).map(|run| format!("--run={run}")).collect();
    let arguments: Vec<_> = ["sql", "--format", "json", &query]
        .into_iter()
        .chain(runs.iter().map(|run| &**run))
        .collect();
    let found: Vec<Value> =
        serde_json::from_str(&sandbox.memlens(&arguments).success().stdout).unwrap();
    assert_eq!(found.len(), 20);

    let readme = std::fs::read_to_string(sample("llm_rs2/README.md").unwrap()).unwrap();
    for run in &found {
        let start = format!("| {} |", run["name"].as_str().unwrap());
        let row = readme.lines().find_map(|line| line.strip_prefix(&start)).unwrap();
        let has_sensors = row.contains("see text");
        let row = row.replace("see text", "44.5/-/-")
            + if has_sensors { "70.00/74.71/84.14/36.96" } else { "" };
        let cells = row.split(['|', '/']).map(str::trim).filter(|cell| !cell.is_empty());
        for (at, (cell, figure)) in cells.zip(run["figures"].as_array().unwrap()).enumerate() {
            // The table has a failed read as 0.0.
            let expected = cell.parse::<f64>().ok().filter(|_| cell != "0.0");
            let digits = cell.split_once('.').map_or(0, |(_, fraction)| fraction.len() as i32);
            let is_near = |(a, b): (f64, f64)| (a - b).abs() <= 0.501 / 10f64.powi(digits);
            let agrees = expected
                .zip(figure.as_f64())
                .map_or(expected.is_none() && figure.is_null(), is_near);
            assert!(agrees, "{start} figure {at}: {cell} against {figure}");
        }
    }
}
