//! Shares the time that a burst lost among its sites.

/// Sites, each with some cycles.
type Waits = Vec<(u32, f64)>;

#[derive(Default)]
pub struct Blame {
    /// How long the core was seen to wait for each.
    pub loads: Waits,
    pub stores: Waits,
    /// How long the misses of stores would take by themselves, with as many in flight as can be.
    pub store_misses: Waits,
}

impl Blame {
    /// Loads wait in plain view, while stores take up the room for misses and push their data out
    /// of the caches. So stores get at least what they would lose alone, beside `work`.
    pub fn shares(self, lost: f64, work: f64) -> impl Iterator<Item = (u32, f64)> {
        let sum = |waits: &Waits| waits.iter().map(|it| it.1).sum::<f64>();
        let seen = lost * sum(&self.stores)
            / (sum(&self.loads) + sum(&self.stores)).max(f64::MIN_POSITIVE);
        let alone = (sum(&self.store_misses) - work).min(lost);
        let of_stores = if self.loads.is_empty() { lost } else { seen.max(alone) };
        let stores = if alone > seen { self.store_misses } else { self.stores };
        [(self.loads, lost - of_stores), (stores, of_stores)].into_iter().flat_map(
            move |(waits, cycles)| {
                let scale = cycles / sum(&waits).max(f64::MIN_POSITIVE);
                waits.into_iter().map(move |(site, weight)| (site, weight * scale))
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stores_get_what_they_would_lose_alone() {
        let shares = |alone| {
            let blame = Blame {
                loads: vec![(0, 3.0)],
                stores: vec![(1, 1.0)],
                store_misses: vec![(1, alone)],
            };
            Vec::from_iter(blame.shares(100.0, 10.0))
        };
        assert_eq!(shares(16.0), [(0, 75.0), (1, 25.0)]);
        assert_eq!(shares(128.0), [(0, 0.0), (1, 100.0)]);
    }
}
