//! Decides whether the server polls for the next request or sleeps.
//!
//! Requests come in flurries. With a processor to spare, a polled one takes a microsecond, where
//! waking a sleeper takes tens in a VM. Without one, polling only keeps the asker from running.

use std::time::{Duration, Instant};

const POLL_FOR: Duration = Duration::from_micros(120);
const MAX_CREDIT: u32 = 24;
/// Out of credit, the server polls once in so many chances, to notice that a processor is free.
const RETRY_EVERY: u32 = 32;

pub struct Polling {
    /// Grows with each poll that catches a request, and shrinks with each that does not.
    credit: u32,
    passed: u32,
    possible: bool,
}

impl Polling {
    pub fn new(cpus: usize) -> Self {
        Self { credit: if cpus > 1 { MAX_CREDIT / 4 } else { 0 }, passed: 0, possible: cpus > 1 }
    }

    pub fn pays(&self) -> bool {
        self.credit > 0
    }

    pub fn is_worth_a_try(&mut self) -> bool {
        self.passed = (self.passed + 1) % RETRY_EVERY;
        self.pays() || self.possible && self.passed == 0
    }

    /// Returns whether a request came.
    pub fn poll(&mut self, has_come: impl Fn() -> bool) -> bool {
        let since = Instant::now();
        while since.elapsed() < POLL_FOR {
            // Reading the clock is real work, which a sibling hardware thread would feel.
            for _ in 0..256 {
                if has_come() {
                    self.credit = (self.credit + 2).min(MAX_CREDIT);
                    return true;
                }
                std::hint::spin_loop();
            }
        }
        self.credit = self.credit.saturating_sub(1);
        false
    }
}
