//! How far two recordings of the same code can differ.

use super::measure::Measure;
use crate::measures::Variation::{Clock, Counted, Faults, Footprint, OuterMisses, TlbMisses};
use memlens_rows::{Basis, LINE_BYTES, Measures, Observer, Pattern};

/// Standard deviations.
const CONFIDENCE: f64 = 3.0;
/// The accesses of a burst are alike, so this many tell as much as one taken at random.
const ALIKE_SAMPLES: f64 = 16.0;
// Shares of a figure by which it can be off, however many samples there are.
/// A simulation, when the kernel puts the data elsewhere.
const LAYOUT: f64 = 0.02;
const PAGE_LAYOUT: f64 = 0.3;
/// An estimate from bursts. That of a sweep follows from its loop, and is steadier.
const ESTIMATE: f64 = 0.3;
const SWEEP: f64 = 0.05;
/// The estimated footprint of code that wanders.
const WANDERING: f64 = 0.8;
/// A clock on a shared machine, and the counts that `--light` derives from one.
const CLOCK: f64 = 0.5;
/// Whole bursts land on a line or miss it, and each is worth about this many draws.
const BURST_DRAWS: f64 = 64.0;
/// A stack or a block that lies elsewhere straddles other cache lines.
const STRADDLED_LINES: f64 = 4.0;
/// As the tracer samples them.
const FAULTS_PER_SAMPLE: f64 = 127.0;
/// About what one such line costs, if it comes from memory.
const MISS_NS: f64 = 100.0;

#[derive(Debug, Clone, Copy, Default)]
pub struct Noise {
    /// Rows err independently by this much, so in a sum it partly cancels.
    chance: f64,
    /// All rows can err by this much in the same direction.
    drift: f64,
}

impl Noise {
    pub fn bound(self) -> f64 {
        self.chance.hypot(self.drift)
    }

    pub fn plus(self, other: Self) -> Self {
        Self { chance: self.chance.hypot(other.chance), drift: self.drift + other.drift }
    }

    /// Of a whole run's footprint, as a share of it. How far its lines overlap is an estimate too.
    pub fn of_union<'a>(mut rows: impl Iterator<Item = &'a Measures>) -> f64 {
        if rows.all(|row| row.basis == Basis::Exact || row.samples == 0) { 0.0 } else { WANDERING }
    }

    /// Of the difference between two rows. `None` is a row that did not run.
    pub fn between(measure: Measure, rows: [Option<&Measures>; 2]) -> Self {
        let of_part = |(part, weight): (Measure, f64)| {
            let values = rows.map(|row| row.map_or(Some(0.0), |row| part.of(row)));
            let [a, b] = match values {
                [Some(_), Some(_)] if !flatters_stride(part, rows) => {
                    rows.map(|row| row.map_or_else(Self::default, |it| Self::of(part, it)))
                }
                // What one run saw and the other did not is no evidence of a change.
                _ => values.map(|value| Self { chance: 0.0, drift: value.unwrap_or(0.0) }),
            };
            (a.chance.hypot(b.chance) * weight, a.drift.max(b.drift) * weight)
        };
        // The parts come from the same samples, so they err together.
        let (chance, drift) =
            measure.parts().map(of_part).fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        Self { chance, drift }
    }

    fn of(measure: Measure, row: &Measures) -> Self {
        let value = measure.of(row).unwrap_or(0.0);
        let is_exact =
            row.basis == Basis::Exact || row.detail.observer == Some(Observer::Simulator);
        let alike = if row.basis == Basis::Hardware { 1.0 } else { ALIKE_SAMPLES };
        let draws = (row.samples as f64 / alike).max(1.0);
        let is_sweep = row.pattern == Some(Pattern::Strided);
        let estimate = if is_sweep { SWEEP } else { ESTIMATE };
        let sampled = |draws: f64, drift: f64| Self {
            chance: value * CONFIDENCE / draws.max(1.0).sqrt(),
            drift: value * drift,
        };
        let simulated = |unit: f64| Self { chance: STRADDLED_LINES * unit, drift: value * LAYOUT };
        match (measure.variation(), row.detail.time_samples) {
            (Clock, Some(samples)) => {
                // The smaller a part of the time the cost is, the more of it is the model's guess.
                let part = (value / row.time_ns.unwrap_or(0).max(1) as f64).min(1.0);
                sampled(samples as f64, 1.0 - (1.0 - CLOCK) * part)
            }
            (Faults, _) => Self {
                chance: CONFIDENCE * (FAULTS_PER_SAMPLE * value).sqrt(),
                drift: value * ESTIMATE,
            },
            (Clock, None) if is_exact => simulated(MISS_NS),
            (Clock, None) => sampled(draws, CLOCK),
            _ if row.detail.estimated_counts => sampled(draws / BURST_DRAWS, CLOCK),
            (Counted, _) => Self::default(),
            (Footprint, _) if is_exact => Self { drift: 0.0, ..simulated(LINE_BYTES as f64) },
            (Footprint, _) => sampled(draws, if is_sweep { SWEEP } else { WANDERING }),
            (TlbMisses, _) if is_exact => Self { drift: value * PAGE_LAYOUT, ..simulated(1.0) },
            _ if is_exact => simulated(1.0),
            _ => {
                // A share of the draws missed. That none did leaves room for a few.
                let accesses = (row.accesses() as f64).max(value).max(1.0);
                let rate = value / accesses;
                let variance = (rate * (1.0 - rate) + 1.0 / draws) / draws;
                Self {
                    chance: accesses * (CONFIDENCE * variance.sqrt()).min(1.0),
                    drift: value * estimate,
                }
            }
        }
    }
}

/// Bursts overrate how much of a sweep by columns stays in the outer caches. So that a longer stride
/// has fewer misses there than a shorter one proves nothing.
fn flatters_stride(measure: Measure, rows: [Option<&Measures>; 2]) -> bool {
    let sweep = |row: Option<&Measures>| {
        let row = row.filter(|row| row.basis == Basis::Sampled)?;
        Some((row.stride?.unsigned_abs(), measure.of(row)? as u64))
    };
    let is_flattered = |long: (u64, u64), short: (u64, u64)| long.0 > short.0 && long.1 < short.1;
    measure.variation() == OuterMisses
        && matches!(rows.map(sweep), [Some(a), Some(b)] if is_flattered(a, b) || is_flattered(b, a))
}
