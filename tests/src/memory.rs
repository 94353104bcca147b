//! The peak memory of a command with all its descendants.

use crate::Running;
use std::fs;
use std::time::Duration;

/// In bytes. Proportional set sizes add up without counting the shared code cache twice. A spike
/// between two readings still shows in its process's own high-water mark.
pub fn peak_until_end(running: &Running) -> u64 {
    let mut peak = 0;
    while !running.has_ended() {
        let family = family(running.pid());
        let together = family.iter().map(|&pid| number(pid, "smaps_rollup", "Pss:")).sum();
        let highest = family.iter().map(|&pid| number(pid, "status", "VmHWM:")).max();
        peak = peak.max(together).max(highest.unwrap_or(0));
        std::thread::sleep(Duration::from_millis(10));
    }
    peak * 1024
}

fn family(root: u32) -> Vec<u32> {
    let entries = fs::read_dir("/proc").expect("/proc is mounted").flatten();
    let parents: Vec<(u32, u64)> = entries
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .map(|pid| (pid, number(pid, "status", "PPid:")))
        .collect();
    let mut family = vec![root];
    let mut next = 0;
    while let Some(&member) = family.get(next) {
        let children = parents.iter().filter(|&&(_, parent)| parent == u64::from(member));
        family.extend(children.map(|&(pid, _)| pid));
        next += 1;
    }
    family
}

/// 0 if the process has gone.
fn number(pid: u32, file: &str, label: &str) -> u64 {
    let text = fs::read_to_string(format!("/proc/{pid}/{file}")).unwrap_or_default();
    let value = text.lines().find_map(|line| line.strip_prefix(label)?.split_whitespace().next());
    value.and_then(|value| value.parse().ok()).unwrap_or(0)
}
