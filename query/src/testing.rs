//! What the tests of this crate share.

use proptest::test_runner::{Config, RngSeed};

/// The same cases on every run, so that a failure is never luck.
pub fn seeded(cases: u32) -> Config {
    Config {
        cases,
        rng_seed: RngSeed::Fixed(0x6d65_6d6c),
        failure_persistence: None,
        ..Config::default()
    }
}
