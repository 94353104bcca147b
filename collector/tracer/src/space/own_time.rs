//! Tells the program's time in the cache from that of the code which we added.
//!
//! A timer sample lands just after the instruction that held the processor up. So those that follow
//! one of the program's instructions are the program's, even if they land on added code.

/// The most that an added instruction is taken to cost, about three times its mean. Time beyond that
/// is a stall of the program's which showed late, as when its stores fill the store buffer.
const ADDED_NS: f64 = 0.5;
/// By chance, a block can have so many samples more than its share.
const STRAY_SAMPLES: f64 = 3.0;

#[derive(Clone, Copy, Default)]
pub struct Time {
    after_own_ns: f64,
    after_added_ns: f64,
    pub samples: u32,
}

impl Time {
    pub fn add(&mut self, nanoseconds: f64, follows_own: bool) {
        *if follows_own { &mut self.after_own_ns } else { &mut self.after_added_ns } += nanoseconds;
        self.samples += 1;
    }

    pub fn merge(&mut self, other: &Self) {
        self.after_own_ns += other.after_own_ns;
        self.after_added_ns += other.after_added_ns;
        self.samples += other.samples;
    }

    pub fn total_ns(&self) -> f64 {
        self.after_own_ns + self.after_added_ns
    }

    /// For a whole block that ran `added` instructions: the program's share of the time after those.
    pub fn own_share(&self, added: f64) -> f64 {
        let ours = added * ADDED_NS + STRAY_SAMPLES * self.total_ns() / f64::from(self.samples);
        (1.0 - ours / self.after_added_ns).max(0.0)
    }

    pub fn own_ns(&self, own_share: f64) -> f64 {
        self.after_own_ns + self.after_added_ns * own_share
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn added_code_keeps_only_what_it_cannot_have_cost() {
        let mut time = Time::default();
        (0..10).for_each(|_| time.add(100.0, true));
        assert_eq!(time.own_ns(time.own_share(1e9)), 1000.0);
        (0..10).for_each(|_| time.add(100.0, false));
        assert_eq!(time.own_ns(time.own_share(1e9)), 1000.0);
        // Of the second thousand, 200 can be the added instructions' and 300 chance.
        assert_eq!(time.own_ns(time.own_share(400.0)), 1500.0);
    }
}
