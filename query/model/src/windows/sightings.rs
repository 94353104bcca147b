//! The lines that each window touches, by site and page, in bounded memory.

use super::distinct::{Seen, TimesSeen};
use crate::footprint::Recorder;
use itertools::Itertools;
use rustc_hash::FxHashMap;

/// What has to be known of a line that many windows meet.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Repeats {
    /// Each of them.
    Kept,
    /// Only that they are many.
    Dropped,
}

pub struct Sightings {
    pub recorder: Recorder,
    /// What the window at hand touched while it warmed up.
    early: FxHashMap<(u32, u64), u64>,
    /// Each with its site. They have no weights yet.
    kept: Vec<(u32, Seen)>,
    room: usize,
    repeats: Repeats,
    /// By site, if it has too many: one page in two to this power is kept.
    levels: FxHashMap<u32, u32>,
}

impl Sightings {
    pub fn new(room: usize, repeats: Repeats) -> Self {
        let (early, kept, levels) = Default::default();
        Self { recorder: Recorder::new(), early, kept, room, repeats, levels }
    }

    pub fn end_warm_up(&mut self) {
        self.early = self.recorder.take();
    }

    /// A window that has no number was cut short, and is forgotten.
    pub fn end_window(&mut self, number: Option<u32>) {
        let (mut all, early) = (self.recorder.take(), std::mem::take(&mut self.early));
        let Some(window) = number else { return };
        early.iter().for_each(|(&key, lines)| *all.entry(key).or_default() |= lines);
        let first = self.kept.len();
        for (key @ (site, page), lines) in all {
            if is_kept(page, self.level(site)) {
                let early = early.get(&key).copied().unwrap_or(0);
                self.kept.push((site, Seen { page, window, lines, early, weight: 0.0 }));
            }
        }
        // While the program runs. Later sorts then have only to merge.
        self.kept[first..].sort_unstable_by_key(|(site, seen)| (*site, seen.page));
        if self.kept.len() > self.room {
            self.make_room();
        }
    }

    fn make_room(&mut self) {
        if self.repeats == Repeats::Dropped {
            self.sort_by_site();
            let (mut last, mut times) = (None, TimesSeen::default());
            self.kept.retain(|(site, seen)| {
                if last.replace((*site, seen.page)) != Some((*site, seen.page)) {
                    times = TimesSeen::default();
                }
                times.add(seen.lines)
            });
        }
        while self.kept.len() > self.room / 3 * 2 {
            let counts = self.kept.iter().map(|it| it.0).counts();
            let most = counts.values().copied().max().unwrap_or(0);
            for (site, _) in counts.into_iter().filter(|it| it.1 * 2 > most) {
                *self.levels.entry(site).or_default() += 1;
            }
            let level = |site: &u32| self.levels.get(site).copied().unwrap_or(0);
            self.kept.retain(|(site, seen)| is_kept(seen.page, level(site)));
        }
    }

    /// Then by page, and then by window.
    pub fn sort_by_site(&mut self) {
        self.kept.sort_by_key(|(site, seen)| (*site, seen.page));
    }

    /// In order of their windows, if repeats are kept.
    pub fn kept(&self) -> &[(u32, Seen)] {
        &self.kept
    }

    /// As [`is_kept`] takes it.
    pub fn level(&self, site: u32) -> u32 {
        self.levels.get(&site).copied().unwrap_or(0)
    }
}

/// True for one page in two to the power `level`. Multiples of the golden ratio are spread evenly
/// over any stretch of pages.
pub fn is_kept(page: u64, level: u32) -> bool {
    page.wrapping_mul(0x9e37_79b9_7f4a_7c15).leading_zeros() >= level
}
