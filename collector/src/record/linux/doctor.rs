//! Tries what recording relies on, and says how to get what is missing.

use crate::Check;
use std::path::Path;

fn setting(name: &str) -> Option<i32> {
    std::fs::read_to_string(format!("/proc/sys/kernel/{name}")).ok()?.trim().parse().ok()
}

fn check(name: &'static str, gives: &str, missing: Option<(String, String)>) -> Check {
    match missing {
        None => Check { name, available: true, detail: gives.into(), remedy: None },
        Some((detail, remedy)) => Check { name, available: false, detail, remedy: Some(remedy) },
    }
}

pub fn doctor() -> Vec<Check> {
    let ptrace = memlens_tracer::probe_ptrace().err().map(|error| error.to_string());
    let is_root = std::fs::metadata("/proc/self")
        .is_ok_and(|own| std::os::unix::fs::MetadataExt::uid(&own) == 0);
    let attach = match setting("yama/ptrace_scope") {
        _ if ptrace.is_some() => {
            Some(("`record --pid` needs ptrace too".into(), "Allow ptrace, as above.".into()))
        }
        Some(scope @ 1..) if !is_root => Some((
            format!("`record --pid` is refused, because kernel.yama.ptrace_scope is {scope}"),
            "Run `sudo sysctl kernel.yama.ptrace_scope=0`, or record as root.".into(),
        )),
        _ => None,
    };
    let timer = memlens_tracer::probe_timer().err().map(|cause| {
        let remedy = match setting("perf_event_paranoid") {
            Some(3..) => "Run `sudo sysctl kernel.perf_event_paranoid=2`.",
            _ => "In a container, start it with `--cap-add PERFMON`.",
        };
        (format!("time is sampled by interrupting threads, which is coarser, because perf_event_open fails: {cause}"), remedy.into())
    });
    let debug_info = (!Path::new("/usr/lib/debug/.build-id").is_dir()).then(|| {
        (
            "system libraries show by symbol, without lines".into(),
            "Install their debug packages, such as libc6-dbg.".into(),
        )
    });
    vec![
        check(
            "ptrace",
            "`record -- COMMAND` counts and samples accesses",
            ptrace.map(|remedy| ("nothing can be recorded".into(), remedy)),
        ),
        check("attach", "`record --pid` attaches to your running processes", attach),
        check(
            "perf_event",
            "time is sampled by the kernel's timer; no hardware counters are needed",
            timer,
        ),
        check(
            "debug packages",
            "system libraries that have one show with source lines",
            debug_info,
        ),
    ]
}
