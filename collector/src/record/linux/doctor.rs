//! Tries what recording relies on, and says how to get what is missing.

use crate::Check;
use memlens_os::{ownership, procfs};
use std::path::Path;

pub fn doctor() -> Vec<Check> {
    let ptrace = memlens_tracer::probe_ptrace().err().map(|error| error.to_string());
    let attach = match procfs::ptrace_scope() {
        _ if ptrace.is_some() => {
            Some(("`record --pid` needs ptrace too".into(), "Allow ptrace, as above."))
        }
        scope @ 1.. if ownership::user() != 0 => Some((
            format!("`record --pid` is refused, because kernel.yama.ptrace_scope is {scope}"),
            "Run `sudo sysctl kernel.yama.ptrace_scope=0`, or record as root.",
        )),
        _ => None,
    };
    let timer = memlens_tracer::probe_timer().err().map(|cause| {
        let remedy = if procfs::forbids_perf_events() {
            "Run `sudo sysctl kernel.perf_event_paranoid=2`."
        } else {
            "In a container, start it with `--cap-add PERFMON`."
        };
        (format!("time is sampled by interrupting threads, which is coarser, because perf_event_open fails: {cause}"), remedy)
    });
    let debug_info = (!Path::new("/usr/lib/debug/.build-id").is_dir()).then(|| {
        (
            "system libraries show by symbol, without lines".into(),
            "Install their debug packages, such as libc6-dbg.",
        )
    });
    vec![
        Check::new(
            "ptrace",
            "`record -- COMMAND` counts and samples accesses",
            ptrace.as_deref().map(|remedy| ("nothing can be recorded".into(), remedy)),
        ),
        Check::new("attach", "`record --pid` attaches to your running processes", attach),
        Check::new(
            "perf_event",
            "time is sampled by the kernel's timer; no hardware counters are needed",
            timer,
        ),
        Check::new(
            "debug packages",
            "system libraries that have one show with source lines",
            debug_info,
        ),
    ]
}
