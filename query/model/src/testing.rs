//! What the tests of this crate share.

use memlens_rows::RuntimeAddress;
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

/// A burst of weight one, from the site and address of each load.
pub fn burst(id: u32, loads: impl IntoIterator<Item = (u32, u64)>) -> memlens_rows::Burst {
    use memlens_rows::{Access, AccessKind, Burst, SiteId};
    let load = |(site, addr)| Access {
        addr: RuntimeAddress(addr),
        site: SiteId(site),
        size: 8,
        kind: AccessKind::Load,
        operand: 0,
    };
    let accesses = loads.into_iter().map(load).collect();
    Burst { id, pid: 1, thread: 1, cpu: None, time_ns: None, weight: 1.0, accesses }
}
