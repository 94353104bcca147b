//! How many distinct lines there are, from those that windows met.
//!
//! Lines that only one window met stand for others that none did. Three things bound those: how
//! fast windows still met new lines as they went on, how often two windows met the same line, and
//! the pages that lie between those that were met.

use crate::samples::Occupied;
use rustc_hash::FxHashSet;

const LINES_PER_PAGE: f64 = 64.0;
/// Memory is judged in areas, each with the lines of so many windows, and so many lines met once.
const AREA_WINDOWS: usize = 8;
const AREA_LINES: f64 = 2048.0;
/// No area ends amid adjacent pages until it has so many times as many.
const DENSE_AREA: f64 = 8.0;
/// Pages that are further apart are in different mappings.
const WIDEST_GAP: u64 = 1 << 16;
/// So many pages that several windows met show how much of a page is in use.
const ENOUGH_PAGES: f64 = 4.0;
/// So many windows that come to new pages show how fast that happens.
const ENOUGH_MOVES: usize = 3;
/// The skew of units that are all equally popular.
const EVEN: f64 = 1e-3;

/// The lines of one page that one window touched.
#[derive(Debug, Clone, Copy)]
pub struct Seen {
    pub page: u64,
    pub window: u32,
    /// Bitmaps of all of them, and of those that it touched while it warmed up.
    pub lines: u64,
    pub early: u64,
    /// How many touches of the run each one after that stands for.
    pub weight: f32,
}

/// The lines of one page that at least one, two, three and four windows met.
#[derive(Debug, Clone, Copy, Default)]
pub struct TimesSeen([u64; 4]);

impl TimesSeen {
    /// Returns whether that has told anything new.
    pub fn add(&mut self, lines: u64) -> bool {
        let is_new = lines & !self.0[3] != 0;
        (1..4).rev().for_each(|times| self.0[times] |= self.0[times - 1] & lines);
        self.0[0] |= lines;
        is_new
    }
}

/// A stretch of memory.
#[derive(Debug, Clone, Copy)]
pub struct AreaUse {
    /// Those that the run touched.
    pub lines: f64,
    /// The first touches of lines in windows, had the run been all windows.
    pub visits: f64,
}

/// Lines or pages that windows met.
#[derive(Debug, Clone, Copy, Default)]
struct Met {
    distinct: f64,
    /// Those that one, two and three windows met.
    by: [f64; 3],
    /// How many the first kind stand for, if no others are the same.
    most: f64,
}

impl Met {
    fn add(&mut self, other: &Self) {
        self.distinct += other.distinct;
        self.most += other.most;
        self.by.iter_mut().zip(other.by).for_each(|(sum, count)| *sum += count);
    }

    /// With those that no window met. Their popularity is taken to follow a gamma distribution, of
    /// which `skew` is the scale: near zero if it is even, and one for a power law.
    fn all(&self, skew: f64) -> f64 {
        let [once, twice, _] = self.by;
        if once == 0.0 {
            return self.distinct;
        }
        // At `further` times the windows' accesses, new ones turn up at (1 + skew × further)^(power - 1)
        // of the rate at which they do now.
        let (further, power) = ((self.most / once - 1.0).max(0.0), 1.0 - 2.0 * twice / once / skew);
        let growth = (skew * further).ln_1p();
        let gained = if power == 0.0 { growth } else { (power * growth).exp_m1() / power };
        self.distinct + once * gained / skew
    }

    /// By Good and Turing, how much more often those met twice are expected again than those met once.
    fn skew(&self) -> f64 {
        let [once, twice, thrice] = self.by;
        (3.0 * thrice / twice.max(1.0) - 2.0 * twice / once.max(1.0)).clamp(EVEN, 1.0)
    }
}

#[derive(Default)]
struct Area {
    pages_from: u64,
    pages_to: u64,
    pages: Met,
    lines: Met,
    /// Only those of the pages that several windows met.
    lines_of_repeated: Met,
    visits: f64,
    /// Those that alone met some line.
    windows: FxHashSet<u32>,
    /// The sum of their weights.
    weights: f64,
    /// Those of them that came to a new page once they were warm.
    moving: FxHashSet<u32>,
}

impl Area {
    fn is_complete_before(&self, page: u64) -> bool {
        let wanted = if page > self.pages_to { AREA_LINES } else { DENSE_AREA * AREA_LINES };
        self.windows.len() >= AREA_WINDOWS && self.lines.by[0] >= wanted
    }

