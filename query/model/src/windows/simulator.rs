//! Runs windows through caches that last from one to the next. The start of each only warms them.

use super::aged_cache::{AgedCache, Outcomes};
use super::sightings::{Repeats, Sightings};
use crate::address_space::{LINE_BITS, Spaces, line_key};
use crate::misses::{CORES, Cache, FirstLevel, Simulate, TLB_WAYS, tlb_key};
use memlens_rows::{FIXED_SITE, LINE_BYTES, Machine, StreamPiece, StreamWindow, TOUCH_SITE_SHIFT};
use rustc_hash::FxHashMap;

/// One such part of a window warms the caches.
const WARM_UP_PARTS: u64 = 3;
/// The sightings that are kept for footprints, and for the last level. Each takes 40 bytes.
const SITE_SIGHTINGS: usize = 512 << 10;
const MISS_SIGHTINGS: usize = 128 << 10;
const LINE_MASK: u64 = (1 << TOUCH_SITE_SHIFT) - 1;

struct Core {
    l1: FirstLevel,
    l2: AgedCache,
    tlb: AgedCache,
}

/// What a site did once windows were warm. All but `samples` are weighted.
#[derive(Debug, Clone, Copy, Default)]
pub struct SiteSums {
    pub samples: u64,
    pub touches: f64,
    pub l1_misses: f64,
    pub l2: Outcomes,
    pub tlb: Outcomes,
}

/// A site's misses in one window, as simulated.
#[derive(Debug, Clone, Copy, Default)]
pub struct SiteMisses {
    pub site: u32,
    l1: u32,
    pub l2: u32,
    pub llc: u32,
}

pub struct WindowOutcome {
    pub pid: u32,
    /// How many of the run's accesses each touch stands for, by the tracer's estimate.
    pub weight: f64,
    /// Of the sites that missed L2.
    pub misses: Vec<SiteMisses>,
}

/// The window at hand.
struct Current {
    row: StreamWindow,
    pid: u32,
    /// The start of the one before.
    previous: u64,
    core: usize,
    /// When it is warm, by the simulator's clock.
    warm_at: u64,
}

pub struct WindowSimulator {
    machine: Machine,
    spaces: Spaces,
    core_of: FxHashMap<u32, usize>,
    cores: Vec<Core>,
    llc: Cache,
    /// Counts the touches.
    clock: u64,
    current: Option<Current>,
    /// Of the window at hand, by site id: its touches, and its outcomes in L2 and the TLB.
    touches: Vec<u32>,
    misses: FxHashMap<u32, (SiteMisses, [Outcomes; 2])>,
    /// By site id.
    pub(super) sums: Vec<SiteSums>,
    pub(super) outcomes: Vec<WindowOutcome>,
    pub(super) of_sites: Sightings,
    /// The lines that L2 missed, whichever the site.
    pub(super) of_misses: Sightings,
}

impl WindowSimulator {
    pub fn new(machine: &Machine) -> Self {
        let (spaces, core_of, cores, touches, misses, sums, outcomes) = Default::default();
        Self {
            machine: machine.clone(),
            spaces,
            core_of,
            cores,
            llc: Cache::of(&machine.llc),
            clock: 0,
            current: None,
            touches,
            misses,
            sums,
            outcomes,
            of_sites: Sightings::new(SITE_SIGHTINGS, Repeats::Dropped),
            of_misses: Sightings::new(MISS_SIGHTINGS, Repeats::Kept),
        }
    }

    fn begin_window(&mut self, row: StreamWindow, pid: u32, thread: u32) {
        let previous = self.current.as_ref().map_or(0, |it| it.row.start);
        self.end_window_before(Some(row.start));
        let next = self.core_of.len() % CORES;
        let core = *self.core_of.entry(thread).or_insert(next);
        if core == self.cores.len() {
            let Machine { l1, l2, tlb_entries, .. } = &self.machine;
            self.cores.push(Core {
                l1: FirstLevel::new(l1.bytes / LINE_BYTES, l1.ways),
                l2: AgedCache::new(l2.bytes / LINE_BYTES, l2.ways),
                tlb: AgedCache::new(u64::from(*tlb_entries), TLB_WAYS),
            });
        }
        let Core { l2, tlb, .. } = &mut self.cores[core];
        [l2, tlb].into_iter().for_each(|cache| cache.begin_window(self.clock + 1));
        let warm_at = self.clock + (row.length / WARM_UP_PARTS).max(1);
        self.current = Some(Current { row, pid, previous, core, warm_at });
    }

