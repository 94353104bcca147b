//! Keeps an even sample of bursts in bounded memory, however long the run.
//!
//! When the store is full, every other burst goes and the period doubles.

use crate::data::Attribution;
use crate::{Callers, Options, Owner, Period};
use memlens_rows::{Access, LONG_COPY_BYTES, SiteId};
use rustc_hash::{FxHashMap, FxHashSet};
use std::time::Duration;

/// With no period given, a run starts densely and with little room, so that a short run has
/// samples and a long one does not take thousands of bursts only to drop them.
const FIRST_PERIOD: u64 = 4096;
const FIRST_INTERVAL: Duration = Duration::from_micros(500);
const FIRST_ROOM: usize = 128 << 10;
const DEFAULT_ROOM: usize = 1 << 20;
/// Accesses kept when the user has chosen the period.
const CHOSEN_ROOM: usize = 4 << 20;
/// A burst takes memory of its own, and a round trip; in accesses.
const LEAST_BURST_COST: usize = 32;

/// A dropped burst leaves this much behind if it has a loop that no kept burst shows.
pub const RARE_LENGTH: usize = 192;
const RARE_REPEATS: u32 = 4;
const MAX_RARE: usize = 1024;
/// Extra bursts are rationed, since each needs code translated for tracing.
const EXTRA_EVERY: Duration = Duration::from_millis(10);
const EXTRAS_AT_ONCE: u32 = 16;

/// A long copy is kept whatever the ration, if it has one such part of all their bytes so far.
const LARGE_COPY_PARTS: u64 = 64;

pub struct Burst {
    pub pid: u32,
    pub thread: u32,
    pub time: Duration,
    /// How many accesses each one stands for; zero if the burst was kept for a rare site.
    pub weight: f64,
    pub accesses: Vec<Access>,
    pub attribution: Attribution,
}

impl Burst {
    pub fn into_row(self, id: u32) -> (memlens_rows::Burst, Vec<(Owner, Callers)>) {
        let Self { pid, thread, time, weight, accesses, attribution } = self;
        let (attribution, time_ns) =
            (attribution.read(accesses.len()), Some(time.as_nanos() as u64));
        (memlens_rows::Burst { id, pid, thread, cpu: None, time_ns, weight, accesses }, attribution)
    }
}

pub struct Bursts {
    /// Until `finish`, a weight is the stretch of the run that the burst stands for.
    kept: Vec<Burst>,
    rare: Vec<Burst>,
    used: usize,
    room: usize,
    max_room: usize,
    period: u64,
    interval: Duration,
    random: u64,
    /// The time by which the extra bursts so far have been earned.
    extras_paid: Duration,
    /// Of the long copies that bursts have seen.
    long_copy_bytes: u64,
    pub taken: u64,
    pub thinned: u64,
}

impl Bursts {
    pub fn new(options: &Options) -> Self {
        let (period, interval) = match options.period {
            Period::Loads(period) => (period, None),
            Period::Time(interval) => (None, interval),
        };
        let chosen = period.is_some() || interval.is_some();
        let least = options.burst as usize * 4;
        Self {
            kept: Vec::new(),
            rare: Vec::new(),
            used: 0,
            room: if chosen { CHOSEN_ROOM } else { FIRST_ROOM }.max(least),
            max_room: if chosen { CHOSEN_ROOM } else { DEFAULT_ROOM }.max(least),
            period: period.unwrap_or(FIRST_PERIOD.max(least as u64)).clamp(1, 1 << 50),
            interval: interval.unwrap_or(FIRST_INTERVAL),
            random: 0x9e37_79b9_7f4a_7c15,
            extras_paid: Duration::ZERO,
            long_copy_bytes: 0,
            taken: 0,
            thinned: 0,
        }
    }

    fn uniform(&mut self) -> f64 {
        self.random ^= self.random << 13;
        self.random ^= self.random >> 7;
        self.random ^= self.random << 17;
        (self.random >> 11) as f64 / (1u64 << 53) as f64
    }

