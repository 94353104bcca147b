//! The lines or pages that the bursts touch, and each burst's first touch of each.

use super::event::{BurstEvents, Event};
use crate::address_space::LINE_BITS;
use crate::lists::Lists;
use rustc_hash::FxHashMap;

/// A burst's first touch of a unit. Whether that hits depends on what came before the burst.
#[derive(Debug, Clone, Copy)]
pub struct Visit {
    pub event: u32,
    pub unit: u32,
}

#[derive(Default)]
pub struct Units {
    /// The size of a unit, as a power of two.
    pub bits: u32,
    /// By unit: its address, shifted by `bits`.
    pub keys: Vec<u64>,
    /// By burst. Prefetches make no visits, so that a load keeps the misses that it hides.
    pub visits: Lists<Visit>,
}

#[derive(Default)]
struct Numbering {
    units: Units,
    numbers: FxHashMap<u64, u32>,
    /// By unit: one more than the last burst that visited it.
    visited: Vec<u32>,
}

impl Numbering {
    fn number(&mut self, key: u64) -> u32 {
        *self.numbers.entry(key).or_insert_with(|| {
            self.units.keys.push(key);
            self.visited.push(0);
            self.visited.len() as u32 - 1
        })
    }

    fn touch(&mut self, unit: u32, at: usize, event: &Event) {
        let visited = &mut self.visited[unit as usize];
        if *visited != event.burst + 1 && !event.is_prefetch() {
            *visited = event.burst + 1;
            self.units.visits.push(Visit { event: at as u32, unit });
        }
    }
}

impl Units {
    /// Also gives each event the number of its line.
    pub(super) fn of_lines(events: &mut [Event], bursts: &[BurstEvents]) -> Self {
        let mut numbering = Numbering::default();
        // Most events touch a recent line, and the map is too large for the near caches.
        let mut recent = [(u64::MAX, 0u32); 512];
        for burst in bursts {
            for at in burst.events.clone() {
                let key = events[at].address >> LINE_BITS;
                let slot = &mut recent[key as usize % 512];
                if slot.0 != key {
                    *slot = (key, numbering.number(key));
                }
                events[at].line = slot.1;
                numbering.touch(slot.1, at, &events[at]);
            }
            numbering.units.visits.close();
        }
        Self { bits: LINE_BITS, ..numbering.units }
    }

    /// By unit: how many bursts visit it.
    pub fn visit_counts(&self) -> Vec<u32> {
        let mut counts = vec![0; self.keys.len()];
        self.visits.iter().flatten().for_each(|visit| counts[visit.unit as usize] += 1);
        counts
    }

    /// The pages that these lines lie in.
    pub fn pages(&self, events: &[Event], bits: u32) -> Self {
        let mut numbering = Numbering::default();
        let page_of: Vec<u32> =
            self.keys.iter().map(|key| numbering.number(key >> (bits - LINE_BITS))).collect();
        for visits in self.visits.iter() {
            for visit in visits {
                let at = visit.event as usize;
                numbering.touch(page_of[visit.unit as usize], at, &events[at]);
            }
            numbering.units.visits.close();
        }
        Self { bits, ..numbering.units }
    }
}
