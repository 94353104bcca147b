//! Footprints from the complete access stream: a bitmap of lines for each site and page.

use crate::lists::Lists;
use crate::run::Run;
use memlens_rows::{SiteId, TOUCH_SITE_SHIFT};
use rustc_hash::FxHashMap;

const RECENT_BITS: u32 = 15;
/// A touch's low six bits are the line within its page. Without them, there is room for the slot
/// of its address space.
const SLOT_SHIFT: u32 = 58;
const SPACE_SLOTS: usize = 64;
const PAGE_MASK: u64 = (1 << (TOUCH_SITE_SHIFT - 6)) - 1;
/// Enough for their cache misses to overlap.
const FILED_AT_ONCE: usize = 1024;

/// Some lines of one site and page.
#[derive(Clone, Copy, Default)]
struct PageLines {
    /// A touch's site and page, below the address space's slot.
    key: u64,
    bitmap: u64,
}

pub struct Recorder {
    /// A direct-mapped cache of `pages`, which most touches never get past.
    recent: Box<[PageLines; 1 << RECENT_BITS]>,
    /// The address space that each slot stands for.
    spaces: [u64; SPACE_SLOTS],
    slot: u64,
    /// Pushed out of `recent`. Filed many at a time, so that their cache misses overlap.
    displaced: Vec<PageLines>,
    /// By site and page.
    pages: FxHashMap<(u32, u64), u64>,
}

/// The cache alone, for the present address space.
pub struct Recent<'a> {
    entries: &'a mut [PageLines; 1 << RECENT_BITS],
    slot: u64,
}

impl Recent<'_> {
    #[inline]
    fn find(&mut self, touch: u64) -> (u64, &mut PageLines) {
        let key = touch >> 6 | self.slot;
        let place = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS);
        (key, &mut self.entries[place as usize])
    }

    /// Returns false, and does nothing, unless the cache has the touch's site and page.
    #[inline]
    pub fn add(&mut self, touch: u64) -> bool {
        let (key, lines) = self.find(touch);
        let is_there = lines.key == key;
        if is_there {
            lines.bitmap |= 1 << (touch % 64);
        }
        is_there
    }
}

impl Recorder {
    pub fn new() -> Self {
        Self {
            recent: Box::new([PageLines::default(); _]),
            spaces: [0; _],
            slot: 0,
            displaced: Vec::new(),
            pages: FxHashMap::default(),
        }
    }

    /// Says whose touches come next. `space` is the number of the process's first line.
    pub fn enter(&mut self, space: u64) {
        let slot = (space >> TOUCH_SITE_SHIFT) as usize % SPACE_SLOTS;
        if self.spaces[slot] != space {
            self.file_all();
            self.spaces[slot] = space;
        }
        self.slot = (slot as u64) << SLOT_SHIFT;
    }

    pub fn recent(&mut self) -> Recent<'_> {
        Recent { entries: &mut self.recent, slot: self.slot }
    }

    #[inline]
    pub fn add(&mut self, touch: u64) {
        let mut recent = self.recent();
        if !recent.add(touch) {
            let (key, lines) = recent.find(touch);
            let displaced = std::mem::replace(lines, PageLines { key, bitmap: 1 << (touch % 64) });
            self.displaced.push(displaced);
            if self.displaced.len() >= FILED_AT_ONCE {
                self.file_displaced();
            }
        }
    }

    fn file_all(&mut self) {
        let used = self.recent.iter_mut().filter(|lines| lines.bitmap != 0);
        self.displaced.extend(used.map(std::mem::take));
        self.file_displaced();
    }

    fn file_displaced(&mut self) {
        for PageLines { key, bitmap } in self.displaced.drain(..).filter(|lines| lines.bitmap != 0)
        {
            let page = self.spaces[(key >> SLOT_SHIFT) as usize] >> 6 | key & PAGE_MASK;
            *self.pages.entry(((key << 6 >> TOUCH_SITE_SHIFT) as u32, page)).or_default() |= bitmap;
        }
    }

    /// By site and page: the bitmaps of the lines touched since the last time.
    pub fn take(&mut self) -> FxHashMap<(u32, u64), u64> {
        self.file_all();
        let next = FxHashMap::with_capacity_and_hasher(
            self.pages.len().min(1 << RECENT_BITS),
            Default::default(),
        );
        std::mem::replace(&mut self.pages, next)
    }

    pub fn finish(mut self, run: &Run) -> ExactFootprints {
        let pages = self.take();
        let known = pages.iter().filter_map(|(&(site, page), &lines)| {
            Some((run.numbers.get(SiteId(site))?, (page, lines)))
        });
        ExactFootprints(Lists::group(run.sites.len(), known))
    }
}

/// By site: its pages and their bitmaps.
pub struct ExactFootprints(Lists<(u64, u64)>);

impl ExactFootprints {
    /// `None` if the stream has no access by any of the sites.
    pub fn lines(&self, sites: &[u32]) -> Option<u64> {
        let pages = sites.iter().flat_map(|&site| self.0.get(site as usize));
        let count = |lines: &u64| u64::from(lines.count_ones());
        let lines = if sites.len() == 1 {
            pages.map(|(_, lines)| count(lines)).sum()
        } else {
            let mut union: FxHashMap<u64, u64> = FxHashMap::default();
            for &(page, lines) in pages {
                *union.entry(page).or_default() |= lines;
            }
            union.values().map(count).sum()
        };
        (lines > 0).then_some(lines)
    }
}
