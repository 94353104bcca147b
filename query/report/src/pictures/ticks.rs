//! Round numbers along an axis.

/// The least of 1, 2, 5, 10, 20 and so on, or of their fractions, that is at least `least`.
pub fn round_step(least: f64) -> f64 {
    let steps = [1.0, 2.0, 5.0, 10.0].map(|step| step * 10f64.powf(least.log10().floor()));
    steps.into_iter().find(|&step| step >= least).unwrap_or(least)
}

pub struct Ticks {
    step: f64,
    /// In steps: the last tick at or below the range, and the first at or above it.
    first: f64,
    last: f64,
}

impl Ticks {
    /// With about `most` steps, or fewer. A range of one value is widened.
    pub fn covering(mut low: f64, mut high: f64, most: f64) -> Self {
        let size = low.abs().max(high.abs());
        if high - low <= (size * 1e-9).max(1e-100) {
            let room = if size < 1e-90 { 1.0 } else { size * 0.02 };
            (low, high) = (if low == 0.0 { 0.0 } else { low - room }, high + room);
        }
        let step = round_step(high / most - low / most);
        Self { step, first: (low / step).floor(), last: (high / step).ceil() }
    }

    /// From 0 at the first tick to 1 at the last.
    pub fn share(&self, value: f64) -> f64 {
        (value / self.step - self.first) / (self.last - self.first)
    }

    pub fn labelled(&self) -> impl Iterator<Item = (f64, String)> {
        let decimals = (-(self.step.log10() + 1e-9).floor()).max(0.0) as usize;
        (0..=(self.last - self.first) as usize).map(move |tick| {
            // Adding zero turns a negative zero into a plain one.
            let value = (self.first + tick as f64) * self.step + 0.0;
            let is_long = value.abs() >= 1e12 || decimals > 9;
            (value, if is_long { format!("{value:.2e}") } else { format!("{value:.decimals$}") })
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64) -> String {
        Ticks::covering(low, high, 4.0).labelled().map(|it| it.1).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_are_round_and_cover_the_range() {
        assert_eq!(labels(0.0, 100.0), "0 50 100");
        assert_eq!(labels(31.3, 31.65), "31.3 31.4 31.5 31.6 31.7");
        assert_eq!(labels(-3.0, 4.0), "-4 -2 0 2 4");
        assert_eq!(labels(0.0, 0.0), "0.0 0.5 1.0");
    }

    #[test]
    fn any_finite_range_has_a_few_ticks() {
        let ends = [-1e300, -1.0, 0.0, 5e-324, 1.0, 1.0 + f64::EPSILON, 1e300];
        for (at, &low) in ends.iter().enumerate() {
            for &high in &ends[at..] {
                let ticks = Ticks::covering(low, high, 4.0);
                assert!((2..8).contains(&ticks.labelled().count()), "{low} {high}");
                assert!((0.0..=1.0).contains(&ticks.share(high)), "{low} {high}");
            }
        }
    }
}