    /// `seen` are all of one page, each of another window.
    fn add_page(&mut self, seen: &[Seen]) {
        let mut times = TimesSeen::default();
        seen.iter().for_each(|seen| _ = times.add(seen.lines));
        let TimesSeen(bitmaps) = times;
        let count = |bitmap: u64| f64::from(bitmap.count_ones());
        let by = std::array::from_fn(|times| count(bitmaps[times] & !bitmaps[times + 1]));
        let mut lines = Met { distinct: count(bitmaps[0]), by, most: 0.0 };
        for seen in seen.iter().filter(|seen| seen.lines & !bitmaps[1] != 0) {
            self.weights += f64::from(self.windows.insert(seen.window)) * f64::from(seen.weight);
            lines.most += f64::from(seen.weight) * count(seen.lines & !seen.early & !bitmaps[1]);
        }
        self.lines.add(&lines);
        self.visits +=
            seen.iter().map(|it| f64::from(it.weight) * count(it.lines & !it.early)).sum::<f64>();
        let by = std::array::from_fn(|times| f64::from(seen.len() == times + 1));
        let most = match seen {
            [only] if only.early == 0 => {
                self.moving.insert(only.window);
                only.weight.into()
            }
            _ => 0.0,
        };
        self.pages.add(&Met { distinct: 1.0, by, most });
        if seen.len() > 1 {
            self.lines_of_repeated.add(&lines);
        }
        self.pages_to = seen[0].page + 1;
    }

    fn conclude(&self, page_share: f64, occupied: &Occupied) -> AreaUse {
        let Self { mut pages, mut lines, lines_of_repeated: repeated, .. } = *self;
        let windows = self.windows.len() as f64;
        // Work that stays in one place for longer than a window is seldom caught moving on. The
        // next window might have caught it.
        if self.moving.len() < ENOUGH_MOVES && self.windows.len() >= ENOUGH_MOVES {
            let weight = self.weights / windows;
            pages.most += weight * pages.by[0] / windows;
            lines.most += weight * (lines.by[0] - repeated.by[0]) / windows;
        }
        // Beyond each end there is on average as much as between two windows' pages.
        let is_open = (2..AREA_WINDOWS).contains(&self.windows.len());
        let widened = if is_open { (windows + 1.0) / (windows - 1.0) } else { 1.0 };
        let [from, to] = [self.pages_from, self.pages_to].map(|page| page as f64 * LINES_PER_PAGE);
        let between = occupied.lines((from, to)) / LINES_PER_PAGE * page_share - pages.distinct;
        let room = pages.distinct + between.max(0.0) * widened;

        let repeated_pages = pages.distinct - pages.by[0];
        let is_telling = repeated_pages >= ENOUGH_PAGES;
        let in_repeated =
            if is_telling { repeated.all(repeated.skew()) / repeated_pages } else { 0.0 };
        // A window sees only part of its first and last page, but the rates are right.
        let in_new = if pages.most > 0.0 { (lines.most - repeated.most) / pages.most } else { 0.0 };
        let in_seen = (lines.distinct - repeated.distinct) / pages.by[0].max(1.0);
        let in_each = if is_telling || pages.most > 0.0 {
            in_repeated.max(in_new).max(in_seen).min(LINES_PER_PAGE)
        } else {
            LINES_PER_PAGE
        };
        // A few busy pages among the others must not hide those, so pages are taken to be skewed.
        let by_pages = pages.all(1.0).min(room) * in_each;
        let lines = lines.all(lines.skew()).min(by_pages).max(lines.distinct);
        AreaUse { lines: lines / page_share, visits: self.visits / page_share }
    }
}

pub fn total_lines(areas: &[AreaUse]) -> f64 {
    areas.iter().map(|area| area.lines).sum()
}

/// `seen` are of one page in two to the power `level`. Several may be of one page and window.
pub fn areas(mut seen: Vec<Seen>, level: u32, occupied: &Occupied) -> Vec<AreaUse> {
    let page_share = 0.5f64.powi(level as i32);
    seen.sort_by_key(|it| (it.page, it.window));
    seen.dedup_by(|next, last| {
        let is_same = (next.page, next.window) == (last.page, last.window);
        if is_same {
            let weight = if next.lines.count_ones() > last.lines.count_ones() {
                next.weight
            } else {
                last.weight
            };
            *last = Seen {
                lines: last.lines | next.lines,
                early: last.early | next.early,
                weight,
                ..*last
            };
        }
        is_same
    });
    let (mut found, mut area) = (Vec::new(), None::<Area>);
    for of_page in seen.chunk_by(|a, b| a.page == b.page) {
        let page = of_page[0].page;
        let ended =
            area.take_if(|it| page - it.pages_to > WIDEST_GAP || it.is_complete_before(page));
        found.extend(ended.as_ref().map(|ended| ended.conclude(page_share, occupied)));
        let pages_from = ended.map(|it| it.pages_to).filter(|end| page - end <= WIDEST_GAP);
        area.get_or_insert_with(|| Area {
            pages_from: pages_from.unwrap_or(page),
            ..Area::default()
        })
        .add_page(of_page);
    }
    found.extend(area.map(|area| area.conclude(page_share, occupied)));
    found
}
