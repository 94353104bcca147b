//! Tells whether other work ran beside a measurement.

use memlens_os::load::Load;
use std::time::Instant;

/// Others may use this share of the other processors, and take this share of ours.
const MOST_OTHERS: f64 = 0.5;
const MOST_WAITING: f64 = 0.1;
/// The unit of `/proc/stat`, on every architecture that Linux still runs on.
const TICKS_PER_SECOND: f64 = 100.0;

pub struct Watch {
    began: Instant,
    load: Option<Load>,
}

impl Watch {
    pub fn start() -> Self {
        Self { began: Instant::now(), load: Load::now() }
    }

    /// Where the system does not say, the machine is taken to be idle.
    pub fn was_busy(&self) -> bool {
        let Some((before, after)) = self.load.zip(Load::now()) else { return false };
        let ticks = self.began.elapsed().as_secs_f64() * TICKS_PER_SECOND;
        let own = after.own_ticks - before.own_ticks;
        let others = after.machine.in_programs - before.machine.in_programs - own;
        let stolen = (after.machine.stolen - before.machine.stolen) / after.processors;
        ticks - own + stolen > MOST_WAITING * ticks
            || others > MOST_OTHERS * (after.processors - 1.0).max(1.0) * ticks
    }
}

/// Whether more is running right now than a measurement could bear.
pub fn is_busy_now() -> bool {
    Load::now().is_some_and(|load| load.runnable - 1.0 > MOST_OTHERS * (load.processors - 1.0))
}
