//! Finds loads that must wait for an earlier store to reach the cache. A store hands its data
//! straight to a load only if it holds all that the load reads.

use crate::samples::{Event, Samples};
use memlens_rows::LINE_BYTES;

/// A store that lies more accesses back has most likely left the store buffer.
const REACH: usize = 12;

#[derive(Debug, Clone, Copy)]
pub struct Unforwarded {
    /// Of the site's events.
    pub share: f64,
    pub load_bytes: u32,
    pub store_bytes: u32,
}

pub fn unforwarded(samples: &Samples, site: usize) -> Option<Unforwarded> {
    let own = samples.by_site.get(site);
    let is_plain = |event: &Event| u64::from(event.size) <= LINE_BYTES;
    let blocker = |&at: &u32| {
        let load = Some(&samples.events[at as usize])
            .filter(|it| it.loads && it.size > 1 && is_plain(it))?;
        let (read, before) = (load.piece(), samples.events[..at as usize].iter().rev().take(REACH));
        let mut stores =
            before.take_while(|it| it.burst == load.burst).filter(|it| it.stores && is_plain(it));
        let store = stores.find(|it| it.address < read.end && read.start < it.piece().end)?;
        (store.address > read.start || store.piece().end < read.end)
            .then_some((load.size, store.size))
    };
    let mut blocked = own.iter().filter_map(blocker);
    let (load_bytes, store_bytes) = blocked.next()?;
    Some(Unforwarded {
        share: (1 + blocked.count()) as f64 / own.len() as f64,
        load_bytes,
        store_bytes,
    })
}
