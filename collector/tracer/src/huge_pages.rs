//! The memory for which the program has asked for huge pages, and when.

use memlens_rows::{HugePages, RuntimeAddress};

const HUGE_PAGE: u64 = 2 << 20;
/// Later requests are not noted.
const MOST_RANGES: usize = 4096;

/// The end of a range that lasts.
const NEVER: u64 = u64::MAX;

#[derive(Default)]
pub struct Advice(pub Vec<HugePages>);

impl Advice {
    /// Only the whole huge pages inside a range can be had. Returns false if there is no room.
    pub fn give(&mut self, pid: u32, start: u64, length: u64, now_ns: u64) -> bool {
        let boundary = |address: u64| RuntimeAddress(address & !(HUGE_PAGE - 1));
        let addresses =
            boundary(start.saturating_add(HUGE_PAGE - 1))..boundary(start.saturating_add(length));
        let is_known = |known: &HugePages| {
            known.pid == pid && known.addresses == addresses && known.times_ns.end == NEVER
        };
        if addresses.is_empty() || self.0.iter().any(is_known) {
            return true;
        }
        let has_room = self.0.len() < MOST_RANGES;
        self.0.extend(has_room.then_some(HugePages { pid, addresses, times_ns: now_ns..NEVER }));
        has_room
    }

    /// Ends the ranges of which most is being unmapped, or advised against.
    pub fn withdraw(&mut self, pid: u32, start: u64, length: u64, now_ns: u64) {
        for HugePages { addresses, times_ns, .. } in
            self.0.iter_mut().filter(|range| range.pid == pid)
        {
            let (from, to) = (addresses.start.0, addresses.end.0);
            let lost = to.min(start.saturating_add(length)).saturating_sub(from.max(start));
            if lost > (to - from) / 2 {
                times_ns.end = times_ns.end.min(now_ns);
            }
        }
    }
}
