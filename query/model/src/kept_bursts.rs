//! Keeps an even sample of a run's bursts for the analysis. An imported trace has no bound of its own.

use memlens_rows::Burst;

/// In accesses. The tracer never keeps as many, so a recording is analysed whole.
const MOST_WHOLE: usize = 5 << 20;
/// The limit once a run has proved too large.
const MOST_THINNED: usize = 3 << 19;
/// What a burst takes of its own, in accesses.
const BURST_COST: usize = 4;
/// Fewer bursts are not halved again, however long they are: too few would be left.
const LEAST_BURSTS: usize = 16;

#[derive(Default)]
pub struct KeptBursts {
    kept: Vec<Burst>,
    used: usize,
    /// One burst in two to this power is kept.
    level: u32,
    offered: u64,
    /// Whether the lower limit holds from the start.
    pub is_thinned_early: bool,
}

impl KeptBursts {
    pub fn add(&mut self, bursts: &[Burst]) {
        self.offered += bursts.len() as u64;
        for burst in bursts {
            if rank(burst) >= self.level {
                self.used += cost(burst);
                self.kept.push(burst.clone());
            }
            while self.used
                > if self.level == 0 && !self.is_thinned_early { MOST_WHOLE } else { MOST_THINNED }
                && self.kept.iter().any(|burst| (self.level + 1..u64::BITS).contains(&rank(burst)))
                && self.kept.len() >= LEAST_BURSTS
            {
                self.level += 1;
                self.kept.retain(|burst| rank(burst) >= self.level);
                self.used = self.kept.iter().map(cost).sum();
            }
        }
    }

    pub fn kept(&self) -> &[Burst] {
        &self.kept
    }

    pub fn left_out(&self) -> u64 {
        self.offered - self.kept.len() as u64
    }

    /// Their weights allow for those that were left out.
    pub fn into_bursts(mut self) -> Vec<Burst> {
        let scale = self.offered as f64 / self.kept.len().max(1) as f64;
        self.kept.iter_mut().for_each(|burst| burst.weight *= scale);
        self.kept
    }
}

fn cost(burst: &Burst) -> usize {
    burst.accesses.len().max(BURST_COST)
}

/// Multiples of the golden ratio are spread evenly, and keep step with no loop of the program.
fn rank(burst: &Burst) -> u32 {
    (u64::from(burst.id) + 1).wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::burst;

    #[test]
    fn a_long_trace_is_thinned_evenly_and_keeps_its_weight() {
        let mut kept = KeptBursts::default();
        let mut next = burst(0, (0..1024).map(|at| (0, at)));
        for id in 0..8192 {
            next.id = id;
            kept.add(std::slice::from_ref(&next));
        }
        assert!(kept.used <= MOST_THINNED && kept.left_out() > 4096);
        let bursts = kept.into_bursts();
        for quarter in 0..4 {
            let inside = bursts.iter().filter(|burst| burst.id / 2048 == quarter);
            let weight: f64 = inside.map(|burst| burst.weight).sum();
            assert!((weight / 2048.0 - 1.0).abs() < 0.02, "{weight}");
        }
    }
}