    pub(super) fn end_window(&mut self) {
        self.end_window_before(None);
    }

    /// A window stands for the run from halfway to the one before, to halfway to the `next`.
    fn end_window_before(&mut self, next: Option<u64>) {
        let Some(Current { row, pid, previous, warm_at, .. }) = self.current.take() else { return };
        // One that was cut short would give a few touches a large weight.
        let measured = self.clock.saturating_sub(warm_at);
        let is_kept = measured > 0 && measured >= row.length / WARM_UP_PARTS / 4;
        let number = is_kept.then_some(self.outcomes.len() as u32);
        [&mut self.of_sites, &mut self.of_misses].into_iter().for_each(|it| it.end_window(number));
        if is_kept {
            let next = next.unwrap_or(row.start.saturating_add(row.start.saturating_sub(previous)));
            let stretch = (next.saturating_sub(previous) / 2).max(measured);
            self.add_to_sums(pid, stretch as f64 / measured as f64);
        }
    }

    fn add_to_sums(&mut self, pid: u32, weight: f64) {
        self.sums.resize(self.touches.len(), SiteSums::default());
        for (site, &touches) in self.touches.iter().enumerate().filter(|it| *it.1 > 0) {
            self.sums[site].samples += u64::from(touches);
            self.sums[site].touches += weight * f64::from(touches);
        }
        let mut misses = Vec::new();
        for (&site, (own, [l2, tlb])) in &self.misses {
            let Some(sums) = self.sums.get_mut(site as usize) else { continue };
            sums.l1_misses += weight * f64::from(own.l1);
            sums.l2.add(l2, weight);
            sums.tlb.add(tlb, weight);
            misses.extend((own.l2 > 0).then_some(SiteMisses { site, ..*own }));
        }
        self.outcomes.push(WindowOutcome { pid, weight, misses });
    }

    fn simulate(&mut self, core: usize, space: u64, touches: &[u64]) {
        let (core, page_shift) =
            (&mut self.cores[core], self.machine.page_bytes.ilog2() - LINE_BITS);
        for (now, &touch) in (self.clock + 1..).zip(touches) {
            let (site, line) = ((touch >> TOUCH_SITE_SHIFT) as u32, space | touch & LINE_MASK);
            if site != FIXED_SITE.0 {
                if site as usize >= self.touches.len() {
                    self.touches.resize(site as usize + 1, 0);
                }
                self.touches[site as usize] = self.touches[site as usize].saturating_add(1);
                self.of_sites.recorder.add(touch);
            }
            if core.l1.open().surely_hits(line, now) || core.l1.hits(line, now) {
                continue;
            }
            let (misses, [l2, tlb]) = self.misses.entry(site).or_default();
            misses.l1 = misses.l1.saturating_add(1);
            core.tlb.hits(tlb_key(line >> page_shift), now, tlb);
            if !core.l2.hits(line, now, l2) {
                misses.l2 = misses.l2.saturating_add(1);
                misses.llc = misses.llc.saturating_add(self.llc.access(line).is_err().into());
                self.of_misses.recorder.add(touch & LINE_MASK);
            }
        }
        self.clock += touches.len() as u64;
    }
}

impl Simulate for WindowSimulator {
    /// Most windows whole. While one is logged, the program and the tracer need a processor each.
    const CHUNK_TOUCHES: usize = 1 << 20;
    const CHUNKS_AHEAD: usize = 2;

    fn feed(&mut self, StreamPiece { pid, thread, window, touches }: StreamPiece<'_>) {
        let Some(row) = window else { return };
        match &self.current {
            // Another thread's log may be read just after a new window has begun.
            Some(current) if row.start < current.row.start => return,
            Some(current) if row.start == current.row.start => {}
            _ => self.begin_window(row, pid, thread),
        }
        let Some(Current { core, warm_at, .. }) = self.current else { return };
        let space = line_key(self.spaces.of(pid).place(0));
        [&mut self.of_sites, &mut self.of_misses]
            .into_iter()
            .for_each(|it| it.recorder.enter(space));
        let warming = warm_at.saturating_sub(self.clock).min(touches.len() as u64);
        let (early, late) = touches.split_at(warming as usize);
        self.simulate(core, space, early);
        if warming > 0 && self.clock == warm_at {
            self.touches.fill(0);
            self.misses.clear();
            [&mut self.of_sites, &mut self.of_misses].into_iter().for_each(Sightings::end_warm_up);
        }
        self.simulate(core, space, late);
    }
}
