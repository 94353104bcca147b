//! How busy the machine is, from `/proc/stat` and `/proc/loadavg`.

use crate::procfs::{parse_stat_field, whole};

/// The time of all processors so far.
#[derive(Clone, Copy)]
pub struct Ticks {
    pub in_programs: f64,
    /// By a hypervisor.
    pub stolen: f64,
    /// With interrupts and stolen time.
    pub busy: f64,
    pub all: f64,
}

impl Ticks {
    /// From the start of a `/proc/stat`, which may be a phone's.
    pub fn parse(stat: &str) -> Option<Self> {
        let fields = stat.lines().next()?.strip_prefix("cpu ")?.split_whitespace();
        // The guests' ticks, which follow, are part of these. Old kernels have only the first four.
        let ticks: Vec<f64> = fields.take(8).filter_map(|field| field.parse().ok()).collect();
        let [user, nice, system, idle, ..] = ticks[..] else { return None };
        let [waiting, stolen] = [4, 7].map(|at| ticks.get(at).copied().unwrap_or(0.0));
        let all = ticks.iter().sum();
        Some(Self { in_programs: user + nice + system, stolen, busy: all - idle - waiting, all })
    }
}

#[derive(Clone, Copy)]
pub struct Load {
    pub machine: Ticks,
    /// Of this process.
    pub own_ticks: f64,
    pub processors: f64,
    /// The threads that run or wait for a processor.
    pub runnable: f64,
}

impl Load {
    pub fn now() -> Option<Self> {
        let (machine, own) = (whole("/proc/stat"), whole("/proc/self/stat"));
        let [user, system] = [14, 15].map(|field| parse_stat_field::<f64>(&own, field));
        let processors = machine.lines().skip(1).filter(|line| line.starts_with("cpu"));
        Some(Self {
            machine: Ticks::parse(&machine)?,
            own_ticks: user? + system?,
            processors: processors.count().max(1) as f64,
            runnable: whole("/proc/loadavg").split([' ', '/']).nth(3)?.parse().ok()?,
        })
    }
}
