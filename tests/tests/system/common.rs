//! What the tests need of the machine, and their inputs.

use memlens_tests::{Output, Sandbox, memlens_binary, skip, skip_unavoidable};
use serde_json::Value;
use std::path::Path;
use std::sync::OnceLock;

pub const MIB: u64 = 1 << 20;
pub const SOURCES: [&str; 2] = ["none", "trace"];

/// Whether `memlens doctor` finds `what`. If not, the test is reported as skipped.
pub fn has(what: &str) -> bool {
    static CHECKS: OnceLock<Vec<Value>> = OnceLock::new();
    let checks = CHECKS.get_or_init(|| json(&Sandbox::new(), &["doctor"]));
    let check = checks.iter().find(|check| check["name"] == what).expect("a known check");
    if check["available"] != true {
        skip_unavoidable(&check["detail"].to_string());
    }
    check["available"] == true
}

pub fn has_probe_header() -> bool {
    let found = ["", "x86_64-linux-gnu/"]
        .iter()
        .any(|part| Path::new(&format!("/usr/include/{part}sys/sdt.h")).exists());
    if !found {
        skip("sys/sdt.h is not installed");
    }
    found
}

#[track_caller]
pub fn json(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    let output = sandbox.memlens(&[arguments, &["--format", "json"]].concat()).success();
    serde_json::from_str(&output.stdout).expect("a JSON array")
}

/// A file of `bytes`, or `None` if the sandbox's file system has no disk behind it.
pub fn file_on_disk(sandbox: &Sandbox, name: &str, bytes: u64) -> Option<String> {
    let kind = sandbox.run(&["stat", "--file-system", "--format=%T", "."]).success().stdout;
    if !["ext2/ext3", "xfs"].contains(&kind.trim()) {
        skip_unavoidable(&format!(
            "the temporary directory is on {}, not on a plain disk",
            kind.trim()
        ));
        return None;
    }
    Some(sandbox.write(name, vec![7; bytes as usize]))
}

/// Runs memlens as a user without privileges.
pub fn unprivileged(sandbox: &Sandbox, arguments: &[&str]) -> Output {
    unprivileged_behind(sandbox, &[], arguments)
}

/// The same, with memlens and its arguments as the last words of the `wrapper` command.
pub fn unprivileged_behind(sandbox: &Sandbox, wrapper: &[&str], arguments: &[&str]) -> Output {
    // SAFETY: it only reads the caller's identity.
    if unsafe { libc::geteuid() } != 0 {
        return sandbox.run(&[wrapper, &[memlens_binary().to_str().unwrap()], arguments].concat());
    }
    // The build directory may be closed to that user.
    for file in [memlens_binary().to_owned(), memlens_binary().with_file_name("libduckdb.so")] {
        let copy = sandbox.root().join(file.file_name().unwrap());
        if file.exists() && !copy.exists() && std::fs::hard_link(&file, &copy).is_err() {
            sandbox.run(&["cp", file.to_str().unwrap(), "."]).success();
        }
    }
    sandbox.run(&["chmod", "777", "."]).success();
    let launch = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"];
    sandbox.run(&[&launch, wrapper, &["./memlens"], arguments].concat())
}

/// Lays out the sensors of a phone with three kinds of core, which draws 2 W from its battery.
pub fn phone(sandbox: &Sandbox) -> String {
    for (core, limit) in [(0, 1_800_000), (1, 2_400_000), (2, 3_200_000)] {
        let directory = format!("phone/sys/devices/system/cpu/cpu{core}/cpufreq");
        sandbox.write(&format!("{directory}/cpuinfo_max_freq"), format!("{limit}\n"));
        sandbox.write(&format!("{directory}/scaling_cur_freq"), format!("{}\n", limit / 2));
    }
    for (path, text) in [
        ("thermal/thermal_zone0/type", "cpu-0-0"),
        ("thermal/thermal_zone0/temp", "45500"),
        ("kgsl/kgsl-3d0/gpuclk", "680000000"),
        ("kgsl/kgsl-3d0/gpubusy", "     30     120"),
        ("power_supply/battery/status", "Discharging"),
        ("power_supply/battery/current_now", "-500000"),
        ("power_supply/battery/voltage_now", "4000000"),
    ] {
        sandbox.write(&format!("phone/sys/class/{path}"), format!("{text}\n"));
    }
    sandbox.path("phone")
}

/// The names in one column of a query's result.
#[track_caller]
pub fn names(sandbox: &Sandbox, query: &str) -> Vec<String> {
    sandbox.sql(query).iter().map(|row| row["name"].as_str().expect("a name").to_owned()).collect()
}

#[track_caller]
pub fn assert_near(actual: u64, expected: u64, percent: u64) {
    assert!(
        actual.abs_diff(expected) * 100 <= expected * percent,
        "{actual} is not within {percent} % of {expected}"
    );
}
