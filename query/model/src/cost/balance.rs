//! Splits a stretch's measured time into memory cost and work.
//!
//! The model gives both, each wrong by an unknown factor, and the clock gives their sum. Work in L1
//! is the easier to predict, so time that the model did not expect is more likely a stall.

/// Real code takes this much longer than the modelled core, which has no limits on its ports.
pub const WORK_BIAS: f64 = 1.3;
/// Standard deviations of the logarithms of the errors: of the work, of the stalls, and of both
/// together, as from a clock rate or a busy machine.
const WORK_ERROR: f64 = 0.4;
const STALL_ERROR: f64 = 0.8;
const COMMON_ERROR: f64 = 0.25;
/// Time beyond this multiple of the stalls has another cause, such as page faults.
const WORST_STALL: f64 = 12.0;
const STEPS: usize = 49;
/// With fewer samples the time is mostly chance, and a bound would only ever cut it down.
const FEW_SAMPLES: f64 = 4.0;

/// In nanoseconds, but for the count of timer samples.
#[derive(Debug, Clone, Copy, Default)]
pub struct Balance {
    pub time: f64,
    pub samples: f64,
    pub work: f64,
    pub stall: f64,
    /// The variance of the count of executions behind both, where that is estimated.
    pub count_variance: f64,
}

/// A part of the time that is memory cost, and a range that holds it nine times in ten.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct MemoryShare {
    pub likely: f64,
    pub low: f64,
    pub high: f64,
}

impl Balance {
    pub fn share(&self) -> MemoryShare {
        if self.stall <= 0.0 || self.time <= 0.0 {
            return MemoryShare::default();
        }
        let work = self.work.max(self.stall * 1e-4);
        let common = COMMON_ERROR.powi(2) + 1.0 / self.samples.max(1.0) + self.count_variance;
        let (work_variance, stall_variance) =
            (WORK_ERROR.powi(2) + common, STALL_ERROR.powi(2) + common);
        let determinant = work_variance * stall_variance - common * common;
        // Each candidate share implies an error in both figures, which is more or less plausible.
        let candidates: [(f64, f64); STEPS] = std::array::from_fn(|step| {
            let odds = self.stall / work * ((step as f64 - (STEPS / 2) as f64) * 0.2).exp();
            let share = odds / (1.0 + odds);
            let a = (self.time / (1.0 + odds) / work).ln();
            let b = (self.time * share / self.stall).ln();
            let surprise = stall_variance * a * a - 2.0 * common * a * b + work_variance * b * b;
            (share, surprise / determinant / 2.0)
        });
        let least = candidates.iter().map(|candidate| candidate.1).fold(f64::MAX, f64::min);
        let weights = candidates.map(|(_, surprise)| (least - surprise).exp());
        let total: f64 = weights.iter().sum();
        let most =
            if self.samples < FEW_SAMPLES { 1.0 } else { WORST_STALL * self.stall / self.time };
        let quantile = |part: f64| {
            let mut sum = 0.0;
            let at = weights.iter().position(|weight| {
                sum += weight;
                sum >= part * total
            });
            candidates[at.unwrap_or(STEPS / 2)].0.min(most)
        };
        MemoryShare { likely: quantile(0.5), low: quantile(0.05), high: quantile(0.95) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cost(time: f64, work: f64, stall: f64) -> f64 {
        time * Balance { time, samples: 1000.0, work, stall, count_variance: 0.0 }.share().likely
    }

    #[test]
    fn the_clock_corrects_the_model() {
        assert!((cost(100.0, 50.0, 50.0) - 50.0).abs() < 6.0, "it agrees");
        assert!(cost(400.0, 50.0, 50.0) > 280.0, "the extra time is mostly stalls");
        assert!(cost(55.0, 50.0, 200.0) < 35.0, "the stalls cannot have been so long");
        assert!(cost(400.0, 100.0, 1.0) < 4.0, "but a loop that hardly misses is not to blame");
    }
}
