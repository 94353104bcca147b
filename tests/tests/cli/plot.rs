//! `memlens plot`

use crate::common::{assert_fails, record_true};
use memlens_tests::Sandbox;
use serde_json::json;

const SECONDS: u32 = 10;

/// An llm_rs2 profile: load for 2 s, prefill for 3 s and decode for 5 s. One temperature is missing.
pub fn import_profile(sandbox: &Sandbox, name: &str, tbt_ms: f64) {
    let at = |second: u32| format!("2026-02-13T17:35:{second:02}.000000");
    let sample = |second| {
        json!({
            "timestamp": at(second), "temp_c": if second == 4 { 0 } else { 30 + second },
            "cpu_freqs_khz": [1_000_000, 1_100_000, 3_000_000], "gpu_freq_hz": 200_000_000,
            "mem_used_mb": 4096, "process_mem_mb": 100 * second, "cpu_load_percent": 50, "gpu_load_percent": 0,
        })
    };
    let events =
        [("ModelLoadStart", 0), ("PrefillStart", 2), ("DecodingStart", 5), ("End", SECONDS)];
    let profile = json!({
        "metadata": {"model": "llama", "backend": "cpu", "cpu_models": ["Little", "Little", "Big"]},
        "baseline": {"avg_start_temp_c": 29.5},
        "benchmark_results": {"ttft_ms": 3000.0, "tbt_ms": tbt_ms, "tokens_per_sec": 1e3 / tbt_ms},
        "events": events.map(|(name, second)| json!({"name": name, "timestamp": at(second)})),
        "timeseries": (0..=SECONDS).map(sample).collect::<Vec<_>>(),
    });
    sandbox
        .memlens(&["import", &sandbox.write("profile.json", profile.to_string()), "--name", name])
        .success();
}

#[track_caller]
fn picture(sandbox: &Sandbox, arguments: &[&str], phrases: &[&str]) -> String {
    sandbox.memlens(&[&["plot", "--output", "plot.svg"], arguments].concat()).success();
    let svg = std::fs::read_to_string(sandbox.path("plot.svg")).unwrap();
    for phrase in phrases {
        assert!(svg.contains(phrase), "no {phrase} in {svg}");
    }
    assert!(!svg.contains("NaN") && !svg.replace("info", "").contains("inf"), "{svg}");
    svg
}

#[test]
fn a_profile_has_its_panels_phases_and_gaps() {
    let sandbox = Sandbox::new();
    import_profile(&sandbox, "<script>&\"\x1b", 20.0);
    let panels =
        ["Temperature", "CPU frequency", "GPU frequency", "Memory", "CPU load", "GPU load"];
    let legends = ["Little, mean of 2", ">Big<", "Prefill (3 s)", "&lt;script&gt;&amp;"];
    let svg = picture(&sandbox, &[], &[&panels[..], &legends].concat());
    let path =
        |style: &str| svg.lines().find(|it| it.starts_with("<path") && it.contains(style)).unwrap();
    let width = |colour| path(colour).split(['h', 'V']).nth(2).unwrap().parse::<f64>().unwrap();
    let widths = ["#808080", "#ffa500", "#008000"].map(width);
    assert_eq!(widths.map(|it| (10.0 * it / widths.iter().sum::<f64>()).round()), [2.0, 3.0, 5.0]);
    assert_eq!(path("stroke-linejoin").matches('M').count(), 2);

    // Drawing it takes a parser that accepts only well-formed XML.
    sandbox.memlens(&["plot", "--from", "2", "--to", "6", "--output", "plot.PNG"]).success();
    assert!(std::fs::read(sandbox.path("plot.PNG")).unwrap().starts_with(b"\x89PNG"));
    assert_fails(sandbox.memlens(&["plot", "--output", "plot.pdf"]), &["plot.svg", "plot.png"]);
    assert_fails(sandbox.memlens(&["plot", "--from", "11"]), &["leave nothing"]);
}

#[test]
fn runs_are_set_side_by_side() {
    let sandbox = Sandbox::new();
    for (name, tbt_ms) in [("one", 20.0), ("two", 25.0), ("three", 40.0)] {
        import_profile(&sandbox, name, tbt_ms);
    }
    let some =
        picture(&sandbox, &["--run", "one", "--run", "3"], &[">20 ms<", ">25.0<", ">1000 MiB<"]);
    assert!(!some.contains("two"));
    assert_eq!(
        picture(&sandbox, &["--all"], &["2. two"]),
        picture(&sandbox, &["--run", "all"], &[])
    );
}

#[test]
fn a_plain_run_shows_its_lines_and_says_what_else_to_record() {
    let sandbox = record_true();
    picture(&sandbox, &[], &["Costliest lines"]);
    assert_fails(sandbox.memlens(&["plot", "--view", "system"]), &["record --system"]);
    assert_fails(sandbox.memlens(&["plot", "--view", "overlap"]), &["record --io"]);
}

#[test]
fn both_kinds_of_plan_are_played_through() {
    let sandbox = Sandbox::new();
    // Four reads of 2 ms each, and 1 ms of work with each.
    let chunk = |at: u64| {
        json!({
            "chunk_index": at, "origin_offset": at << 22, "origin_size": 2_000_000, "aligned_offset": at << 22,
            "aligned_size": 2_000_000, "avg_compute_time": 1.0,
        })
    };
    let chunks = [0, 1, 2, 3].map(chunk);
    sandbox.write(
        "table",
        json!({"weight_chunks": {"PREFILL": chunks, "DECODE": chunks}}).to_string(),
    );
    sandbox
        .memlens(&["plan", "io", "--cmt", "table", "--bandwidth", "1GB", "--output", "groups"])
        .success();
    picture(
        &sandbox,
        &["--plan", "groups"],
        &["8 ms a token", "1000 MB/s (as planned)", "4 ms · 50 %"],
    );

    let step = |at: u64| json!({"file": 0, "offset": 0, "bytes": 2_000_000, "due_ms": at, "resident": false, "mapped": true});
    let plan = json!({
        "memlens_read_plan": 1, "files": [], "window_bytes": 4_000_000, "program_bytes": 0, "first_ms": 4,
        "token_ms": 4, "wait_ms_per_byte": 0, "repeats_from": 0, "steps": ([0, 1, 2, 3].map(step)),
    });
    sandbox.write("steps", plan.to_string());
    picture(&sandbox, &["steps", "--bandwidth", "500MB"], &["Prefill 17 ms", "16 ms a token"]);
    assert_fails(
        sandbox.memlens(&["plot", "--plan", &sandbox.write("bad", "{}")]),
        &["bad is not a plan"],
    );
}
