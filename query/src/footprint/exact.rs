//! Footprints from the complete access stream: a bitmap of lines for each site and page.

use crate::lists::Lists;
use crate::run::Run;
use memlens_store::rows::SiteId;
use rustc_hash::FxHashMap;

const FILTER_BITS: u32 = 13;

/// The page on which a site is working. Sweeps reach the map only once for each page.
#[derive(Clone, Copy, Default)]
struct Open {
    page: u64,
    lines: u64,
}

pub struct Recorder {
    /// By [`SiteId`].
    open: Vec<Open>,
    pages: FxHashMap<(u32, u64), u64>,
    /// Recent pairs of site and line, for sites that hop among a few pages.
    filter: Box<[(u32, u64); 1 << FILTER_BITS]>,
}

impl Recorder {
    pub fn new() -> Self {
        let filter = Box::new([(u32::MAX, u64::MAX); 1 << FILTER_BITS]);
        Self { open: Vec::new(), pages: FxHashMap::default(), filter }
    }

    #[inline]
    pub fn touch(&mut self, site: SiteId, line: u64) {
        match self.open.get_mut(site.index()) {
            Some(open) if open.page == line >> 6 => open.lines |= 1 << (line & 63),
            _ => self.touch_other_page(site, line),
        }
    }

    fn touch_other_page(&mut self, site: SiteId, line: u64) {
        let hash = (line ^ u64::from(site.0) << 20).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        let recent = &mut self.filter[(hash >> (64 - FILTER_BITS)) as usize];
        if std::mem::replace(recent, (site.0, line)) == (site.0, line) {
            return;
        }
        if site.index() >= self.open.len() {
            self.open.resize(site.index() + 1, Open::default());
        }
        let opened = Open { page: line >> 6, lines: 1 << (line & 63) };
        let closed = std::mem::replace(&mut self.open[site.index()], opened);
        if closed.lines != 0 {
            *self.pages.entry((site.0, closed.page)).or_default() |= closed.lines;
        }
    }

    pub fn finish(mut self, run: &Run) -> ExactFootprints {
        for (site, open) in (0..).zip(&self.open).filter(|(_, open)| open.lines != 0) {
            *self.pages.entry((site, open.page)).or_default() |= open.lines;
        }
        let known = self
            .pages
            .iter()
            .filter_map(|(&(site, page), &lines)| Some((run.number(SiteId(site))?, (page, lines))));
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
