//! The bursts of a run, as one list of events with their lines and pages numbered.

mod event;
mod occupied;
mod strides;
mod units;

pub use event::{BurstEvents, Event};
pub use occupied::{Occupied, runs};
pub use strides::{Addresses, addresses};
pub use units::{Units, Visit};

use crate::address_space::Spaces;
use crate::lists::Lists;
use crate::run::SiteNumbers;
use itertools::Itertools;
use memlens_rows::{AccessKind, Burst};

/// A site with this many events in weighted bursts has no need of the biased ones.
const ENOUGH_EVENTS: u32 = 4;

pub struct Samples {
    pub events: Vec<Event>,
    /// By event: the index of its access in its burst.
    pub places: Vec<u32>,
    /// In order of time.
    pub bursts: Vec<BurstEvents>,
    /// By site: the events that count.
    pub by_site: Lists<u32>,
    pub lines: Units,
    pub occupied: Occupied,
    /// Accesses that were dropped because they name no known site.
    pub strays: u64,
}

impl Samples {
    pub fn new(numbers: &SiteNumbers, sites: usize, mut bursts: Vec<Burst>) -> Self {
        bursts.sort_by_key(|burst| burst.id);
        let mut events: Vec<Event> =
            Vec::with_capacity(bursts.iter().map(|b| b.accesses.len()).sum());
        let mut places = Vec::with_capacity(events.capacity());
        let mut spans = Vec::with_capacity(bursts.len());
        let mut weighted_events = vec![0u32; sites];
        let mut ordinals = rustc_hash::FxHashMap::default();
        let (mut spaces, mut strays) = (Spaces::default(), 0);
        for burst in bursts {
            let (first, space) = (events.len(), spaces.of(burst.pid));
            let weight = if burst.weight > 0.0 { burst.weight.clamp(1.0, 1e15) } else { 0.0 };
            for (place, access) in (0..).zip(&burst.accesses) {
                let Some(site) = numbers.get(access.site) else {
                    strays += 1;
                    continue;
                };
                let (address, stores) =
                    (space.place(access.addr.0), access.kind == AccessKind::Store);
                match events[first..].last_mut() {
                    Some(last)
                        if stores
                            && !last.stores
                            && (last.site, last.address) == (site, address) =>
                    {
                        last.stores = true;
                    }
                    _ => {
                        weighted_events[site as usize] += u32::from(weight > 0.0);
                        places.push(place);
                        events.push(Event {
                            address,
                            site,
                            size: access.size.max(1),
                            burst: spans.len() as u32,
                            line: 0,
                            loads: access.kind == AccessKind::Load,
                            stores,
                            is_second_operand: access.operand != 0,
                            counts: weight > 0.0,
                            is_late: false,
                        });
                    }
                }
            }
            let middle = (first + events.len()).div_ceil(2);
            events[middle..].iter_mut().for_each(|event| event.is_late = true);
            let ordinal: &mut u32 = ordinals.entry((burst.pid, burst.thread)).or_default();
            *ordinal += u32::from(weight > 0.0);
            let (Burst { id, thread, time_ns, .. }, ordinal) = (burst, *ordinal);
            spans.push(BurstEvents {
                events: first..events.len(),
                id,
                thread,
                time_ns,
                ordinal,
                weight,
            });
        }
        let lines = Units::of_lines(&mut events, &spans);
        for event in &mut events {
            event.counts |= weighted_events[event.site as usize] < ENOUGH_EVENTS;
        }
        let counted = (0..).zip(&events).filter(|(_, event)| event.counts);
        let by_site = Lists::group(sites, counted.map(|(at, event)| (event.site, at)));
        let occupied = Occupied::new(&lines, &events);
        Self { events, places, bursts: spans, by_site, lines, occupied, strays }
    }

    pub fn of_site(&self, site: usize) -> impl Iterator<Item = &Event> + Clone {
        self.by_site.get(site).iter().map(|&at| &self.events[at as usize])
    }

    /// The typical distance between those of a thread's bursts that are listed, in order of time.
    /// It tells data that is used now and then from data that is used throughout one phase.
    pub fn spacing(&self, bursts: impl Iterator<Item = u32>) -> f64 {
        let spans = bursts.map(|at| &self.bursts[at as usize]).map(|it| (it.thread, it.ordinal));
        let neighbours = spans.sorted_unstable().dedup().tuple_windows();
        let mut gaps = neighbours.filter(|(a, b)| a.0 == b.0).map(|(a, b)| b.1 - a.1).collect_vec();
        if gaps.is_empty() {
            return 1.0;
        }
        let middle = gaps.len() / 2;
        f64::from(*gaps.select_nth_unstable(middle).1)
    }
}
