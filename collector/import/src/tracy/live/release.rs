//! Lets go of the clients of a recorder that was killed. It told them to wait at their exit until
//! a server has come, and one that hangs up at once will do.

use super::connection::{TICK, greet};
use memlens_os::procfs;
use std::net::SocketAddr;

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
        while has(process, &setting) {
            for &address in addresses {
                let _ = greet(address, &mut || has(process, &setting));
            }
            std::thread::sleep(4 * TICK);
        }
    }
}

fn process_with(setting: &str) -> Option<u32> {
    procfs::processes().into_iter().find(|&pid| pid != std::process::id() && has(pid, setting))
}

fn has(pid: u32, setting: &str) -> bool {
    procfs::text(pid, "environ").split('\0').any(|entry| entry == setting)
}