    /// Jittered, so that bursts do not fall in step with a loop.
    pub fn next_period(&mut self) -> u64 {
        (self.period as f64 * (0.5 + self.uniform())) as u64
    }

    /// A new thread starts anywhere in the period, so that short ones get their share.
    pub fn first_period(&mut self) -> u64 {
        (self.period as f64 * self.uniform()) as u64
    }

    pub fn next_interval(&mut self) -> Duration {
        self.interval.mul_f64(0.5 + self.uniform())
    }

    pub fn add(&mut self, burst: Burst) {
        self.taken += 1;
        self.long_copy_bytes += long_copy_bytes(&burst);
        self.used += cost(&burst);
        self.kept.push(burst);
        if self.used >= self.room {
            self.merge_pairs(self.kept.len() / 2);
            self.room = (self.room + self.room / 4).min(self.max_room);
            self.period = (self.period * 2).min(1 << 50);
            self.interval = self.interval.saturating_mul(2);
        }
    }

    pub fn may_take_extra(&mut self, now: Duration) -> bool {
        let paid = self.extras_paid.max(now) + EXTRA_EVERY;
        let may = self.rare.len() < MAX_RARE && paid <= now + EXTRA_EVERY * EXTRAS_AT_ONCE;
        if may {
            self.extras_paid = paid;
        }
        may
    }

    /// For a burst that a long copy began. More such copies may follow in it.
    pub fn add_long_copy(&mut self, mut burst: Burst) {
        self.long_copy_bytes += long_copy_bytes(&burst);
        let last_large = burst.accesses.iter().rposition(|access| self.is_large_copy(access));
        burst.accesses.truncate(last_large.map_or(0, |at| at + 1).max(RARE_LENGTH));
        if last_large.is_some() && self.rare.len() < 2 * MAX_RARE || self.may_take_extra(burst.time)
        {
            self.add_rare(burst);
        }
    }

    fn is_large_copy(&self, access: &Access) -> bool {
        access.size >= LONG_COPY_BYTES
            && u64::from(access.size) >= self.long_copy_bytes / LARGE_COPY_PARTS
    }

    pub fn add_rare(&mut self, burst: Burst) {
        self.rare.extend(Some(burst).filter(|burst| !burst.accesses.is_empty()));
    }

    /// Keeps one of each of so many pairs of neighbours, spread evenly over the run.
    fn merge_pairs(&mut self, pairs: usize) {
        let (mut dropped, left) = (Vec::new(), self.kept.len() - pairs);
        let mut bursts = std::mem::take(&mut self.kept).into_iter();
        while let Some(mut kept) = bursts.next() {
            let is_due = dropped.len() * left < (self.kept.len() + 1) * pairs;
            if is_due && let Some(mut other) = bursts.next() {
                let both = kept.weight + other.weight;
                // In proportion to what each stands for, which keeps every sum unbiased.
                if self.uniform() * both > kept.weight {
                    std::mem::swap(&mut kept, &mut other);
                }
                kept.weight = both;
                dropped.push(other);
            }
            self.kept.push(kept);
        }
        self.thinned += dropped.len() as u64;
        self.keep_rare(dropped);
        self.used = self.kept.iter().map(cost).sum();
    }

