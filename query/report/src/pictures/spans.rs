//! Spans by track and in order of time, with each text held once.

use indexmap::IndexSet;
use memlens_store::Span;
use rustc_hash::FxBuildHasher;
use std::cmp::Reverse;

/// Times are kept within this of 0, which is 26 days: their differences are then exact as floats.
pub const FARTHEST_NS: i64 = 1 << 51;

#[derive(Debug, Default)]
pub struct Names(pub IndexSet<String, FxBuildHasher>);

impl Names {
    pub fn number(&mut self, text: &str) -> u32 {
        self.0.get_index_of(text).unwrap_or_else(|| self.0.insert_full(text.into()).0) as u32
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Placed {
    pub start_ns: i64,
    /// `None` if it never ended.
    pub end_ns: Option<i64>,
    pub self_ns: Option<u64>,
    pub name: u32,
}

#[derive(Debug, Default)]
pub struct Tracks {
    titles: Names,
    spans: Vec<Vec<Placed>>,
}

impl Tracks {
    /// Adds nothing if the span has no start, and says whether it has.
    pub fn add(&mut self, title: &str, name: u32, span: &Span<'_>) -> bool {
        let Some(start_ns) = span.start_ns else { return false };
        let near = |time: i64| time.clamp(-FARTHEST_NS, FARTHEST_NS);
        let end_ns = span.duration_ns.map(|ns| near(start_ns.saturating_add_unsigned(ns)));
        let track = self.titles.number(title) as usize;
        self.spans.resize_with(self.titles.0.len(), Vec::new);
        let placed = Placed { start_ns: near(start_ns), end_ns, self_ns: span.self_ns, name };
        self.spans[track].push(placed);
        true
    }

    /// In order of title, numbers by value. A span comes before those inside it.
    pub fn sorted(self) -> Vec<(String, Vec<Placed>)> {
        let mut tracks: Vec<_> = self.titles.0.into_iter().zip(self.spans).collect();
        tracks.sort_by_cached_key(|(title, _)| natural_order(title));
        for (_, spans) in &mut tracks {
            // Of two that coincide, the outer has less time of its own.
            spans.sort_by_key(|it| {
                (it.start_ns, Reverse(it.end_ns.unwrap_or(i64::MAX)), it.self_ns)
            });
        }
        tracks
    }
}

/// `core 2` comes before `core 10`.
pub fn natural_order(text: &str) -> Vec<(usize, Vec<u8>)> {
    let pieces = text.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit());
    let key = |piece: &[u8]| (piece.iter().filter(|it| it.is_ascii_digit()).count(), piece.into());
    pieces.map(key).collect()
}
