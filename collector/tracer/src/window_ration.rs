//! Decides when a thread logs a *window*: a long run of accesses, which is simulated and not stored.
//! A burst is too short to show reuse at the distance of L2 or the TLB.
//!
//! Windows are rationed by the time that they take, which includes translating their code and
//! waiting for a processor. So their overhead is much the same for any program on any machine.

use memlens_rows::StreamWindow;
use std::time::Duration;

/// Windows take one such part of the time.
const PARTS_OF_TIME: u32 = 16;
/// And at most one such part of the accesses, so that the timer sees enough counting code.
const PARTS_OF_ACCESSES: u64 = 8;
/// However long they take, they get one such part, so that a busy machine gives like figures.
const LEAST_PARTS_OF_ACCESSES: u64 = 512;
/// A log that took longer, and in which the thread made a system call, was mostly its sleep.
const LONGEST_CHARGE: Duration = Duration::from_millis(20);
/// A window is one such part of all before it, so each doubling of the run adds about ninety.
const PARTS_OF_EARLIER: u64 = 128;
/// In words of the log.
const SHORTEST: u64 = 128 << 10;
const LONGEST: u64 = 16 << 20;

/// A thread's window.
#[derive(Debug, Clone, Copy)]
pub struct Window {
    pub row: StreamWindow,
    pub words_left: u64,
    /// Its time is charged up to here.
    charged: Duration,
}

#[derive(Default)]
pub struct WindowRation {
    accesses: u64,
    /// Of all windows.
    words: u64,
    /// Of the latest window.
    start: u64,
    /// The time by which the windows so far have been earned.
    earned: Duration,
}

impl WindowRation {
    /// Notes that the run has gone on by so many `accesses`, and begins a window if one is due.
    pub fn advance(&mut self, accesses: u64, now: Duration) -> Option<Window> {
        self.accesses = self.accesses.saturating_add(accesses);
        let words = (self.words / PARTS_OF_EARLIER).clamp(SHORTEST, LONGEST);
        let parts = if now < self.earned { LEAST_PARTS_OF_ACCESSES } else { PARTS_OF_ACCESSES };
        if self.accesses - self.start < words * parts {
            return None;
        }
        (self.start, self.earned) = (self.accesses, now);
        Some(Window {
            row: StreamWindow { start: self.start, length: words },
            words_left: words,
            charged: now,
        })
    }

    /// Books so many `words` of a window. False if another window has begun since, which ends it.
    pub fn charge(
        &mut self,
        window: &mut Window,
        words: u64,
        has_called: bool,
        now: Duration,
    ) -> bool {
        let time = now.saturating_sub(std::mem::replace(&mut window.charged, now));
        self.earned += if has_called { time.min(LONGEST_CHARGE) } else { time } * PARTS_OF_TIME;
        self.words += words;
        let is_latest = window.row.start == self.start;
        window.words_left = if is_latest { window.words_left.saturating_sub(words) } else { 0 };
        is_latest
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The shares of the time and of the accesses that windows get, at these speeds in accesses a
    /// microsecond.
    fn shares(counting: u64, tracing: u64) -> (f64, f64) {
        const PERIOD: u64 = 100_000;
        let (mut ration, mut now) = (WindowRation::default(), Duration::ZERO);
        let (mut time, mut words) = (Duration::ZERO, 0);
        for _ in 0..100_000 {
            now += Duration::from_micros(PERIOD / counting);
            let Some(mut window) = ration.advance(PERIOD, now) else { continue };
            let (length, took) =
                (window.words_left, Duration::from_micros(window.words_left / tracing));
            (now, time, words) = (now + took, time + took, words + length);
            assert!(ration.charge(&mut window, length, false, now) && window.words_left == 0);
        }
        (time.div_duration_f64(now), words as f64 / ration.accesses as f64)
    }

    #[test]
    fn windows_keep_to_their_shares() {
        let (time, _) = shares(1000, 300);
        assert!((0.06..0.065).contains(&time), "{time}");
        let (_, accesses) = shares(10, 1000);
        assert!((0.12..0.126).contains(&accesses), "{accesses}");
        let (_, accesses) = shares(1000, 1);
        assert!((0.0019..0.002).contains(&accesses), "{accesses}");
    }

    #[test]
    fn a_new_window_ends_that_of_a_sleeping_thread() {
        let mut ration = WindowRation::default();
        let mut first = ration.advance(1 << 21, Duration::ZERO).unwrap();
        assert!(ration.advance(1 << 21, Duration::from_secs(1)).is_some());
        assert!(
            !ration.charge(&mut first, 1, true, Duration::from_secs(2)) && first.words_left == 0
        );
    }
}
