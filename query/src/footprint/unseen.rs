//! How many distinct lines a whole run touches, from how often a sample meets the same line twice.

/// The bursts' visits to one region. A visit is a burst's first touch of a line.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub distinct: f64,
    /// Lines that one burst visits, and that exactly two do.
    pub once: f64,
    pub twice: f64,
    pub visits: f64,
    /// The visits of the whole run, had it been all bursts.
    pub all_visits: f64,
    /// How many visits come together, as those of a sweep do. Meetings then come in such numbers too.
    pub clump: f64,
    /// How many lines the region has room for.
    pub room: f64,
}

impl Tally {
    pub fn lines(&self) -> f64 {
        let most = self.room.min(self.all_visits).max(self.distinct);
        let room_left = (self.room - self.distinct).max(1.0);
        // Good and Turing: the share of visits that go to lines not seen yet.
        let unseen_visits = self.once * (self.all_visits / self.visits - 1.0).max(0.0);
        let meetings = self.twice / self.clump;
        let is_sweep = self.clump > 2.0;
        // Chao: how many lines those visits are spread over.
        let population = match self.once {
            once if is_sweep && meetings < 8.0 && (once > 0.0 || self.distinct == 0.0) => {
                return most;
            }
            0.0 => return self.distinct,
            // So few could not be expected to meet in any case. Stay near what was seen.
            once @ ..32.0 => once * once / (2.0 * self.twice + 1.0),
            _ if self.twice == 0.0 => return most,
            once => once * once / (2.0 * self.twice),
        };
        let tolerance = 1.2 + 2.0 / meetings.max(1.0).sqrt();
        let is_uniform = (1.0 / tolerance..tolerance).contains(&(population / room_left));
        if is_sweep && population * tolerance >= room_left {
            return most;
        }
        let population = if is_uniform { room_left } else { population };
        // Shen, Chao and Lin: how many of them the unseen visits reach.
        (self.distinct - population * (-unseen_visits / population).exp_m1()).min(most)
    }
}
