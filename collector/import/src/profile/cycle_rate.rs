//! How fast the processor's clock ran, from samples that are a known number of cycles apart.

use super::{MAX_THREADS, Moment};
use rustc_hash::FxHashMap;

/// Of a busy core. A gap that gives another rate holds a wait, or a move to another core.
const PLAUSIBLE_GHZ: std::ops::Range<f64> = 1.0..7.0;
const MAX_GAPS: usize = 1 << 18;

#[derive(Default)]
pub struct CycleRate {
    /// By thread: the time of its last sample.
    last_ns: FxHashMap<Option<u32>, u64>,
    ghz: Vec<f64>,
}

impl CycleRate {
    pub fn add(&mut self, at: Moment, cycles: u64) {
        let has_room = self.ghz.len() < MAX_GAPS && self.last_ns.len() < MAX_THREADS;
        let Some(time) = at.time_ns.filter(|_| has_room) else { return };
        let gap = self.last_ns.insert(at.thread, time).and_then(|last| time.checked_sub(last));
        let ghz = gap.map(|ns| cycles as f64 / ns as f64);
        self.ghz.extend(ghz.filter(|ghz| PLAUSIBLE_GHZ.contains(ghz)));
    }

    /// The median over the gaps.
    pub fn ghz(mut self) -> Option<f64> {
        self.ghz.sort_by(f64::total_cmp);
        self.ghz.get(self.ghz.len() / 2).copied()
    }
}
