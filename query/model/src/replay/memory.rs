//! When the data of a replayed access arrives. Times are in cycles.

use crate::address_space::line_key;
use crate::misses::{L1, L2, LLC, TLB};
use crate::samples::Event;
use memlens_rows::Machine;

/// Hardware prefetchers follow strides up to about half a page, this many lines ahead.
pub const LONGEST_PREFETCHED_STRIDE: u64 = 2048;
const PREFETCH_DEPTH: f64 = 32.0;
/// A line that is written must also be written back.
const STORE_TRAFFIC: f64 = 1.5;

/// How a site's accesses fare when their burst has not touched the line before.
#[derive(Debug, Clone, Copy, Default)]
pub struct Odds {
    /// The chance of a miss at each level.
    pub miss: [f32; 4],
    pub walk_cycles: f32,
}

/// The cycles that went into a site's misses, before any overlap.
#[derive(Debug, Clone, Copy, Default)]
pub struct Delays {
    pub streaming: f64,
    pub fetching: f64,
    pub walking: f64,
    /// The part of `fetching` whose address had waited for a fetch from memory.
    pub dependent: f64,
}

/// By channel: the last address and step.
pub struct Prefetchers(Vec<(u64, i64)>);

impl Prefetchers {
    pub fn new(sites: usize) -> Self {
        Self(vec![(0, 0); sites * 2])
    }

    /// Whether the hardware has seen this event coming.
    #[inline]
    pub fn predict(&mut self, event: &Event) -> bool {
        let (address, step) = &mut self.0[event.channel()];
        let new_step = event.address as i64 - *address as i64;
        let is_predicted = line_key(event.address).abs_diff(line_key(*address)) == 1
            || (new_step == *step && new_step.unsigned_abs() <= LONGEST_PREFETCHED_STRIDE)
            || event.lines() > 4;
        (*address, *step) = (event.address, if new_step == 0 { *step } else { new_step });
        is_predicted
    }
}

pub struct Memory {
    /// By the number of levels missed.
    latency: [f64; 4],
    line_time: [f64; 4],
    /// When each of the misses in flight completes, and its site.
    in_flight: Vec<(f64, u32)>,
    /// How long the latest access waited for one of those to end, and a site that kept it waiting.
    pub queued: Option<(f64, u32)>,
    /// How long the latest access was in flight itself.
    pub occupied: f64,
    /// What it added to [`Delays::fetching`].
    fetched: f64,
    /// Goes round the misses in flight, so that sites are blamed by how long they stay there.
    next_blamed: usize,
    /// When the prefetchers have delivered all that was asked of them.
    stream: f64,
    /// By line: the burst that fetched it last, whether by a software prefetch that no access has
    /// used yet, and when it arrives.
    arrival: Vec<(u32, bool, f64)>,
    prefetchers: Prefetchers,
    /// By site: where it is in the sequence that stands in for random numbers.
    draws: Vec<u32>,
    pub delays: Vec<Delays>,
}

impl Memory {
    pub fn new(machine: &Machine, lines: usize, sites: usize) -> Self {
        let cycles = |ns: [f64; 4]| ns.map(|ns| ns / machine.cycle_ns);
        Self {
            latency: cycles(machine.latencies_ns()),
            line_time: cycles(machine.stream_times_ns()),
            in_flight: vec![(0.0, 0); machine.parallel_misses as usize],
            queued: None,
            occupied: 0.0,
            fetched: 0.0,
            next_blamed: 0,
            stream: 0.0,
            arrival: vec![(u32::MAX, false, 0.0); lines],
            prefetchers: Prefetchers::new(sites),
            draws: (0..sites as u32).map(|site| site.wrapping_mul(0x85eb_ca6b)).collect(),
            delays: vec![Delays::default(); sites],
        }
    }

    /// Notes that the latest access had its address from one that was fetched from memory.
    pub fn note_dependent(&mut self, event: &Event) {
        self.delays[event.site as usize].dependent += self.fetched;
    }

    /// Whether the latest access went to memory, and no prefetcher had seen it coming.
    pub fn was_from_memory(&self) -> bool {
        self.fetched >= self.latency[3] - self.latency[0]
    }

    /// The time of a hit in L1, for a whole range if the event is one.
    pub fn hit_time(&self, event: &Event) -> f64 {
        self.latency[0] + f64::from(event.lines() - 1) * self.line_time[0]
    }

    /// When the data is there, for an address that is ready at `start`. `odds` are given if the
    /// burst has not touched the line lately.
    #[inline]
    pub fn access(
        &mut self,
        event: &Event,
        start: f64,
        odds: Option<&Odds>,
        bypasses: bool,
    ) -> f64 {
        let is_predicted = self.prefetchers.predict(event);
        (self.queued, self.occupied, self.fetched) = (None, 0.0, 0.0);
        let hit = start + self.hit_time(event);
        let (burst, is_prefetched, arrival) = self.arrival[event.line as usize];
        let is_here = burst == event.burst;
        let done = match odds {
            Some(odds) if !(is_here && (is_prefetched || event.is_prefetch())) => {
                self.fetch(event, start, odds, is_predicted, bypasses)
            }
            _ if is_here => arrival,
            _ => return hit,
        };
        self.arrival[event.line as usize] = (event.burst, event.is_prefetch(), done);
        done.max(hit)
    }

    fn fetch(
        &mut self,
        event: &Event,
        start: f64,
        odds: &Odds,
        is_predicted: bool,
        bypasses: bool,
    ) -> f64 {
        let site = event.site as usize;
        // Steps of the golden ratio give each outcome its exact share even in a few draws.
        self.draws[site] = self.draws[site].wrapping_add(0x9e37_79b9);
        let draw = self.draws[site] as f32 / u32::MAX as f32;
        let missed =
            [L1, L2, LLC].iter().filter(|&&level| bypasses || draw < odds.miss[level]).count();
        if is_predicted || bypasses {
            if missed == 0 {
                return start;
            }
            let traffic = if event.stores && !bypasses { STORE_TRAFFIC } else { 1.0 };
            let time = self.line_time[missed] * traffic;
            self.stream =
                self.stream.max(start - PREFETCH_DEPTH * time) + time * f64::from(event.lines());
            self.delays[site].streaming += time * f64::from(event.lines());
            return self.stream;
        }
        let walk = if draw < odds.miss[TLB] { f64::from(odds.walk_cycles) } else { 0.0 };
        if missed == 0 && walk == 0.0 {
            return start;
        }
        self.fetched = self.latency[missed] - self.latency[0];
        self.delays[site].fetching += self.fetched;
        self.delays[site].walking += walk;
        self.next_blamed = (self.next_blamed + 1) % self.in_flight.len().max(1);
        let Some(&(_, blamed)) = self.in_flight.get(self.next_blamed) else { return start };
        let Some(slot) = self.in_flight.iter_mut().min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return start;
        };
        self.queued = (slot.0 > start).then_some((slot.0 - start, blamed));
        self.occupied = self.latency[missed] + walk;
        *slot = (slot.0.max(start) + self.occupied, event.site);
        slot.0
    }
}
