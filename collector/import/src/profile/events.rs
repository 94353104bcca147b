//! Another tool's counts, by event and site.

use crate::{BATCH_ROWS, Result, Rows};
use memlens_rows::{Batch, EventCount, SiteId, Stat, Text};
use rustc_hash::FxHashMap;

const MAX_EVENTS: usize = 4096;
const MAX_NAME_BYTES: usize = 1024;
/// Neighbouring sites mostly have the same events, so they share a key.
const PAGE_SITES: usize = 32;
/// 128 MiB. Further counts only add to their event's total.
const MAX_PAGES: usize = 1 << 19;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EventId(u32);

#[derive(Default)]
pub struct Events {
    /// Each event's name and total.
    list: Vec<(Text, i64)>,
    /// By event and the page's first site.
    pages: FxHashMap<(EventId, u32), Box<[i64; PAGE_SITES]>>,
    unlisted: u64,
}

impl Events {
    pub fn id(&mut self, name: &str) -> EventId {
        let name = if self.list.len() < MAX_EVENTS { name } else { "other events" };
        let name = &name[..name.floor_char_boundary(MAX_NAME_BYTES)];
        let known = self.list.iter().position(|(known, _)| **known == *name);
        EventId(known.unwrap_or_else(|| {
            self.list.push((name.into(), 0));
            self.list.len() - 1
        }) as u32)
    }

    pub fn add(&mut self, event: EventId, site: SiteId, amount: i64) {
        let add = |sum: &mut i64| *sum = sum.saturating_add(amount);
        add(&mut self.list[event.0 as usize].1);
        let slot = site.index() % PAGE_SITES;
        let key = (event, site.0 - slot as u32);
        if self.pages.len() >= MAX_PAGES && !self.pages.contains_key(&key) {
            self.unlisted += 1;
        } else if amount != 0 {
            add(&mut self.pages.entry(key).or_default()[slot]);
        }
    }

    pub fn send(self, rows: &mut Rows<'_>) -> Result<()> {
        if self.pages.is_empty() {
            return Ok(());
        }
        let (mut pages, mut batch) = (Vec::from_iter(self.pages), Vec::new());
        pages.sort_unstable_by_key(|page| page.0);
        for ((event, first), values) in pages {
            let name = &self.list[event.0 as usize].0;
            let counts = (first..).map(SiteId).zip(*values).filter(|&(_, value)| value != 0);
            let row = |(site, value)| EventCount { site, name: name.clone(), value };
            batch.extend(counts.map(row));
            if batch.len() >= BATCH_ROWS {
                rows.send(Batch::Events(&batch))?;
                batch.clear();
            }
        }
        if !batch.is_empty() {
            rows.send(Batch::Events(&batch))?;
        }
        rows.count(Stat::UnlistedEventCounts, self.unlisted);
        self.list.iter().try_for_each(|(name, total)| rows.metric(name, *total as f64, None))
    }
}
