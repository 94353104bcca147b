//! Whether a cache still holds a line when it is next wanted.
//!
//! Time is counted in lengths of the burst at hand. Each of its visits is a sample of the traffic
//! at that moment, and comes with the time until its line is used again. From these follows how
//! many distinct lines are touched in a given time, and so how long a line survives in a cache of a
//! given size (Che's approximation).

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum ReuseTime {
    /// After exactly this time, as in a sweep.
    After(f64),
    /// At random, at this rate.
    Rate(f64),
}

impl ReuseTime {
    /// The chance of a miss for a line that the burst has not touched in the time `elapsed`.
    pub fn miss_chance(self, lifetime: f64, elapsed: f64) -> f64 {
        match self {
            Self::After(time) => f64::from(time > lifetime),
            Self::Rate(rate) => match rate * (lifetime - elapsed).max(0.0) {
                20.0.. => 0.0,
                visits => (-visits).exp(),
            },
        }
    }
}

/// Four bins to each doubling of the reuse time, from one burst up.
const BINS: usize = 128;

/// A burst's visits, summed by their reuse times.
pub struct Traffic {
    /// By bin: the visits, and the lines that they stand for.
    sweeps: [(f64, f64); BINS],
    random: [(f64, f64); BINS],
}

impl Traffic {
    pub fn new() -> Self {
        Self { sweeps: [(0.0, 0.0); BINS], random: [(0.0, 0.0); BINS] }
    }

    pub fn add(&mut self, reuse: ReuseTime, visits: f64) {
        let (bins, time) = match reuse {
            ReuseTime::After(time) => (&mut self.sweeps, time.max(1.0)),
            // A line that is wanted several times in a burst is still visited only once.
            ReuseTime::Rate(rate @ ..0.05) => (&mut self.random, 1.0 / rate + 0.5),
            ReuseTime::Rate(rate) => (&mut self.random, -1.0 / (-rate).exp_m1()),
        };
        // The exponent and the two leading bits of a float are a logarithm.
        let bin = (time.to_bits() >> 50).saturating_sub(1f64.to_bits() >> 50) as usize;
        let bin = &mut bins[bin.min(BINS - 1)];
        *bin = (bin.0 + visits, bin.1 + visits * time);
    }

    /// The time in which `capacity` distinct lines are touched. Infinite if there are not so many.
    pub fn lifetime(&self, capacity: f64) -> f64 {
        let used = |bins: &[(f64, f64)]| bins.iter().copied().filter(|bin| bin.0 > 0.0).collect();
        let (sweeps, mut random): (Vec<_>, Vec<_>) = (used(&self.sweeps), used(&self.random));
        if sweeps.iter().chain(&random).map(|bin| bin.1).sum::<f64>() <= capacity {
            return f64::INFINITY;
        }
        for (visits, lines) in &mut random {
            *visits = -*lines * (-(*visits / *lines).min(0.99)).ln_1p();
        }
        // The curve is concave, so Newton's steps approach the answer from below.
        let mut time = 0.0;
        for _ in 0..40 {
            let (mut touched, mut slope) = (0.0, 0.0);
            for &(pace, lines) in &sweeps {
                touched += lines.min(pace * time);
                slope += if pace * time < lines { pace } else { 0.0 };
            }
            for &(pace, lines) in &random {
                let untouched = (-pace * time / lines).exp();
                touched += lines * (1.0 - untouched);
                slope += pace * untouched;
            }
            if capacity - touched < capacity * 0.002 || slope <= 0.0 {
                break;
            }
            time += (capacity - touched) / slope;
        }
        time
    }
}
