//! The load and memory of the machine and of the program, by llm_rs2's definitions.

use super::snapshot::Snapshot;
use memlens_os::load::Ticks;
use memlens_os::processors::{ONLINE, parse_list};
use memlens_os::procfs::{Status, parse_stat_field};

pub const PATTERNS: &[&str] = &["/proc/stat", "/proc/meminfo", ONLINE];
/// Less than a few ticks' time says nothing of a load.
const LEAST_INTERVAL_NS: i64 = 20_000_000;
const MIB: f64 = (1 << 20) as f64;

/// What the numbers in `/proc` count.
#[derive(Debug, Clone, Copy, Default)]
pub struct Units {
    pub page_bytes: u64,
    pub ticks_per_second: u64,
}

/// From `/proc/PID/stat`.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct ProcessStat {
    pub pid: u32,
    pub parent: u32,
    /// With those of the children that it has waited for.
    ticks: u64,
    resident_pages: u64,
}

impl ProcessStat {
    /// `None` also for a process that has ended.
    pub fn parse(text: &str) -> Option<Self> {
        let number = |field| parse_stat_field::<u64>(text, field);
        let is_alive = parse_stat_field(text, 3) != Some('Z');
        Some(Self {
            pid: text.split(' ').next()?.parse().ok().filter(|_| is_alive)?,
            parent: number(4)? as u32,
            ticks: (14..=17).try_fold(0u64, |sum, field| sum.checked_add(number(field)?))?,
            resident_pages: number(24)?,
        })
    }
}

#[derive(Default)]
pub struct Usage {
    units: Units,
    /// Busy and all ticks.
    machine: Option<(f64, f64)>,
    program: Option<(i64, f64)>,
}

impl Usage {
    pub fn new(units: Units) -> Self {
        Self { units, machine: None, program: None }
    }

    /// Names, values and units. A load needs an earlier reading.
    pub fn read(
        &mut self,
        time: i64,
        files: &Snapshot,
        program: &[ProcessStat],
    ) -> Vec<(&'static str, f64, &'static str)> {
        let pages: f64 = program.iter().map(|process| process.resident_pages as f64).sum();
        let resident = pages * self.units.page_bytes as f64 / MIB;
        let all = [
            ("cpu_load_percent", self.machine_load(files), "%"),
            ("mem_used_mb", memory_used(files), "MiB"),
            ("process_cpu_percent", self.program_load(time, files, program), "%"),
            ("process_mem_mb", (pages > 0.0).then_some(resident), "MiB"),
        ];
        all.into_iter().filter_map(|(name, value, unit)| Some((name, value?, unit))).collect()
    }

    fn machine_load(&mut self, files: &Snapshot) -> Option<f64> {
        let Ticks { busy, all, .. } = Ticks::parse(files.text("/proc/stat")?)?;
        let (busy_before, all_before) = self.machine.replace((busy, all))?;
        (all > all_before)
            .then(|| (100.0 * (busy - busy_before) / (all - all_before)).clamp(0.0, 100.0))
    }

    /// As a share of all cores.
    fn program_load(
        &mut self,
        time: i64,
        files: &Snapshot,
        program: &[ProcessStat],
    ) -> Option<f64> {
        let ticks = program.iter().map(|process| process.ticks as f64).reduce(|a, b| a + b)?;
        let (since, before) = self.program.replace((time, ticks))?;
        let cores = parse_list(files.text(ONLINE)?).len().max(1) as f64;
        let seconds = (ticks - before) / self.units.ticks_per_second.max(1) as f64;
        let share = seconds * 1e9 / (time - since) as f64 / cores;
        (ticks >= before && time - since > LEAST_INTERVAL_NS).then_some(100.0 * share.min(1.0))
    }
}

fn memory_used(files: &Snapshot) -> Option<f64> {
    let memory = Status(files.text("/proc/meminfo")?.into());
    let free = memory.bytes("MemAvailable").or_else(|| memory.bytes("MemFree"))?;
    Some((memory.bytes("MemTotal")? as f64 - free as f64) / MIB)
}
