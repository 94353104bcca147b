//! How counting code takes its accesses off the budget that starts bursts.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pacing {
    /// Every block takes its loads off the budget.
    EveryLoad,
    /// Loops and recursion take a guess at their accesses off the budget.
    Estimated,
    /// Like `Estimated`, but each does so only once in a [`QUANTUM`]. That costs least: otherwise
    /// all of them wait for each other's store to the budget.
    InQuanta,
    /// Like `Estimated`, for threads that only visit the cache: they also report back after each
    /// system call, during which the visit may have ended.
    Visits,
}

/// In accesses. A prime, so that it does not fall in step with a loop.
pub const QUANTUM: u32 = 4099;

/// What a pass that makes `accesses` takes off a 32-bit counter, so that it wraps once in a
/// quantum. Odd, so that the counter still tells the passes exactly.
pub fn step_for(accesses: u32) -> u32 {
    ((u64::from(accesses.min(QUANTUM / 2)) << 32) / u64::from(QUANTUM)) as u32 | 1
}

/// The passes that took `step` each off a counter. `wraps` only has to be roughly right: a signal
/// can come before a wrap is counted.
pub fn passes(counter: u32, wraps: u64, step: u32) -> u64 {
    let newton =
        |inverse: u32, _| inverse.wrapping_mul(2u32.wrapping_sub(step.wrapping_mul(inverse)));
    let low = u64::from(counter.wrapping_neg().wrapping_mul((0..4).fold(step, newton)));
    let roughly = ((u128::from(wraps) << 32) / u128::from(step)) as u64;
    low + (roughly.saturating_add(1 << 31).saturating_sub(low) >> 32 << 32)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn a_paced_counter_tells_its_passes(
            count in prop_oneof![0..10_000u64, 0..1u64 << 50, (0..9u64).prop_map(|n| n << 32)],
            accesses in 1..3000u32,
            missed_wraps in 0..1000u64,
        ) {
            let step = step_for(accesses);
            let taken = u128::from(count) * u128::from(step);
            let wraps = (taken.div_ceil(1 << 32) as u64).saturating_sub(missed_wraps);
            prop_assert_eq!(passes((taken as u32).wrapping_neg(), wraps, step), count);
        }
    }
}
