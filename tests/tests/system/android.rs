//! `record --adb`, with the real adb client and a stand-in for the server and its devices.

use crate::common::*;
use crate::machine::export;
use memlens_tests::{Running, Sandbox, have_tools, program, run};
use serde_json::json;
use std::process::Command;

struct Bench {
    sandbox: Sandbox,
    server: Running,
    socket: String,
}

impl Bench {
    /// Each device is `SERIAL=STATE`.
    fn new(devices: &[&str]) -> Option<Self> {
        have_tools(&["adb", "python3"]).then_some(())?;
        let sandbox = Sandbox::new();
        std::fs::create_dir(sandbox.path("device dir")).unwrap();
        let launch = ["python3", &program("system/adb_server.py"), &phone(&sandbox)];
        sandbox.write_executable(
            "phone/bin/dumpsys",
            "#!/bin/sh\necho '  level: 80'; echo '  temperature: 313'\n",
        );
        let server = Running::start(&mut sandbox.native_command(&[&launch, devices].concat()));
        // With an address in place of `localhost`, the client never starts a server of its own.
        let socket = server.wait_for("\n").trim().replace("port ", "tcp:127.0.0.1:");
        Some(Self { sandbox, server, socket })
    }

    fn record(&self, arguments: &[&str]) -> Command {
        let directory = self.sandbox.path("device dir");
        let common = [
            "record",
            "--adb",
            "--baseline",
            "0",
            "--interval",
            "20ms",
            "--device-dir",
            &directory,
        ];
        let mut command = self.sandbox.memlens_command(&[&common, arguments].concat());
        command
            .env("ADB_SERVER_SOCKET", &self.socket)
            .env("ADB_MDNS", "0")
            .env("HOME", self.sandbox.root());
        command.env_remove("ANDROID_SERIAL").env_remove("ANDROID_HOME");
        command
    }
}

#[test]
fn a_pushed_program_runs_with_its_arguments_and_is_exported() {
    let Some(bench) = Bench::new(&["one=device", "two=unauthorized"]) else { return };
    let sandbox = &bench.sandbox;
    let built = sandbox.compile_with("gcc", "system/markers.c", "it's mine", &[]);
    let words = ["-n", "128", "a  b", "$HOME;`id`", "\"'", "", "*"];
    let native =
        sandbox.run(&[&["sh", "-c", "echo | \"$@\"", "sh", &built][..], &words].concat()).success();
    let mut recorder = Running::start(
        &mut bench.record(
            &[&["--serial", "one", "--markers", "--push", &built, "--", "./it's mine"][..], &words]
                .concat(),
        ),
    );
    recorder.wait_for("PrefillStart");
    recorder.send("\n");
    let output = recorder.wait().success();
    assert!(
        output.stdout_bytes == native.stdout_bytes && output.stderr.contains(&native.stderr),
        "{output}"
    );

    let profile = export(sandbox);
    assert_eq!(
        profile["benchmark_results"],
        json!({"ttft_ms": 12.5, "tbt_ms": 40.0, "tokens_per_sec": 25.0})
    );
    assert_eq!(profile["metadata"]["cpu_models"], json!(["Little", "Big", "Gold"]));
    assert_eq!(profile["metadata"]["num_tokens"], 128);
    assert_eq!(profile["baseline"]["avg_start_temp_c"], 31.3);
    assert_eq!(profile["events"].as_array().unwrap().len(), 3);
    let sample = &profile["timeseries"][0];
    assert_eq!(sample["cpu_freqs_khz"], json!([900_000, 1_200_000, 1_600_000]));
    assert_eq!(
        (&sample["gpu_freq_hz"], &sample["gpu_load_percent"]),
        (&json!(680_000_000), &json!(25.0))
    );

    let failed = run(&mut bench.record(&[
        "--serial",
        "one",
        "--cmd",
        "echo 'TTFT: 1 ms' | tr -d x; exit 3",
    ]))
    .exits(3);
    assert_eq!(failed.stdout, "TTFT: 1 ms\n");
    assert_eq!(export(sandbox)["benchmark_results"], json!({}));
}

#[test]
fn a_command_does_not_run_outside_its_directory() {
    let Some(bench) = Bench::new(&["one=device"]) else { return };
    std::fs::remove_dir(bench.sandbox.path("device dir")).unwrap();
    let output = run(&mut bench.record(&["--cmd", "echo ran"])).exits(1);
    assert!(output.stderr.contains("cannot enter") && output.stdout.is_empty(), "{output}");
}

#[test]
fn the_text_of_a_marker_does_not_get_a_program_a_terminal() {
    let Some(bench) = Bench::new(&["one=device"]) else { return };
    let command = "echo '[Profile] Event: LoadStart'; test -t 1";
    run(&mut bench.record(&["--cmd", command])).exits(1);
    assert_eq!(names(&bench.sandbox, "select name from zones"), ["Load"]);
    run(&mut bench.record(&["--markers", "--cmd", command])).success();
}

const WAITING: [&str; 2] = ["--cmd", "echo '[Profile] Event: PrefillStart'; cat"];

#[test]
fn an_unplugged_device_keeps_the_partial_run() {
    let Some(mut bench) = Bench::new(&["one=device"]) else { return };
    let recorder = Running::start(&mut bench.record(&WAITING));
    recorder.wait_for("PrefillStart");
    bench.server.send("unplug\n");
    let output = recorder.wait_with_input_open().exits(1);
    assert!(output.stderr.contains("device one was disconnected"), "{output}");
    assert_eq!(
        names(&bench.sandbox, "select name from zones where duration_ns is null"),
        ["Prefill"]
    );
    assert!(bench.sandbox.number("select count(*) from counters where name = 'temp_c'") > 0);
}

#[test]
fn an_interrupt_reaches_the_program_on_the_device() {
    let Some(bench) = Bench::new(&["one=device"]) else { return };
    let recorder = Running::start(&mut bench.record(&WAITING));
    recorder.wait_for("PrefillStart");
    // A test runner in the background hands an ignored SIGINT down to every process.
    memlens_tests::eventually("the recorder ends", || {
        recorder.signal(libc::SIGTERM);
        recorder.has_ended()
    });
    recorder.wait_with_input_open();
    assert!(bench.sandbox.number("select exit_code from runs") > 128);
    assert!(
        bench
            .sandbox
            .number("select count(*) from counters where name = 'process_mem_mb' and value > 0")
            > 0
    );
}

#[test]
fn a_wrong_choice_of_device_is_explained() {
    for (devices, serial, words) in [
        (&[][..], None, "no Android device is connected"),
        (&["a=device", "b=device"], None, "a (device), b (device). Choose one with --serial"),
        (&["a=unauthorized"], None, "device a is unauthorized"),
        (&["a=device"], Some("b"), "no device has the serial b"),
    ] {
        let Some(bench) = Bench::new(devices) else { return };
        let output = run(bench
            .record(&["--cmd", "true"])
            .args(serial.iter().flat_map(|serial| ["--serial", serial])))
        .exits(1);
        assert!(output.stderr.contains(words), "{output}");
    }
}
