//! Lets go of the clients of a recorder that was killed. It told them to wait at their exit until
//! a server has come, and one that hangs up at once will do.

use super::connection::{TICK, greet};
use std::fs;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

/// Holds the recorder's process id in the environment of all that it starts.
pub const RECORDER_VARIABLE: &str = "MEMLENS_TRACY_RECORDER";

/// Returns when no other process has the environment that `recorder` set.
pub fn release_clients(addresses: &[SocketAddr], recorder: u32) {
    let setting = format!("{RECORDER_VARIABLE}={recorder}");
    // A process shows no environment for a moment of its `exec`, so one look is not enough.
    let look_again = || {
        std::thread::sleep(TICK);
        process_with(&setting)
    };
    while let Some(process) = process_with(&setting).or_else(look_again) {
        while has(&process, &setting) {
            for &address in addresses {
                greet(address, &mut || has(&process, &setting));
            }
            std::thread::sleep(4 * TICK);
        }
    }
}

fn process_with(setting: &str) -> Option<PathBuf> {
    let is_other = |name: &str| name.parse().is_ok_and(|pid: u32| pid != std::process::id());
    let entries = fs::read_dir("/proc").ok()?.flatten();
    let others = entries.filter(|entry| entry.file_name().to_str().is_some_and(is_other));
    others.map(|entry| entry.path()).find(|process| has(process, setting))
}

fn has(process: &Path, setting: &str) -> bool {
    let environment = fs::read(process.join("environ")).unwrap_or_default();
    environment.split(|&byte| byte == 0).any(|entry| entry == setting.as_bytes())
}
