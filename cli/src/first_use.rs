//! Calibrates the machine the first time that a run is priced.

use crate::render::tell;
use memlens_collector::machine::Attempt;
use memlens_model::Analysis;
use std::process::{Command, Stdio};

/// Call it when the program has ended, so that the two do not disturb each other. Whatever goes
/// wrong, the analysis keeps the machine that it has.
pub fn calibrate(analysis: &mut Analysis) {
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
        analysis.recalibrate(memlens_collector::machine::current());
    } else {
        tell(
            "that did not finish, so costs use typical latencies; `memlens calibrate` tries again",
        );
    }
}
