//! What every kind of event needs to know of the client, as of the event that is being replayed.

use super::clock::TickScale;
use super::names::Names;
use super::protocol::{Protocol, Queue};
use crate::ImportError;
use crate::tracy::output::{Output, ZoneSource};
use memlens_rows::Text;
use rustc_hash::FxHashMap;

/// Bounds each table of things that have begun and not ended.
pub(super) const MAX_OPEN: usize = 1 << 20;

pub(super) struct Client<'a, 'r> {
    pub protocol: Protocol,
    pub names: &'a Names,
    pub out: Output<'a, 'r>,
    pub clock: TickScale,
    /// The running times of the thread's queue and of the serial one.
    pub ticks: [i64; 2],
    pub last_ns: i64,
    pub places: FxHashMap<u64, ZoneSource>,
    /// What came ahead of the event that it belongs to.
    pub text: Text,
    pub dynamic_place: ZoneSource,
}

impl Client<'_, '_> {
    #[inline]
    pub fn time(&mut self, tick: i64) -> i64 {
        let time = self.clock.ns(tick);
        self.last_ns = self.last_ns.max(time);
        time
    }

    /// The time after a step of one queue's running time.
    #[inline]
    pub fn step(&mut self, queue: Queue, ticks: i64) -> i64 {
        self.ticks[queue as usize] = self.ticks[queue as usize].wrapping_add(ticks);
        self.time(self.ticks[queue as usize])
    }

    #[inline]
    pub fn place(&self, address: u64) -> ZoneSource {
        self.places.get(&address).cloned().unwrap_or_else(|| ZoneSource::named(None))
    }
}

pub(super) fn too_many(what: &str) -> ImportError {
    ImportError::at("the Tracy client", format!("it has too many {what} open at once"))
}