    fn keep_rare(&mut self, dropped: Vec<Burst>) {
        let mut shown = Vec::new();
        for access in self.kept.iter().chain(&self.rare).flat_map(|burst| &burst.accesses) {
            if shown.len() <= access.site.index() {
                shown.resize(access.site.index() + 1024, false);
            }
            shown[access.site.index()] = true;
        }
        let mut rescued = FxHashSet::default();
        for burst in dropped {
            let is_large = |access| self.is_large_copy(access);
            let large = burst
                .accesses
                .iter()
                .position(is_large)
                .zip(burst.accesses.iter().rposition(is_large));
            if let Some((first, last)) = large.filter(|_| self.rare.len() < 2 * MAX_RARE) {
                let (accesses, attribution) =
                    (burst.accesses[first..=last].to_vec(), burst.attribution.skip(first));
                self.rare.push(Burst { weight: 0.0, accesses, attribution, ..burst });
                continue;
            }
            let mut repeats = FxHashMap::<SiteId, (usize, u32)>::default();
            let start = burst.accesses.iter().enumerate().find_map(|(index, access)| {
                if shown.get(access.site.index()) == Some(&true) || rescued.contains(&access.site) {
                    return None;
                }
                let (first, count) = repeats.entry(access.site).or_insert((index, 0));
                *count += 1;
                (*count == RARE_REPEATS && index - *first < RARE_LENGTH).then_some(*first)
            });
            if let Some(start) = start.filter(|_| self.rare.len() < MAX_RARE) {
                let accesses: Vec<_> =
                    burst.accesses[start..].iter().take(RARE_LENGTH).copied().collect();
                rescued.extend(accesses.iter().map(|access| access.site));
                let attribution = burst.attribution.skip(start);
                self.rare.push(Burst { weight: 0.0, accesses, attribution, ..burst });
            }
        }
    }

    /// Scales the weights so that the bursts add up to the run's `accesses`.
    pub fn finish(&mut self, accesses: u64) -> Vec<Burst> {
        // The room is anywhere from half full to full, which would make like runs differ twofold.
        let even = self.max_room / 8 * 5;
        if self.thinned > 0 && self.used > even {
            self.merge_pairs(self.kept.len() * (self.used - even) / self.used);
        }
        let stretch: f64 = self.kept.iter().map(|burst| burst.weight).sum();
        let mut bursts = std::mem::take(&mut self.kept);
        for burst in &mut bursts {
            burst.weight *= accesses as f64 / stretch / burst.accesses.len() as f64;
        }
        bursts.append(&mut self.rare);
        bursts.sort_by_key(|burst| burst.time);
        bursts
    }
}

fn long_copy_bytes(burst: &Burst) -> u64 {
    burst
        .accesses
        .iter()
        .map(|it| it.size)
        .filter(|&size| size >= LONG_COPY_BYTES)
        .map(u64::from)
        .sum()
}

fn cost(burst: &Burst) -> usize {
    burst.accesses.len().max(LEAST_BURST_COST)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Mode, Target};
    use memlens_rows::{AccessKind, RuntimeAddress};

    /// Samples a run of `length` accesses, the one at each position made by the site `site_at` it.
    fn sample(length: u64, site_at: impl Fn(u64) -> u32) -> Vec<Burst> {
        let mut bursts = Bursts::new(&Options::new(Target::Process(1), Mode::Counting));
        let mut position = 0;
        loop {
            let period = bursts.next_period();
            position += period;
            if position >= length {
                return bursts.finish(length);
            }
            let access = Access {
                addr: RuntimeAddress(0),
                site: SiteId(site_at(position)),
                size: 8,
                kind: AccessKind::Load,
                operand: 0,
            };
            let time = Duration::from_nanos(position);
            bursts.add(Burst {
                pid: 1,
                thread: 1,
                time,
                weight: period as f64,
                accesses: vec![access; 1024],
                attribution: Default::default(),
            });
        }
    }

    #[test]
    fn long_runs_stay_bounded_and_even() {
        for length in [1 << 26, 1 << 33, 1 << 43] {
            let bursts = sample(length, |position| (position * 4 / length) as u32);
            assert!(
                bursts.iter().map(cost).sum::<usize>() <= DEFAULT_ROOM + MAX_RARE * RARE_LENGTH
            );
            for quarter in 0..4 {
                let of_quarter = bursts.iter().filter(|burst| burst.accesses[0].site.0 == quarter);
                let estimate: f64 =
                    of_quarter.map(|burst| burst.weight * burst.accesses.len() as f64).sum();
                assert!((estimate / length as f64 - 0.25).abs() < 0.02, "{length}: {estimate}");
            }
        }
    }

    #[test]
    fn a_short_early_loop_survives_thinning() {
        let bursts = sample(1 << 40, |position| u32::from(position < 50_000));
        assert!(bursts.iter().any(|burst| burst.accesses[0].site.0 == 1));
    }
}
