//! Footprints from the complete access stream: a bitmap of lines for each site and page.

use crate::lists::Lists;
use crate::run::Run;
use memlens_store::rows::SiteId;
use rustc_hash::FxHashMap;

const FILTER_BITS: u32 = 15;
const FILTER: usize = 1 << FILTER_BITS;
/// The bits of a line with its address space.
const KEY_BITS: u32 = 56;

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
    /// Pairs of site and line that are recorded already. An entry holds the line and the site's high
    /// bits, and its place then implies the low ones.
    filter: Box<[u64; FILTER]>,
}

impl Recorder {
    pub fn new() -> Self {
        let filter = Box::new([u64::MAX; FILTER]);
        Self { open: Vec::new(), pages: FxHashMap::default(), filter }
    }

    #[inline]
    pub fn touch(&mut self, site: SiteId, line: u64) {
        let place = (line.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize + site.index();
        let entry = line | u64::from(site.0 >> FILTER_BITS) << KEY_BITS;
        if self.filter[place % FILTER] != entry {
            self.filter[place % FILTER] = entry;
            self.record(site, line);
        }
    }

    #[inline(never)]
    fn record(&mut self, site: SiteId, line: u64) {
        if site.index() >= self.open.len() {
            self.open.resize(site.index() + 1, Open::default());
        }
        let open = &mut self.open[site.index()];
        if open.page == line >> 6 {
            open.lines |= 1 << (line & 63);
            return;
        }
        let closed = std::mem::replace(open, Open { page: line >> 6, lines: 1 << (line & 63) });
        if closed.lines != 0 {
            *self.pages.entry((site.0, closed.page)).or_default() |= closed.lines;
        }
    }

    pub fn finish(mut self, run: &Run) -> ExactFootprints {
        for (site, open) in (0..).zip(&self.open).filter(|(_, open)| open.lines != 0) {
            *self.pages.entry((site, open.page)).or_default() |= open.lines;
        }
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
