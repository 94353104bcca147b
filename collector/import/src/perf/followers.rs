//! The events that are not sampled themselves, but read whenever their group's leader is.

use super::event::Events;
use crate::profile::{EventId, Profile};
use memlens_os::perf::Sample;
use memlens_rows::SiteId;
use rustc_hash::FxHashMap;

/// By id, of which an event has one for each processor or thread: the last count.
#[derive(Default)]
pub struct Followers(FxHashMap<u64, (EventId, u64)>);

impl Followers {
    /// What they counted since the last sample goes to this one's site.
    pub fn add(&mut self, sample: &Sample<'_>, site: SiteId, events: &Events, to: &mut Profile) {
        for (id, count) in sample.followers() {
            let Some(index) = events.with_id(id) else { continue };
            let new = || (to.event(&events.list[index].title()), 0);
            let (event, last) = self.0.entry(id).or_insert_with(new);
            to.count(*event, site, count.saturating_sub(std::mem::replace(last, count)));
        }
    }
}
