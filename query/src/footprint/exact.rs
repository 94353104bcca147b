//! Footprints from the complete access stream: a bitmap of lines for each site and page.

use crate::lists::Lists;
use crate::run::Run;
use memlens_store::rows::{SiteId, TOUCH_SITE_SHIFT};
use rustc_hash::FxHashMap;

const RECENT_BITS: u32 = 15;
/// A touch's low bits are the line within its page.
const IN_PAGE: u64 = 63;
const PAGE_MASK: u64 = (1 << (TOUCH_SITE_SHIFT - 6)) - 1;

/// Some lines of one site and page.
#[derive(Clone, Copy, Default)]
struct Lines {
    /// A touch, with the address space's seat in place of the line within the page.
    key: u64,
    bitmap: u64,
}

pub struct Recorder {
    /// A direct-mapped cache of `pages`, which most touches never get past.
    recent: Box<[Lines; 1 << RECENT_BITS]>,
    /// The address space that each seat stands for.
    seats: [u64; IN_PAGE as usize + 1],
    /// Pushed out of `recent`. Filed many at a time, so that their cache misses overlap.
    displaced: Vec<Lines>,
    /// By site and page.
    pages: FxHashMap<(u32, u64), u64>,
}

impl Recorder {
    pub fn new() -> Self {
        Self {
            recent: Box::new([Lines::default(); _]),
            seats: [0; _],
            displaced: Vec::new(),
            pages: FxHashMap::default(),
        }
    }

    /// `space` is the number of the process's first line.
    pub fn touch_all(&mut self, space: u64, touches: &[u64]) {
        let seat = space >> TOUCH_SITE_SHIFT & IN_PAGE;
        if self.seats[seat as usize] != space {
            self.file_all();
            self.seats[seat as usize] = space;
        }
        let (recent, displaced) = (&mut *self.recent, &mut self.displaced);
        for &touch in touches {
            let key = touch & !IN_PAGE | seat;
            let place = key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> (64 - RECENT_BITS);
            let (lines, bit) = (&mut recent[place as usize], 1 << (touch & IN_PAGE));
            if lines.key == key {
                lines.bitmap |= bit;
            } else {
                displaced.push(std::mem::replace(lines, Lines { key, bitmap: bit }));
            }
        }
        if self.displaced.len() >= 1024 {
            self.file_displaced();
        }
    }

    fn file_all(&mut self) {
        self.displaced.extend(self.recent.iter_mut().map(std::mem::take));
        self.file_displaced();
    }

    fn file_displaced(&mut self) {
        for Lines { key, bitmap } in self.displaced.drain(..).filter(|lines| lines.bitmap != 0) {
            let page = self.seats[(key & IN_PAGE) as usize] >> 6 | key >> 6 & PAGE_MASK;
            *self.pages.entry(((key >> TOUCH_SITE_SHIFT) as u32, page)).or_default() |= bitmap;
        }
    }

    pub fn finish(mut self, run: &Run) -> ExactFootprints {
        self.file_all();
        let known = self.pages.iter().filter_map(|(&(site, page), &lines)| {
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
