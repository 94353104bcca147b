//! `plan io` on chunk tables. The right values are those of the samples' README.

use crate::{json, read_json, refused, safetensors};
use memlens_tests::Sandbox;
use memlens_tests::sample;
use serde_json::Value;

fn figure(rows: &Value, plan: &str, column: &str) -> f64 {
    let row = rows.as_array().unwrap().iter().find(|row| row["plan"] == plan);
    row.and_then(|row| row[column].as_f64())
        .unwrap_or_else(|| panic!("no {plan} {column} in {rows}"))
}

#[test]
fn the_optimal_plan_for_llama_hardly_stalls_and_residency_cuts_the_reads() {
    let Some(folder) = sample("flash-slim") else { return };
    let (sandbox, profile) = (Sandbox::new(), format!("{folder}/ops/chunks-prefill512.log"));
    for table in ["llama3b", "llama3b-old"].map(|name| format!("{folder}/cmt/{name}.json")) {
        let plan = [
            "plan",
            "io",
            "--cmt",
            &table,
            "--profile",
            &profile,
            "--bandwidth",
            "1GB",
            "-o",
            "plan",
        ];
        let rows = json(&sandbox, &plan);
        assert_eq!(figure(&rows, "simple", "prefill_stall_ms"), 522.303);
        assert_eq!(figure(&rows, "simple", "token_stall_ms"), 3156.805);
        assert!((figure(&rows, "optimal", "prefill_stall_ms") - 18.62).abs() < 0.01, "{rows}");
        assert_eq!(figure(&rows, "optimal", "token_bytes"), 3_223_977_984.0);
        assert_eq!(
            read_json(&sandbox, "plan")["metadata"]["weight_chunk_buffer_size"],
            420_749_312
        );

        let rows = json(&sandbox, &[&plan[..], &["--memory", "2GB"]].concat());
        let kept = figure(&rows, "optimal", "resident_bytes");
        assert!((1.57e9..=2e9 - 420_749_312.0).contains(&kept), "{rows}");
        let checked = json(
            &sandbox,
            &["plan", "io", "--check", "plan", "--cmt", &table, "--bandwidth", "1GB"],
        );
        assert_eq!(figure(&checked, "checked", "token_bytes"), 3_223_977_984.0 - kept);
        assert_eq!(figure(&checked, "checked", "token_ms"), figure(&rows, "optimal", "token_ms"));
    }
}

#[test]
fn upstreams_plans_are_scored_and_held_to_the_runtimes_rules() {
    let Some(folder) = sample("flash-slim") else { return };
    let (sandbox, profile) = (Sandbox::new(), format!("{folder}/ops/chunks-prefill512.log"));
    for (name, stall, problem) in [
        ("rechunk", 2610.714, None),
        ("rechunk-earlier", 2610.714, None),
        ("simple", 522.303, Some("DECODE has the group key 136 where 0 is due")),
        ("old-lists", 522.303, Some("lacks the object `weight_chunks`")),
        ("old-no-groups", 522.303, Some("has no group")),
    ] {
        let plan = format!("{folder}/plans/{name}.json");
        let check = [
            "plan",
            "io",
            "--check",
            &plan,
            "--profile",
            &profile,
            "--bandwidth",
            "1GB/s",
            "--format",
            "json",
        ];
        let output = sandbox.memlens(&check).exits(problem.is_some().into());
        assert!(output.stderr.contains(problem.unwrap_or("is valid")), "{output}");
        let rows = serde_json::from_str(&output.stdout).unwrap();
        assert_eq!(figure(&rows, "checked", "prefill_stall_ms"), stall, "{name}");
        assert_eq!(figure(&rows, "checked", "token_stall_ms"), 3156.805, "{name}");
    }
}

#[test]
fn a_models_table_is_planned_and_bad_input_names_the_chunk() {
    let sandbox = Sandbox::new();
    sandbox.write("model", safetensors(12, 8192));
    sandbox.memlens(&["model", "model", "--cmt", "table"]).success();
    let rows = ["PREFILL", "DECODE"].map(|mode| {
        (0..12).map(move |n| format!("{mode}[{n},{}] 1 4.0 4.0 4.0 4.0\n", 4096 + n * 8192))
    });
    let profile: String = rows.into_iter().flatten().collect();
    sandbox.write("profile", &profile);
    let plan = ["plan", "io", "--cmt", "table", "--profile", "profile", "-o", "out"];

    refused(
        &sandbox,
        &[&plan[..], &["--buffer", "16383"]].concat(),
        &["chunk 0 (offset 4096)", "chunk 1", "16384"],
    );
    sandbox.write("profile", profile.replace("DECODE[3,28672]", "DECODE[3,28000]"));
    refused(&sandbox, &plan, &["line 16", "DECODE chunk 3", "28000", "28672"]);
    sandbox.write("profile", profile.replace("PREFILL[7,", "LOAD[7,"));
    refused(&sandbox, &plan, &["no time for PREFILL chunk 7"]);

    // A chunk takes 2 ms to read and 4 ms to compute, so only the first read stalls.
    sandbox.write("profile", &profile);
    let rows = json(&sandbox, &[&plan[..], &["--bandwidth", "4096kB"]].concat());
    assert_eq!(
        ["prefill_stall_ms", "token_ms"].map(|it| figure(&rows, "optimal", it)),
        [2.0, 48.0]
    );
    assert_eq!(figure(&rows, "no plan", "token_ms"), 72.0);

    let mut broken = read_json(&sandbox, "out");
    broken["metadata"]["weight_chunk_buffer_size"] = 9000.into();
    sandbox.write("broken", broken.to_string());
    let output =
        sandbox.memlens(&["plan", "io", "--check", "broken", "--bandwidth", "1GB"]).exits(1);
    assert!(output.stderr.contains("need 16384 bytes together"), "{output}");
}
