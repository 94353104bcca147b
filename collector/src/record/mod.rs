//! Records a process, with the tracer or without, and turns what was seen into rows.

#[cfg(target_os = "linux")]
mod hardware;
#[cfg(target_os = "linux")]
mod native;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod linux;

use crate::{Check, Progress, RecordError, RecordOptions, Recording, Source};
use memlens_rows::Sink;

/// Runs or attaches to the target, and hands its rows to `sink`. From then on this process catches
/// SIGINT and SIGTERM, so that they cannot lose the run.
pub fn record(
    options: &RecordOptions,
    sink: &mut dyn Sink,
    progress: &mut dyn FnMut(&Progress),
) -> Result<Recording, RecordError> {
    match options.source {
        #[cfg(target_os = "linux")]
        Source::None => native::record(options, sink, progress),
        #[cfg(all(target_os = "linux", not(target_arch = "x86_64")))]
        Source::Auto if !hardware::is_available() => native::record(options, sink, progress),
        #[cfg(all(target_os = "linux", not(target_arch = "x86_64")))]
        Source::Auto => hardware::record(options, sink, progress),
        #[cfg(target_os = "linux")]
        Source::Perf => hardware::record(options, sink, progress),
        #[cfg(not(target_os = "linux"))]
        Source::Perf => Err(RecordError::SamplingNeedsLinux),
        #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
        _ => linux::record(options, sink, progress),
        #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
        _ => Err(RecordError::NoTracer),
    }
}

/// Calls `announce` and waits, if the latest recording's command has outlasted its duration. Returns
/// its status as a shell gives it.
pub fn wait_for_command(announce: impl FnOnce()) -> Option<i32> {
    #[cfg(target_os = "linux")]
    return native::wait_for_command(announce);
    #[cfg(not(target_os = "linux"))]
    None
}

pub fn doctor() -> Vec<Check> {
    #[cfg(all(target_os = "linux", target_arch = "x86_64"))]
    let checks = linux::doctor().into_iter();
    #[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
    let checks = {
        let remedy = "Record on x86-64 Linux, and read the store here.";
        let missing = ("the tracer does not run on this system".into(), remedy);
        [Check::new("tracer", "", Some(missing))].into_iter()
    };
    #[cfg(target_os = "linux")]
    let checks = checks.chain([hardware::check()]).chain(crate::monitor::checks());
    checks.collect()
}
