//! How many distinct lines a whole run touches, from how often a sample meets the same line twice.

/// A site's first touch of a line in a burst.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sighting {
    pub key: u64,
    pub burst: u32,
    pub line: u32,
    pub is_late: bool,
}

/// The bursts' visits to one region. A visit is a burst's first touch of a line.
#[derive(Debug, Clone, Copy, Default)]
pub struct Tally {
    pub distinct: f64,
    /// Lines that one burst visits, and that exactly two or three do.
    pub once: f64,
    pub twice: f64,
    pub thrice: f64,
    pub visits: f64,
    /// The visits of the whole run, had it been all bursts.
    pub all_visits: f64,
    /// How many independent events the lines seen twice amount to. Two bursts that follow the same
    /// path meet on all of it at once.
    pub meetings: f64,
    /// Whether the site goes through its lines in a fixed order, and so leaves none out.
    pub is_tour: bool,
    /// How many lines the region has room for.
    pub room: f64,
}

impl Tally {
    /// Counts sorted sightings by a site that appears in so many `bursts`.
    pub fn of(visits: &[Sighting], bursts: f64) -> Self {
        let mut tally = Self { visits: visits.len() as f64, ..Self::default() };
        let mut pairs = Vec::new();
        for same in visits.chunk_by(|a, b| a.key == b.key) {
            tally.distinct += 1.0;
            match same {
                [_] => tally.once += 1.0,
                [first, second] => pairs.push((first.burst, second.burst)),
                [_, _, _] => tally.thrice += 1.0,
                _ => {}
            }
        }
        tally.twice = pairs.len() as f64;
        pairs.sort_unstable();
        pairs.dedup();
        // Meetings by chance would be spread over all pairs of bursts.
        let met = pairs.len() as f64;
        tally.is_tour = met * 4.0 < tally.twice.min(bursts * (bursts - 1.0) / 2.0);
        tally.meetings = if tally.is_tour { met } else { tally.twice };
        tally
    }

    /// The lines if the visits leave none out and repeat none without need.
    pub fn most(&self) -> f64 {
        self.room.min(self.all_visits).max(self.distinct)
    }

    pub fn lines(&self) -> f64 {
        let most = self.most();
        // Half of the room is seen and new lines still turn up, so the rest is likely to.
        if self.distinct * 2.0 >= self.room
            && self.once * 32.0 >= self.distinct
            && self.all_visits >= 8.0 * self.room
        {
            return most;
        }
        let room_left = (self.room - self.distinct).max(1.0);
        // Good and Turing: the share of visits that go to lines not seen yet.
        let unseen_visits = self.once * (self.all_visits / self.visits - 1.0).max(0.0);

        // Chao: how many lines those visits are spread over.
        let population = match self.once {
            0.0 => return self.distinct,
            // So few could not be expected to meet in any case. Stay near what was seen.
            8.0.. if self.twice + self.thrice == 0.0 && self.once == self.distinct => return most,
            once @ ..32.0 if !self.is_tour => once * once / (2.0 * self.twice + 1.0),
            _ if self.twice == 0.0 => return most,
            once => once * once / (2.0 * self.twice),
        };
        let tolerance = 1.2 + 2.0 / self.meetings.max(1.0).sqrt();
        let is_uniform = (1.0 / tolerance..tolerance).contains(&(population / room_left));
        if self.is_tour && population * tolerance >= room_left {
            return most;
        }
        // Were all lines equally popular, these two ratios would agree. In a tree or under Zipf's
        // law the unseen lines are far rarer and far more, and their number grows as a power.
        let is_skewed = self.thrice >= 8.0
            && 3.0 * self.thrice / self.twice > 3.0 * 2.0 * self.twice / self.once;
        if is_skewed && !self.is_tour && self.once >= 32.0 {
            let growth = (self.all_visits / self.visits).max(1.0).powf(self.once / self.distinct);
            return (self.distinct * growth).min(most);
        }
        let population = if is_uniform { room_left } else { population };
        // Shen, Chao and Lin: how many of them the unseen visits reach.
        (self.distinct - population * (-unseen_visits / population).exp_m1()).min(most)
    }
}
