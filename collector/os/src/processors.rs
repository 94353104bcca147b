//! The machine's processors and their caches.

use crate::procfs::setting;

pub const ONLINE: &str = "/sys/devices/system/cpu/online";

/// The numbers of a list such as `0-3,8`.
pub fn parse_list(list: &str) -> Vec<usize> {
    let range = |part: &str| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse::<u16>().ok()?..=last.parse().ok()?)
    };
    list.trim().split(',').filter_map(range).flatten().map(usize::from).collect()
}

pub struct ReportedCache {
    pub level: Option<u32>,
    pub is_for_instructions: bool,
    pub bytes: u64,
    pub ways: Option<u32>,
    /// The same for all processors that share it.
    pub identity: (usize, Option<String>),
}

pub fn caches(cpu: usize) -> impl Iterator<Item = ReportedCache> {
    let path =
        move |index, name| format!("/sys/devices/system/cpu/cpu{cpu}/cache/index{index}/{name}");
    let kinds =
        (0..).map_while(move |index| Some((index, setting::<String>(path(index, "type"))?)));
    kinds.filter_map(move |(index, kind)| {
        Some(ReportedCache {
            level: setting(path(index, "level")),
            is_for_instructions: kind == "Instruction",
            bytes: parse_size(&setting::<String>(path(index, "size"))?)?,
            ways: setting(path(index, "ways_of_associativity")),
            identity: (index, setting(path(index, "shared_cpu_list"))),
        })
    })
}

fn parse_size(text: &str) -> Option<u64> {
    let (digits, unit) = match text.strip_suffix('K') {
        Some(digits) => (digits, 1 << 10),
        None => text.strip_suffix('M').map_or((text, 1), |digits| (digits, 1 << 20)),
    };
    digits.parse::<u64>().ok()?.checked_mul(unit)
}

#[cfg(target_os = "linux")]
pub use linux::*;

#[cfg(target_os = "linux")]
mod linux {
    use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity, sched_yield};

    pub fn online() -> Vec<usize> {
        let listed = super::parse_list(&std::fs::read_to_string(super::ONLINE).unwrap_or_default());
        // SAFETY: no pointers are involved.
        let count = unsafe { libc::sysconf(libc::_SC_NPROCESSORS_ONLN) }.max(1) as usize;
        if listed.is_empty() { (0..count).collect() } else { listed }
    }

    /// Those on which this thread may run.
    pub fn allowed() -> Vec<usize> {
        let set = sched_getaffinity(None).unwrap_or_default();
        (0..CpuSet::MAX_CPU).filter(|&cpu| set.is_set(cpu)).collect()
    }

    /// Moves this thread to a processor for the time of `work`, as far as it may go there.
    pub fn run_on<T>(cpu: usize, work: impl FnOnce() -> T) -> Option<T> {
        let before = sched_getaffinity(None).ok().filter(|_| cpu < CpuSet::MAX_CPU)?;
        let mut only = CpuSet::new();
        only.set(cpu);
        let _ = sched_setaffinity(None, &only);
        sched_yield();
        let result = work();
        let _ = sched_setaffinity(None, &before);
        Some(result)
    }
}

#[cfg(not(target_os = "linux"))]
pub fn allowed() -> Vec<usize> {
    vec![0]
}

#[cfg(not(target_os = "linux"))]
pub fn run_on<T>(_: usize, work: impl FnOnce() -> T) -> Option<T> {
    Some(work())
}
