//! Runs the complete access stream through the caches. It sees site ids only: the sites themselves
//! are described after the program has ended.

use super::cache::{Cache, TLB_WAYS, tlb_key};
use super::first_level::FirstLevel;
use super::{Misses, Simulate};
use crate::address_space::{LINE_BITS, Spaces, line_key};
use crate::footprint::{ExactFootprints, Recorder};
use crate::run::Run;
use memlens_rows::{LINE_BYTES, Machine, SiteId, StreamPiece, TOUCH_SITE_SHIFT};
use rustc_hash::FxHashMap;

/// Threads take turns on this many cores, which bounds the memory however many there are.
pub const CORES: usize = 16;
/// About as many reads as a processor has in flight.
const OVERLAPPED: usize = 16;

struct Core {
    l1: FirstLevel,
    l2: Cache,
    tlb: Cache,
}

/// What lies beyond the first level, and is reached seldom.
struct Outer {
    llc: Cache,
    page_shift: u32,
    /// By [`SiteId`]: the misses of L1, L2, the last level and the TLB.
    misses: Vec<[u64; 4]>,
    /// Lines that one core's L1 has missed, in order.
    waiting: Vec<(SiteId, u64)>,
}

pub struct Simulator {
    machine: Machine,
    spaces: Spaces,
    core_of: FxHashMap<u32, usize>,
    cores: Vec<Core>,
    outer: Outer,
    footprints: Recorder,
    /// Counts the lines touched.
    clock: u64,
}

impl Simulator {
    pub fn new(machine: &Machine) -> Self {
        Self {
            machine: machine.clone(),
            spaces: Spaces::default(),
            core_of: FxHashMap::default(),
            cores: Vec::new(),
            outer: Outer {
                llc: Cache::of(&machine.llc),
                page_shift: machine.page_bytes.ilog2() - LINE_BITS,
                misses: Vec::new(),
                waiting: Vec::new(),
            },
            footprints: Recorder::new(),
            clock: 0,
        }
    }

    /// The misses by site, and the footprints.
    pub fn finish(self, run: &Run) -> (Vec<Option<Misses>>, ExactFootprints) {
        let footprints = self.footprints.finish(run);
        let misses = (0..).zip(&run.sites).map(|(number, site)| {
            let counts = self.outer.misses.get(site.id.index()).copied().unwrap_or_default();
            footprints.lines(&[number]).map(|_| counts.map(|count| count as f64))
        });
        (misses.collect(), footprints)
    }
}

impl Simulate for Simulator {
    /// Waking a thread takes tens of microseconds in a VM, and simulating so many touches far longer.
    const CHUNK_TOUCHES: usize = 32 << 10;
    const CHUNKS_AHEAD: usize = 16;

    fn feed(&mut self, StreamPiece { pid, thread, touches, .. }: StreamPiece<'_>) {
        let space = line_key(self.spaces.of(pid).place(0));
        let next = self.core_of.len() % CORES;
        let number = *self.core_of.entry(thread).or_insert(next);
        if number == self.cores.len() {
            let Machine { l1, l2, tlb_entries, .. } = &self.machine;
            let tlb = Cache::new(u64::from(*tlb_entries), TLB_WAYS);
            let l1 = FirstLevel::new(l1.bytes / LINE_BYTES, l1.ways);
            self.cores.push(Core { l1, l2: Cache::of(l2), tlb });
        }
        let core = &mut self.cores[number];
        self.footprints.enter(space);
        let line_of = |touch: u64| space | touch & ((1 << TOUCH_SITE_SHIFT) - 1);
        let mut next = 0;
        while next < touches.len() {
            // Nearly all touches end here, in a loop that calls nothing.
            let (mut l1, mut recent) = (core.l1.open(), self.footprints.recent());
            while let Some(&touch) = touches.get(next)
                && recent.add(touch)
                && l1.surely_hits(line_of(touch), self.clock + 1 + next as u64)
            {
                next += 1;
            }
            let Some(&touch) = touches.get(next) else { break };
            next += 1;
            self.footprints.add(touch);
            let (line, now) = (line_of(touch), self.clock + next as u64);
            if !core.l1.open().surely_hits(line, now) && !core.l1.hits(line, now) {
                self.outer.waiting.push((SiteId((touch >> TOUCH_SITE_SHIFT) as u32), line));
            }
        }
        self.outer.serve(core);
        self.clock += touches.len() as u64;
    }
}

impl Outer {
    /// The TLB is asked only here. It holds more pages than L1 holds lines, so a line in L1 nearly
    /// always has its page in the TLB.
    fn serve(&mut self, core: &mut Core) {
        self.waiting.retain(|&(site, line)| {
            if site.index() >= self.misses.len() {
                self.misses.resize(site.index() + 1, [0; 4]);
            }
            let (misses, goes_on) = (&mut self.misses[site.index()], core.l2.access(line).is_err());
            misses[0] += 1;
            misses[1] += u64::from(goes_on);
            misses[3] += u64::from(core.tlb.access(tlb_key(line >> self.page_shift)).is_err());
            goes_on
        });
        // The last level's tags outgrow the real caches, and each look-up would wait for its own.
        for group in self.waiting.chunks(OVERLAPPED) {
            group.iter().for_each(|&(_, line)| self.llc.prefetch(line));
            for &(site, line) in group {
                self.misses[site.index()][2] += u64::from(self.llc.access(line).is_err());
            }
        }
        self.waiting.clear();
    }
}
