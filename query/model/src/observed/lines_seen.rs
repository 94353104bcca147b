//! Footprints from isolated samples: how often lines come again says how many were never seen.

use memlens_rows::{LINE_BYTES, RuntimeAddress, SiteId};
use rustc_hash::FxHashMap;

/// Beyond this many pairs of site and line, only a random half of the lines is followed, and so on.
/// The table then stays within the last-level cache.
const MOST_PAIRS: usize = 200_000;
/// With fewer repeats, the footprint could be of almost any size.
const LEAST_REPEATS: u64 = 3;

#[derive(Default)]
pub struct LinesSeen {
    counts: FxHashMap<(SiteId, u64), u32>,
    /// One line in two to this power is followed.
    halvings: u32,
    by_site: FxHashMap<SiteId, Vec<(u64, u32)>>,
}

fn is_followed(line: u64, halvings: u32) -> bool {
    let mixed = (line ^ line >> 29).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    (mixed ^ mixed >> 32).wrapping_mul(0x94d0_49bb_1331_11eb).leading_zeros() >= halvings
}

impl LinesSeen {
    pub fn add(&mut self, site: SiteId, addr: RuntimeAddress) {
        let line = addr.0 / LINE_BYTES;
        if !is_followed(line, self.halvings) {
            return;
        }
        let count = self.counts.entry((site, line)).or_default();
        *count = count.saturating_add(1);
        while self.counts.len() > MOST_PAIRS {
            self.halvings += 1;
            self.counts.retain(|&(_, line), _| is_followed(line, self.halvings));
        }
    }

    pub fn settle(&mut self) {
        for ((site, line), count) in std::mem::take(&mut self.counts) {
            self.by_site.entry(site).or_default().push((line, count));
        }
    }

    /// Chao's estimate of the lines that these sites touched in so many accesses.
    pub fn bytes(&self, sites: impl Iterator<Item = SiteId>, accesses: u64) -> Option<u64> {
        let mut lines: FxHashMap<u64, u64> = FxHashMap::default();
        for &(line, count) in sites.filter_map(|site| self.by_site.get(&site)).flatten() {
            *lines.entry(line).or_default() += u64::from(count);
        }
        if lines.values().sum::<u64>() < lines.len() as u64 + LEAST_REPEATS {
            return None;
        }
        let seen = |times| lines.values().filter(|&&count| count == times).count() as f64;
        let unseen = seen(1) * (seen(1) - 1.0) / (2.0 * (seen(2) + 1.0));
        let estimate = (lines.len() as f64 + unseen) * f64::from(self.halvings).exp2();
        Some((estimate.round() as u64).min(accesses).saturating_mul(LINE_BYTES))
    }
}
