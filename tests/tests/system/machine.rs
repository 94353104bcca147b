//! `record --system` on a tree of sensors, and `export --format llm_rs2`.

use crate::common::*;
use memlens_tests::sample;
use memlens_tests::{Sandbox, run};
use serde_json::{Value, json};

pub fn export(sandbox: &Sandbox) -> Value {
    serde_json::from_str(
        &sandbox.memlens(&["export", "--format", "llm_rs2", "--arguments"]).success().stdout,
    )
    .unwrap()
}

#[test]
fn sensors_are_sampled_before_and_during_the_run_and_energy_goes_to_phases() {
    let sandbox = Sandbox::new();
    let options = ["--source", "none", "--system", "--baseline", "20ms", "--marker", "at (.*)"];
    let mut record =
        sandbox.record_command(&options, &["sh", "-c", "echo at work; sleep 0.05; echo at end"]);
    run(record.env("MEMLENS_SYSTEM_ROOT", phone(&sandbox))).success();
    let query = "select distinct concat_ws(' ', name, value, unit) as name from counters where name not like 'process%' order by 1";
    let expected = [
        "cpu_freq_khz.0.Little 900000.0 kHz",
        "cpu_freq_khz.1.Big 1200000.0 kHz",
        "cpu_freq_khz.2.Gold 1600000.0 kHz",
        "gpu_freq_hz 680000000.0 Hz",
        "gpu_load_percent 25.0 %",
        "power_w 2.0 W",
        "power_w.battery 2.0 W",
        "temp_c 45.5 C",
        "temp_c.cpu-0-0 45.5 C",
    ];
    assert_eq!(names(&sandbox, query), expected);
    assert_eq!(sandbox.value("select value from metrics where name = 'baseline_power_w'"), 2.0);
    assert_eq!(sandbox.value("select abs(energy_j - 2e-9 * duration_ns) < 1e-6 from phases"), true);
    assert_eq!(export(&sandbox)["metadata"]["cpu_models"], json!(["Little", "Big", "Gold"]));
}

#[test]
fn a_machine_without_sensors_has_no_energy() {
    let sandbox = Sandbox::new();
    sandbox.write("bare/proc/meminfo", "MemTotal: 8192 kB\nMemFree: 1 kB\nMemAvailable: 2048 kB\n");
    let mut record = sandbox
        .record_command(&["--system", "--baseline", "0", "--marker", ".+"], &["echo", "work"]);
    run(record.env("MEMLENS_SYSTEM_ROOT", sandbox.path("bare"))).success();
    let query =
        "select distinct name || ' ' || value as name from counters where name not like 'process%'";
    assert_eq!(names(&sandbox, query), ["mem_used_mb 6.0"]);
    assert!(sandbox.value("select energy_j from phases").is_null());
}

#[test]
fn a_profile_of_llm_rs2_comes_back_as_it_was() {
    let Some(folder) = sample("llm_rs2") else { return };
    for name in ["opencl_baseline_128_20260213_175836", "cpu_short_len_32_20260123_143133"] {
        let (sandbox, path) = (Sandbox::new(), format!("{folder}/profile_{name}.json"));
        let original: Value = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
        sandbox.memlens(&["import", &path]).success();
        let exported = export(&sandbox);
        for (key, value) in original.as_object().unwrap() {
            assert_eq!(&exported[key], value, "{key} of {name}");
        }
    }
}
