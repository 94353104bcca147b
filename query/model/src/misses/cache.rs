//! A set-associative cache with least-recently-used replacement, indexed by virtual address.

pub const TLB_WAYS: u32 = 8;

/// Folding in higher bits spreads the pages of a large stride over the sets, as hardware does.
pub fn tlb_key(page: u64) -> u64 {
    page ^ (page >> 8 & 0xff)
}

pub struct Cache {
    /// Each set's keys plus one, the most recent first. Zero is an empty way, so the pages of a
    /// large cache are not touched before they are needed.
    tags: Vec<u64>,
    ways: usize,
    set_mask: u64,
}

/// The number of sets and of ways. Sets are a power of two, and the ways make up the size.
pub fn geometry(entries: u64, ways: u32) -> (u64, usize) {
    let sets = 1 << (entries / u64::from(ways.max(1))).max(1).ilog2();
    (sets, (entries / sets).max(1) as usize)
}

impl Cache {
    pub fn new(entries: u64, ways: u32) -> Self {
        let (sets, ways) = geometry(entries, ways);
        Self { tags: vec![0; sets as usize * ways], ways, set_mask: sets - 1 }
    }

    pub fn of(level: &memlens_rows::Cache) -> Self {
        Self::new(level.bytes / memlens_rows::LINE_BYTES, level.ways)
    }

    /// Brings the key's set into the real cache.
    #[inline]
    pub fn prefetch(&self, key: u64) {
        let set = &self.tags[(key & self.set_mask) as usize * self.ways..][..self.ways];
        std::hint::black_box(set[0] ^ set[set.len() / 2] ^ set[set.len() - 1]);
    }

    /// Makes the key the most recent of its set. A miss gives the key that it displaced, if any.
    #[inline]
    pub fn access(&mut self, key: u64) -> Result<(), Option<u64>> {
        let first = (key & self.set_mask) as usize * self.ways;
        let tag = key.wrapping_add(1);
        if self.tags[first] == tag {
            return Ok(());
        }
        let mut carried = tag;
        for way in &mut self.tags[first..first + self.ways] {
            carried = std::mem::replace(way, carried);
            if carried == tag {
                return Ok(());
            }
        }
        Err(carried.checked_sub(1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn hits_when_fewer_keys_than_ways_came_between(
            keys in prop::collection::vec(0..64u64, 0..300),
            set_bits in 0..3u32,
            ways in 1..6u32,
        ) {
            let sets = 1u64 << set_bits;
            let mut cache = Cache::new(sets * u64::from(ways), ways);
            for (at, &key) in keys.iter().enumerate() {
                let expected = keys[..at].iter().rposition(|&k| k == key).is_some_and(|last| {
                    let rivals = keys[last + 1..at].iter().filter(|&&k| k % sets == key % sets);
                    rivals.collect::<std::collections::HashSet<_>>().len() < ways as usize
                });
                prop_assert_eq!(cache.access(key).is_ok(), expected);
            }
        }
    }
}
