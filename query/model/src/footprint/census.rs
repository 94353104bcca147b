//! What the samples of all sites say about a region that one site has seen little of.

use super::unseen::Sighting;
use crate::samples::Samples;
use itertools::Itertools;

pub struct Census {
    /// By line: the bursts that visit it.
    bursts: Vec<u32>,
    /// All lines that were seen, in order.
    keys: Vec<u64>,
}

impl Census {
    pub fn new(samples: &Samples) -> Self {
        let keys = samples.lines.keys.iter().copied().sorted_unstable().collect();
        Self { bursts: samples.lines.visit_counts(), keys }
    }

    /// How many lines are in use where these sorted sightings lie, by capture and recapture: if
    /// other bursts know half of the site's lines, they know about half of all.
    pub fn bound(&self, sightings: &[Sighting]) -> f64 {
        let (mut lines, mut known) = (0.0, 0.0);
        for same in sightings.chunk_by(|a, b| a.key == b.key) {
            lines += 1.0;
            known += f64::from(self.bursts[same[0].line as usize] > 1);
        }
        match sightings {
            // A few known lines may be a hot corner, which says nothing about the rest.
            [first, .., last] if known * 2.0 >= lines => {
                let before = |key: u64| self.keys.partition_point(|&other| other < key);
                let seen = (before(last.key + 1) - before(first.key)) as f64;
                seen * (lines / known) * (lines + 1.0) / (lines - 1.0).max(1.0)
            }
            _ => f64::INFINITY,
        }
    }
}
