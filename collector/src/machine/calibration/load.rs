//! Tells whether other work ran beside a measurement.

use memlens_os::procfs::parse_stat_field;
use std::time::Instant;

/// Others may use this share of the other processors, and take this share of ours.
const MOST_OTHERS: f64 = 0.5;
const MOST_WAITING: f64 = 0.1;
/// The unit of `/proc/stat`, on every architecture that Linux still runs on.
const TICKS_PER_SECOND: f64 = 100.0;

/// Seconds of processor time so far: of this process, of the whole machine, and taken by a hypervisor.
#[derive(Clone, Copy)]
struct Used {
    own: f64,
    all: f64,
    stolen: f64,
    processors: f64,
}

pub struct Watch {
    began: Instant,
    used: Option<Used>,
}

impl Watch {
    pub fn start() -> Self {
        Self { began: Instant::now(), used: used() }
    }

    /// Where the system does not say, the machine is taken to be idle.
    pub fn was_busy(&self) -> bool {
        let Some((before, after)) = self.used.zip(used()) else { return false };
        let seconds = self.began.elapsed().as_secs_f64();
        let own = after.own - before.own;
        let others = after.all - before.all - own;
        let waiting = seconds - own + (after.stolen - before.stolen) / after.processors;
        waiting > MOST_WAITING * seconds
            || others > MOST_OTHERS * (after.processors - 1.0).max(1.0) * seconds
    }
}

fn used() -> Option<Used> {
    let read = |path| std::fs::read_to_string(path).ok();
    let seconds = |text: &str| -> Vec<f64> {
        text.split_whitespace()
            .map(|ticks| ticks.parse().unwrap_or(0.0) / TICKS_PER_SECOND)
            .collect()
    };
    let (machine, process) = (read("/proc/stat")?, read("/proc/self/stat")?);
    let [own_user, own_system] = [14, 15].map(|field| parse_stat_field::<f64>(&process, field));
    let own = (own_user? + own_system?) / TICKS_PER_SECOND;
    let [_, user, nice, system, _, _, _, _, stolen, ..] = seconds(machine.lines().next()?)[..]
    else {
        return None;
    };
    let processors =
        machine.lines().skip(1).filter(|line| line.starts_with("cpu")).count().max(1) as f64;
    Some(Used { own, all: user + nice + system, stolen, processors })
}

/// Whether more is running right now than a measurement could bear.
pub fn is_busy_now() -> bool {
    let running = || -> Option<f64> {
        let text = std::fs::read_to_string("/proc/loadavg").ok()?;
        text.split([' ', '/']).nth(3)?.parse().ok()
    };
    running()
        .zip(used())
        .is_some_and(|(running, used)| running - 1.0 > MOST_OTHERS * (used.processors - 1.0))
}
