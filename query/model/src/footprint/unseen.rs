//! How many distinct lines a whole run touches, from how often a sample meets the same line twice.

/// So many lines of one kind are enough for their number to say something.
const SOME_LINES: f64 = 8.0;
/// With so many lines seen once, the estimates need no correction for a small sample.
const MANY_LINES: f64 = 32.0;
/// Bursts follow one path if the pairs of them that meet are so many times fewer than by chance.
const TOUR_RATIO: f64 = 4.0;
/// New lines still turn up while one in so many was seen only once.
const LINES_FOR_A_NEW_ONE: f64 = 32.0;
/// At random, so many visits for each line of a region leave out only one line in 3,000.
const VISITS_TO_FILL: f64 = 8.0;
/// If all lines are equally popular, those seen twice are expected again as often as those seen
/// once. At so many times as often, some lines are far more popular than others.
const SKEW_RATIO: f64 = 3.0;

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
pub struct VisitCounts {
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

impl VisitCounts {
    /// Counts sorted sightings by a site that appears in so many `bursts`.
    pub fn of(visits: &[Sighting], bursts: f64) -> Self {
        let mut counts = Self { visits: visits.len() as f64, ..Self::default() };
        let mut pairs = Vec::new();
        for same in visits.chunk_by(|a, b| a.key == b.key) {
            counts.distinct += 1.0;
            match same {
                [_] => counts.once += 1.0,
                [first, second] => pairs.push((first.burst, second.burst)),
                [_, _, _] => counts.thrice += 1.0,
                _ => {}
            }
        }
        counts.twice = pairs.len() as f64;
        pairs.sort_unstable();
        pairs.dedup();
        // Meetings by chance would be spread over all pairs of bursts.
        let met = pairs.len() as f64;
        counts.is_tour = met * TOUR_RATIO < counts.twice.min(bursts * (bursts - 1.0) / 2.0);
        counts.meetings = if counts.is_tour { met } else { counts.twice };
        counts
    }

    /// The lines if the visits leave none out and repeat none without need.
    pub fn most(&self) -> f64 {
        self.room.min(self.all_visits).max(self.distinct)
    }

    pub fn lines(&self) -> f64 {
        let most = self.most();
        // Half of the room is seen and new lines still turn up, so the rest is likely to.
        if self.distinct * 2.0 >= self.room
            && self.once * LINES_FOR_A_NEW_ONE >= self.distinct
            && self.all_visits >= VISITS_TO_FILL * self.room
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
            SOME_LINES.. if self.twice + self.thrice == 0.0 && self.once == self.distinct => {
                return most;
            }
            once @ ..MANY_LINES if !self.is_tour => once * once / (2.0 * self.twice + 1.0),
            _ if self.twice == 0.0 => return most,
            once => once * once / (2.0 * self.twice),
        };
        let tolerance = 1.2 + 2.0 / self.meetings.max(1.0).sqrt();
        let is_uniform = (1.0 / tolerance..tolerance).contains(&(population / room_left));
        if self.is_tour && population * tolerance >= room_left {
            return most;
        }
        // In a tree or under Zipf's law the unseen lines are far rarer and far more, and their number
        // grows as a power. By Good and Turing, a line seen r times is expected (r + 1) n[r+1] / n[r] times.
        let expected_of_twice = 3.0 * self.thrice / self.twice;
        let most_if_even = SKEW_RATIO * 2.0 * self.twice / self.once;
        let is_skewed = self.thrice >= SOME_LINES && expected_of_twice > most_if_even;
        if is_skewed && !self.is_tour && self.once >= MANY_LINES {
            let growth = (self.all_visits / self.visits).max(1.0).powf(self.once / self.distinct);
            return (self.distinct * growth).min(most);
        }
        let population = if is_uniform { room_left } else { population };
        // Shen, Chao and Lin: how many of them the unseen visits reach.
        (self.distinct - population * (-unseen_visits / population).exp_m1()).min(most)
    }
}
