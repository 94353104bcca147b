//! Weighted sums of hardware samples.

use memlens_rows::{AccessKind, HardwareSample, Level};

/// What a load that hits L1 takes on every current core, give or take a cycle.
const L1_CYCLES: u32 = 5;

/// A weighted mean.
#[derive(Debug, Clone, Copy, Default)]
struct Mean {
    sum: f64,
    weight: f64,
}

impl Mean {
    fn add(&mut self, value: Option<impl Into<f64>>, weight: f64) {
        if let Some(value) = value {
            self.sum += value.into() * weight;
            self.weight += weight;
        }
    }

    fn merge(&mut self, other: Self) {
        self.sum += other.sum;
        self.weight += other.weight;
    }

    fn get(self) -> Option<f64> {
        (self.weight > 0.0).then(|| self.sum / self.weight)
    }
}

#[derive(Debug, Clone, Copy, Default)]
pub struct SampleSums {
    pub samples: u64,
    pub with_level: u64,
    weight: f64,
    /// By cache: the share that missed it, of the accesses that reached it.
    missed: [Mean; 3],
    walked: Mean,
    latency: Mean,
    excess: Mean,
}

/// Whether it missed L1, L2 and L3, as far as it got and as far as is known.
fn path(level: Level) -> &'static [bool] {
    match level {
        Level::L1 => &[false],
        // It waits for a line that another access asked for, and so sends no request of its own.
        Level::FillBuffer | Level::L2 => &[true, false],
        Level::L3 => &[true, true, false],
        Level::L1Miss => &[true],
        Level::L2Miss => &[true, true],
        _ => &[true, true, true],
    }
}

impl SampleSums {
    pub fn add(&mut self, sample: &HardwareSample) {
        let (access, weight) = (&sample.access, sample.weight as f64);
        self.samples += 1;
        self.with_level += u64::from(access.level.is_some());
        self.weight += weight;
        for (mean, &missed) in self.missed.iter_mut().zip(access.level.map_or(&[][..], path)) {
            mean.add(Some(missed), weight);
        }
        self.walked.add(access.tlb_miss, weight);
        // Nothing waits for a store.
        let latency = access.latency_cycles.filter(|_| access.kind == AccessKind::Load);
        self.latency.add(latency, weight);
        // A slow hit waited for something other than memory.
        let is_hit = access.level == Some(Level::L1) && access.tlb_miss != Some(true);
        let beyond = latency.map(|cycles| cycles.saturating_sub(L1_CYCLES));
        self.excess.add(if is_hit { Some(0) } else { beyond }, weight);
    }

    /// Of L1, L2 and L3, among so many accesses.
    pub fn misses(&self, accesses: u64) -> [Option<u64>; 3] {
        let mut reaching = Some(accesses as f64);
        self.missed.map(|missed| {
            if reaching != Some(0.0) {
                reaching = reaching.zip(missed.get()).map(|(count, share)| count * share);
            }
            reaching.map(|count| count.round() as u64)
        })
    }

    pub fn tlb_misses(&self, accesses: u64) -> Option<u64> {
        self.walked.get().map(|share| (share * accesses as f64).round() as u64)
    }

    pub fn mean_latency(&self) -> Option<u64> {
        self.latency.get().map(|cycles| cycles.round() as u64)
    }

    /// The cycles that all the accesses took beyond those of L1 hits. Hits alone say nothing of
    /// misses that have no latency, as is usual for stores.
    pub fn excess_cycles(&self) -> Option<f64> {
        let is_blind = self.missed[0].sum > 0.0 && self.latency.weight == 0.0;
        self.excess.get().filter(|_| !is_blind).map(|cycles| cycles * self.weight)
    }
}

impl<'a> std::iter::Sum<&'a Self> for SampleSums {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        parts.fold(Self::default(), |mut sum, part| {
            sum.samples += part.samples;
            sum.with_level += part.with_level;
            sum.weight += part.weight;
            sum.missed.iter_mut().zip(part.missed).for_each(|(sum, part)| sum.merge(part));
            sum.walked.merge(part.walked);
            sum.latency.merge(part.latency);
            sum.excess.merge(part.excess);
            sum
        })
    }
}
