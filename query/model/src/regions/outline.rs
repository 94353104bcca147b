//! The place and the extent of a stretch of memory, from the samples in it.

use super::split::Piece;
use crate::address_space::{LINE_BITS, line_key};
use memlens_rows::LINE_BYTES;

const LINE: f64 = LINE_BYTES as f64;

/// A stretch of memory in which a site touches lines.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Region {
    /// What the samples cover.
    pub seen: Piece,
    pub pieces: u32,
    /// The estimated length in bytes, which reaches beyond the samples at both ends.
    pub extent: f64,
    pub lines: f64,
    /// Whether the extent is that of a loop which goes through all of it.
    pub is_whole: bool,
    /// The site touches at most every so-manieth line.
    pub period: u64,
    pub first_burst: u32,
}

/// How a site goes through memory in long regular runs.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sweep {
    /// In bytes, without its direction.
    pub stride: u64,
    /// The steps of one pass through the loop, and how many passes there are.
    pub passes: Option<(f64, f64)>,
    /// How far each pass is shifted against the one before.
    pub shift: Option<u64>,
}

impl Region {
    /// In lines, whose numbers a float holds closely enough even with an address space on top.
    pub fn seen_lines(&self) -> (f64, f64) {
        (line_key(self.seen.start) as f64, line_key(self.seen.end - 1) as f64 + 1.0)
    }

    /// The same with what lies beyond the samples.
    pub fn bounds(&self) -> (f64, f64) {
        let (start, end) = self.seen_lines();
        let margin = (self.extent / LINE - (end - start)).max(0.0) / 2.0;
        (start - margin, end + margin)
    }

    pub fn blocks(&self, bits: u32) -> f64 {
        self.lines.min((self.extent / (1u64 << bits) as f64).max(1.0))
    }
}

pub fn covered(pieces: &[Piece]) -> u64 {
    let extend = |(sum, reach): (u64, u64), piece: &Piece| {
        (sum + piece.end.saturating_sub(piece.start.max(reach)), reach.max(piece.end))
    };
    pieces.iter().fold((0, 0), extend).0
}

/// A region's place and extent.
pub fn outline(pieces: &[Piece], first_burst: u32, sweep: Option<Sweep>) -> Region {
    let end = pieces.iter().map(|piece| piece.end).max().unwrap_or(0);
    let seen = Piece { start: pieces[0].start, end };
    let span = ((line_key(end - 1) - line_key(seen.start) + 1) << LINE_BITS) as f64;
    // Beyond each end there is on average as much as between two pieces.
    let between =
        (seen.end - seen.start - covered(pieces)) as f64 / (pieces.len() as f64 - 1.0).max(1.0);
    let mut extent = span + 2.0 * (between - LINE).max(0.0);
    let mut is_whole = false;
    if let Some(Sweep { stride, passes: Some((steps, passes)), shift }) = sweep {
        let pass = steps * stride as f64;
        let nest = pass + shift.unwrap_or(0) as f64 * (passes - 1.0);
        let fits = |length: f64| span <= length * 1.01 + 2.0 * LINE;
        // A nest may be run many times over, and an index may wrap round, so the samples must bear
        // out a length.
        let is_borne_out = |length: f64| {
            pieces.len() == 1 && length <= pass
                || length <= extent * (1.0 + 4.0 / pieces.len() as f64)
        };
        if fits(nest) && is_borne_out(nest) {
            (extent, is_whole) = (nest.max(span), true);
        } else if fits(pass + stride as f64) && is_borne_out(pass) {
            (extent, is_whole) = (pass.max(span), true);
        }
    }
    let pieces = pieces.len() as u32;
    Region { seen, pieces, extent, is_whole, lines: 0.0, period: 1, first_burst }
}
