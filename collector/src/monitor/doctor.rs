//! Tries what the monitor relies on, and says how to get what is missing.

use super::bpf::Bpf;
use super::perf_events::PerfEvents;
use crate::Check;
use crate::conditions::MemoryLimit;
use memlens_os::procfs;
use std::io;

pub fn perf_remedy(cause: &io::Error) -> &'static str {
    match cause.raw_os_error() {
        Some(libc::EMFILE) => "Raise `ulimit -n`.",
        _ if procfs::forbids_perf_events() => "Run `sudo sysctl kernel.perf_event_paranoid=2`.",
        Some(libc::EACCES) => "Record as the process's owner, or as root.",
        _ => "In a container, start it with `--cap-add PERFMON`.",
    }
}

pub fn checks() -> Vec<Check> {
    let faults = PerfEvents::open(&[0], true, true).err();
    let faults =
        faults.map(|cause| (format!("`record --io` sees no faults: {cause}"), perf_remedy(&cause)));
    let bpf = Bpf::load(false, false).err().map(|reason| {
        let detail = format!("`record --io` sees no system calls or requests, and USDT probes need the tracer: {reason}");
        (detail, "Record as root, on Linux 5.15 or later.")
    });
    let limit = MemoryLimit::create(1 << 30).err().map(|error| (error.to_string(), ""));
    let sensors = crate::sensors::local_kinds();
    let no_sensors = "`record --system` finds only CPU load and memory, as in most VMs";
    vec![
        Check::new("page faults", "`record --io` sees each fault and wait", faults),
        Check::new("eBPF", "`record --io` sees system calls, readahead and block requests", bpf),
        Check::new("memory limit", "`record --memory` can make a cgroup", limit),
        Check::new(
            "sensors",
            &format!("`record --system` reads {}", sensors.join(", ")),
            sensors.is_empty().then(|| (no_sensors.into(), "")),
        ),
    ]
}
