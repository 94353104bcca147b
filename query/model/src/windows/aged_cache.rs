//! A cache that lasts from one window to the next, and tells which of its misses to doubt.
//!
//! A line that a window misses may have been used just before, unseen. The window cannot look so far
//! back, but it sees how many misses the last doubling of its own length has turned into hits. Each
//! further doubling, until the cache is full, is taken to do the same.

use crate::misses::geometry;

#[derive(Clone, Copy, Default)]
struct Way {
    /// Plus one, so that zero is an empty way.
    key: u64,
    used: u64,
    fetched: u64,
}

pub struct AgedCache {
    ways: Vec<Way>,
    ways_per_set: usize,
    set_mask: u64,
    /// When the window began, and how many keys it has touched.
    start: u64,
    distinct: f32,
}

/// A site's outcomes in one cache.
#[derive(Debug, Clone, Copy, Default)]
pub struct Outcomes {
    /// Misses in a set that the window had filled by itself.
    sure: f64,
    doubtful: f64,
    /// Summed over those: the doublings that the window lacked to fill the cache.
    doublings: f64,
    /// Hits that would have been misses, had the window been half as long so far.
    rescued: f64,
}

impl Outcomes {
    pub fn add(&mut self, other: &Self, weight: f64) {
        self.sure += weight * other.sure;
        self.doubtful += weight * other.doubtful;
        self.doublings += weight * other.doublings;
        self.rescued += weight * other.rescued;
    }

    pub fn misses(&self) -> f64 {
        if self.doubtful == 0.0 {
            return self.sure;
        }
        let left_by_doubling = self.doubtful / (self.doubtful + self.rescued);
        self.sure + self.doubtful * left_by_doubling.powf(self.doublings / self.doubtful)
    }
}

impl AgedCache {
    pub fn new(entries: u64, ways: u32) -> Self {
        let (sets, ways_per_set) = geometry(entries, ways);
        let ways = vec![Way::default(); sets as usize * ways_per_set];
        Self { ways, ways_per_set, set_mask: sets - 1, start: 0, distinct: 0.0 }
    }

    /// `now` is above zero, and counts the touches.
    pub fn begin_window(&mut self, now: u64) {
        (self.start, self.distinct) = (now, 0.0);
    }

    pub fn hits(&mut self, key: u64, now: u64, outcomes: &mut Outcomes) -> bool {
        let (entries, first) =
            (self.ways.len(), (key & self.set_mask) as usize * self.ways_per_set);
        let set = &mut self.ways[first..first + self.ways_per_set];
        if let Some(way) = set.iter_mut().find(|way| way.key == key + 1) {
            let used = std::mem::replace(&mut way.used, now);
            self.distinct += f32::from(used < self.start);
            outcomes.rescued +=
                f64::from(way.fetched >= self.start && (now - used) * 2 > now - self.start);
            return true;
        }
        let oldest = set.iter_mut().min_by_key(|way| way.used).expect("a set has ways");
        self.distinct += 1.0;
        if oldest.used >= self.start {
            outcomes.sure += 1.0;
        } else {
            outcomes.doubtful += 1.0;
            outcomes.doublings += f64::from((entries as f32 / self.distinct).log2().max(0.0));
        }
        *oldest = Way { key: key + 1, used: now, fetched: now };
        false
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::misses::Cache;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(128))]

        #[test]
        fn hits_as_the_plain_cache_and_doubts_only_first_touches(
            windows in prop::collection::vec(prop::collection::vec(0..40u64, 0..100), 1..5),
            ways in 1..6u32,
        ) {
            let entries = 4 * u64::from(ways);
            let (mut aged, mut plain) = (AgedCache::new(entries, ways), Cache::new(entries, ways));
            let mut now = 0;
            for keys in windows {
                let (mut outcomes, mut misses) = (Outcomes::default(), 0.0);
                aged.begin_window(now + 1);
                for key in keys {
                    now += 1;
                    let hits = aged.hits(key, now, &mut outcomes);
                    prop_assert_eq!(hits, plain.access(key).is_ok());
                    misses += f64::from(!hits);
                }
                prop_assert!(outcomes.doubtful <= entries as f64);
                prop_assert!((outcomes.sure..=misses).contains(&outcomes.misses()));
            }
        }
    }
}
