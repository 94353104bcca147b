//! The monitor's dealings with the tracer. Code runs from a copy there, so uprobes would never
//! fire, and instruction pointers lie in the code cache.

use super::Monitor;
use super::events::{self, Event, What};
use crate::probes::Probe;
use memlens_import::perf::CodeCache;
use memlens_os::perf::Fields;
use memlens_os::{clock::now_ns, lock};
use memlens_rows::FileOffset;
use memlens_tracer::{ClosingCache, Contents, Hit, Hook, HookKind, Module, Moment, Placed};
use std::os::unix::fs::FileExt;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

/// Set in the tags of the monitor's hooks.
const OWN_TAG: u32 = 1 << 31;
/// For each place in `struct pt_regs`, the register's number in machine code.
const REGISTER_NUMBERS: [usize; 20] =
    [15, 14, 13, 12, 5, 3, 11, 10, 9, 8, 0, 1, 2, 6, 7, 0, 0, 0, 0, 4];
const INSTRUCTION_POINTER: i16 = 16 * 8;
const MAX_TEXT_BYTES: usize = 255;

impl Monitor<'_> {
    /// When the command was started, or `None` for a process that ran already.
    pub fn launched(&self) -> Option<SystemTime> {
        // Files are dated by a clock that lags by up to a tick.
        let started = self.sources.started - Duration::from_millis(10);
        self.options.target.is_launched().then_some(started)
    }

    /// The program waits meanwhile, so the files that it has mapped are still as they were.
    pub fn code_is_about_to_run(&self) {
        if self.options.io {
            lock(&self.live).drain();
        }
    }

    /// `can_fire` is false where most code runs natively.
    pub fn hooks(&self, module: &Module, can_fire: bool) -> Vec<Hook> {
        let Contents::File(file) = &module.contents else { return Vec::new() };
        let live = &mut *lock(&self.live);
        let (_, found) = live.probes.find_in(file);
        if !can_fire && !found.is_empty() {
            live.probes.obstacle =
                Some("they cannot fire while the tracer only visits, as with --light or --pid. Record with --source none, or launch the program without --light".into());
            return Vec::new();
        }
        live.semaphores.insert(module.id, found.clone());
        let mut hooks = Vec::new();
        for probe in &found.probes {
            let tag = OWN_TAG | live.probes.register(probe.clone());
            hooks.push(Hook { offset: FileOffset(probe.offset), kind: HookKind::Point { tag } });
        }
        for function in &found.functions {
            // The probe for its return has the next number.
            let (offset, tag) =
                (function.entry.offset, OWN_TAG | live.probes.register(function.entry.clone()));
            live.probes.register(function.exit(offset));
            hooks.push(Hook { offset: FileOffset(offset), kind: HookKind::Function { tag } });
        }
        hooks
    }

    /// Raises the module's semaphores, as the kernel does for a uprobe.
    pub fn placed(&self, placed: &Placed<'_>) {
        let Some(found) = lock(&self.live).semaphores.get(&placed.module).cloned() else { return };
        for probe in &found.probes {
            let Some(semaphore) = probe.semaphore else { continue };
            let address = probe
                .offset
                .wrapping_add(placed.offset_to_address)
                .wrapping_add(semaphore.distance);
            let mut count = [0; 2];
            if placed.memory.read_exact_at(&mut count, address).is_ok() && count == [0; 2] {
                let _ = placed.memory.write_all_at(&1u16.to_le_bytes(), address);
            }
        }
    }

    pub fn hit(&self, hit: &Hit<'_>) {
        if hit.tag & OWN_TAG == 0 {
            return;
        }
        let is_end = matches!(hit.moment, Moment::Return { .. } | Moment::Unwound { .. });
        let number = (hit.tag & !OWN_TAG) + u32::from(is_end);
        let live = &mut *lock(&self.live);
        let Some(probe) = live.probes.all.get(number as usize) else { return };
        let (arguments, text) = read_arguments(probe, hit);
        let what = What::Hit(Box::new(events::Hit { probe: number, arguments, text }));
        let time = live.origin + hit.time.as_nanos() as u64;
        // A call that was unwound ended at some earlier time, which nobody saw.
        if !matches!(hit.moment, Moment::Unwound { .. }) {
            live.log.push(Event { time, pid: hit.pid, thread: hit.thread, what });
        }
    }

    /// Learns what the positions in a cache stood for, before the tracer forgets.
    pub fn cache_closing(&self, cache: &ClosingCache<'_>) {
        if !self.options.io {
            return;
        }
        let live = &mut *lock(&self.live);
        live.drain();
        let positions = cache.pids.iter().filter_map(|pid| live.faulting.remove(pid)).flatten();
        let closed = closed_cache(cache, positions);
        live.caches.close(cache.pids, &closed);
    }
}

/// What is kept of a cache: the program's addresses for these positions in it.
pub fn closed_cache(cache: &ClosingCache<'_>, positions: impl Iterator<Item = u64>) -> CodeCache {
    let origins = positions.filter_map(|ip| Some((ip, (cache.program_address)(ip)?))).collect();
    CodeCache { until_ns: now_ns(), range: cache.range.clone(), origins: Arc::new(origins) }
}

fn read_arguments(probe: &Probe, hit: &Hit<'_>) -> ([u64; 3], Option<String>) {
    let register = |offset: i16| match offset {
        INSTRUCTION_POINTER => hit.address,
        _ => REGISTER_NUMBERS.get(offset as usize / 8).map_or(0, |&number| hit.registers[number]),
    };
    let read = |address, size: u8| {
        let mut bytes = [0; 8];
        let _ = hit.memory.read_exact_at(&mut bytes[..size.into()], address);
        u64::from_le_bytes(bytes)
    };
    let values = probe.arguments.map(|argument| argument.evaluate(register, read));
    let text = probe.text_argument().and_then(|index| {
        let mut bytes = [0; MAX_TEXT_BYTES];
        let length = hit.memory.read_at(&mut bytes, values[index]).ok()?;
        Some(Fields(&bytes[..length]).text())
    });
    (values, text)
}
