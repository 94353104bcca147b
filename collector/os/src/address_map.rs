//! What lies where in a process. The kernel reports no unmapping, and none is needed, since a new
//! mapping replaces what was there.

use std::collections::BTreeMap;
use std::ops::Range;

/// A value must hold for any part of its range, because a later mapping may split that.
#[derive(Clone)]
pub struct AddressMap<T> {
    /// By start: the end and the value.
    ranges: BTreeMap<u64, (u64, T)>,
}

impl<T> Default for AddressMap<T> {
    fn default() -> Self {
        Self { ranges: BTreeMap::new() }
    }
}

impl<T: Clone> AddressMap<T> {
    /// `None` leaves the range empty.
    pub fn set(&mut self, Range { start, end }: Range<u64>, value: Option<T>) {
        if start >= end {
            return;
        }
        while let Some((&from, (until, old))) = self.ranges.range(..end).next_back()
            && *until > start
        {
            let (until, old) = (*until, old.clone());
            self.ranges.remove(&from);
            self.ranges.extend((until > end).then(|| (end, (until, old.clone()))));
            self.ranges.extend((from < start).then_some((from, (start, old))));
        }
        self.ranges.extend(value.map(|value| (start, (end, value))));
    }

    pub fn at(&self, address: u64) -> Option<&T> {
        let (end, value) = self.ranges.range(..=address).next_back()?.1;
        (address < *end).then_some(value)
    }

    /// Of the last range that begins at or below the address.
    pub fn at_or_below(&self, address: u64) -> Option<&T> {
        self.ranges.range(..=address).next_back().map(|(_, (_, value))| value)
    }

    pub fn count(&self) -> usize {
        self.ranges.len()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_address_shows_its_latest_mapping(
            mappings in prop::collection::vec((0..40u64, 0..20u64, prop::option::of(0..100u64)), 0..12),
        ) {
            let (mut map, mut expected) = (AddressMap::default(), [None; 60]);
            for (start, length, value) in mappings {
                map.set(start..start + length, value);
                expected[start as usize..][..length as usize].fill(value);
            }
            for (address, expected) in (0..).zip(expected) {
                prop_assert_eq!(map.at(address).copied(), expected);
            }
        }
    }
}
