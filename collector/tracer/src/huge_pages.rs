//! The memory for which the program has asked for huge pages, and when.

use std::ops::Range;
use std::time::Duration;

const HUGE_PAGE: u64 = 2 << 20;
/// Later requests are not noted.
const MOST_RANGES: usize = 4096;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct HugePages {
    pub pid: u32,
    pub addresses: Range<u64>,
    /// To [`Duration::MAX`] while it lasts.
    pub times: Range<Duration>,
}

#[derive(Default)]
pub struct Advice(pub Vec<HugePages>);

impl Advice {
    /// Only the whole huge pages inside a range can be had. Returns false if there is no room.
    pub fn give(&mut self, pid: u32, start: u64, length: u64, now: Duration) -> bool {
        let addresses = start.saturating_add(HUGE_PAGE - 1) & !(HUGE_PAGE - 1)
            ..start.saturating_add(length) & !(HUGE_PAGE - 1);
        let is_known = |known: &HugePages| {
            known.pid == pid && known.addresses == addresses && known.times.end == Duration::MAX
        };
        if addresses.is_empty() || self.0.iter().any(is_known) {
            return true;
        }
        let has_room = self.0.len() < MOST_RANGES;
        self.0.extend(has_room.then_some(HugePages { pid, addresses, times: now..Duration::MAX }));
        has_room
    }

    /// Ends the ranges of which most is being unmapped, or advised against.
    pub fn withdraw(&mut self, pid: u32, start: u64, length: u64, now: Duration) {
        for HugePages { addresses, times, .. } in self.0.iter_mut().filter(|range| range.pid == pid)
        {
            let lost = addresses
                .end
                .min(start.saturating_add(length))
                .saturating_sub(addresses.start.max(start));
            if lost > (addresses.end - addresses.start) / 2 {
                times.end = times.end.min(now);
            }
        }
    }
}
