//! One time scale for the recorder and for what threads note with `rdtsc`.

use memlens_os::clock::now;
use std::time::Duration;

pub fn ticks() -> u64 {
    // SAFETY: every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_rdtsc() }
}

#[derive(Clone, Copy)]
pub struct TickClock {
    time: Duration,
    ticks: u64,
}

impl TickClock {
    /// Of a few readings, the one that was least held up between the two clocks.
    pub fn read() -> Self {
        let readings = [(); 3].map(|()| (ticks(), now(), ticks()));
        let best =
            readings.into_iter().min_by_key(|&(before, _, after)| after.wrapping_sub(before));
        let (ticks, time, _) = best.expect("there are three");
        Self { time, ticks }
    }

    /// The time at which the counter showed `ticks`, between this reading and now.
    pub fn time_at(self, ticks: u64) -> Duration {
        let present = Self::read();
        let since = |ticks: u64| ticks.saturating_sub(self.ticks) as f64;
        let share = since(ticks) / since(present.ticks).max(1.0);
        self.time + (present.time - self.time).mul_f64(share.min(1.0))
    }
}
