//! Records a process, with the tracer or without, and turns what was seen into rows.

mod allocator_name;
#[cfg(target_os = "linux")]
mod hardware;
#[cfg(target_os = "linux")]
mod native;
mod options;

pub use allocator_name::{AllocatorName, BlockSize};
pub use options::*;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod linux;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
use linux as traced;

#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
mod elsewhere;
#[cfg(not(all(target_os = "linux", target_arch = "x86_64")))]
use elsewhere as traced;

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
        Source::Perf => Err(RecordError::Trace(
            "hardware sampling needs Linux. Record there, and read the store here.".into(),
        )),
        _ => traced::record(options, sink, progress),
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
    let checks = traced::doctor().into_iter();
    #[cfg(target_os = "linux")]
    let checks = checks.chain([hardware::check()]).chain(crate::monitor::checks());
    checks.collect()
}
