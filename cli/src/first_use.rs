//! Calibrates the machine the first time that a run is priced.

use crate::render::tell;
use memlens_collector::machine::Attempt;
use std::process::{Command, Stdio};

/// Call it before the program starts: the simulation needs the sizes of the caches, and the two must
/// not disturb each other. Whatever goes wrong, there is still the machine as it reports itself.
pub fn calibrate() {
    if std::env::var_os("MEMLENS_CALIBRATE").is_some_and(|value| value == "0") {
        return;
    }
    let Some(attempt) = Attempt::begin() else { return };
    tell("measuring this machine's caches, which takes a few seconds and is kept for later runs");
    // A process of its own: under a memory limit it may be killed, and the run must not go with it.
    let measured = std::env::current_exe().and_then(|memlens| {
        let mut command = Command::new(memlens);
        command.arg("calibrate").stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
        command.status()
    });
    if measured.is_ok_and(|status| status.success()) {
        attempt.succeed();
    } else {
        tell(
            "that did not finish, so costs use typical latencies; `memlens calibrate` tries again",
        );
    }
}
