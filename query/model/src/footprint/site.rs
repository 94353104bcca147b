//! The footprint of one site over the whole run, from its bursts and the shape of its loop.

use super::census::Census;
use super::regions::{Piece, lattice, record_size, split, split_and_join, split_by_density};
use super::unseen::{Sighting, Tally};
use crate::run::Run;
use crate::samples::{Addresses, Event, LINE_BITS, Samples, line_key};
use memlens_rows::LINE_BYTES;

const LINE: f64 = LINE_BYTES as f64;
const ENOUGH_LATE_EVENTS: f64 = 16.0;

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

#[derive(Debug, Clone, Default)]
pub struct SiteFootprint {
    /// Sorted by address.
    pub regions: Vec<Region>,
    pub sweep: Option<Sweep>,
}

impl SiteFootprint {
    pub fn lines(&self) -> f64 {
        self.regions.iter().map(|region| region.lines).sum()
    }

    pub fn region_at(&self, address: u64) -> Option<&Region> {
        let after = self.regions.partition_point(|region| region.seen.start <= address);
        self.regions.get(after.checked_sub(1)?)
    }

    /// How many blocks of `1 << bits` bytes the site touches.
    pub fn blocks(&self, bits: u32) -> f64 {
        self.regions.iter().map(|region| region.blocks(bits)).sum()
    }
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

/// Holds the buffers that serve one site after another.
pub struct Estimator<'a> {
    run: &'a Run,
    samples: &'a Samples,
    /// By line: the site and burst that visited it last.
    visited: Vec<(u32, u32)>,
    visits: Vec<Sighting>,
    census: Census,
    pieces: Vec<(Piece, u32)>,
}

impl<'a> Estimator<'a> {
    pub fn new(run: &'a Run, samples: &'a Samples) -> Self {
        let visited = vec![(u32::MAX, 0); samples.lines.keys.len()];
        Self {
            run,
            samples,
            visited,
            visits: Vec::new(),
            census: Census::new(samples),
            pieces: Vec::new(),
        }
    }

    pub fn estimate(&mut self, site: usize, addresses: &Addresses) -> SiteFootprint {
        let events = self.samples.of_site(site).filter(|event| !event.is_prefetch());
        let (count, lines) = events
            .clone()
            .fold((0.0, 0.0), |(n, lines), e| (n + 1.0, lines + f64::from(e.lines())));
        if count == 0.0 {
            return SiteFootprint::default();
        }
        let scale = (self.run.events(site) as f64 / count).max(1.0);
        if lines > 4.0 * count {
            return self.of_ranges(events, scale);
        }
        let stride =
            addresses.stride.map(i64::unsigned_abs).or(addresses.is_orderly().then_some(1));
        let late_events = events.clone().filter(|event| event.is_late).count() as f64;
        let bursts = self.gather(events, stride);
        let visits = self.visits.len() as f64;
        let sweep = stride.map(|stride| self.sweep(site, addresses, stride));
        let is_long = visits >= 4.0 * self.pieces.len() as f64;

        self.visits.sort_unstable();
        self.pieces.sort_unstable();
        let pieces: Vec<Piece> = self.pieces.iter().map(|piece| piece.0).collect();
        let mut rest = &self.visits[..];
        let mut widest_row = 0.0f64;
        let mut starts: Vec<u64> =
            pieces.iter().filter(|_| !is_long).map(|piece| piece.start).collect();
        starts.dedup();
        let record =
            record_size(&starts).filter(|_| visits < 1.5 * pieces.len() as f64).unwrap_or(0) as f64;
        let regions = self.ranges(stride).into_iter().map(|range| {
            let first_burst = self.pieces[range.clone()].iter().map(|piece| piece.1).min();
            let pieces = &pieces[range];
            let mut region = outline(pieces, first_burst.unwrap_or(0), sweep);
            if !region.is_whole && !is_long {
                region.extent =
                    region.extent.min(self.samples.occupied.lines(region.bounds()).max(1.0) * LINE);
            }
            let inside;
            let last = line_key(pieces.iter().map(|piece| piece.start).max().unwrap_or(0));
            let last = if stride.is_some() { line_key(region.seen.end - 1) } else { last };
            (inside, rest) = rest.split_at(rest.partition_point(|visit| visit.key <= last));
            let mut tally = Tally::of(inside, bursts);
            if tally.distinct >= 8.0 {
                region.period = lattice(inside.iter().map(|visit| visit.key));
            }
            tally.room = match sweep {
                Some(sweep) if sweep.stride > LINE_BYTES => {
                    let rows = (region.extent / sweep.stride as f64).ceil();
                    let width = row_width(pieces, sweep);
                    widest_row = widest_row.max(width);
                    if width > LINE {
                        region.period = 1;
                    }
                    (rows * width.max(LINE)).min(region.extent + LINE) / LINE
                }
                _ => (region.extent / record.max(LINE * region.period as f64)).ceil(),
            };
            // A line is new to a burst wherever the burst begins, so early events overstate how
            // fast the site moves on.
            let pace = if is_long && count >= 3.0 * bursts {
                (visits - bursts) / (count - bursts) * tally.visits / visits
            } else if late_events >= ENOUGH_LATE_EVENTS && count >= 1.5 * bursts {
                (inside.iter().filter(|visit| visit.is_late).count() as f64 + tally.visits / visits)
                    / (late_events + 1.0)
            } else {
                tally.visits / count
            };
            tally.all_visits = scale * count * pace;
            if !region.is_whole {
                tally.room = tally.room.min(self.census.bound(inside));
            }
            tally.is_tour |= tally.visits > 16.0 * pieces.len() as f64;
            region.lines = match region.is_whole {
                _ if scale == 1.0 => tally.distinct,
                true => tally.most(),
                false => tally.lines(),
            };
            region
        });
        let regions = regions.collect();
        // Where the code does not say how far the passes are shifted, the width that they cover does.
        let sweep = sweep.filter(|_| is_long).map(|sweep| {
            let spread = sweep
                .passes
                .filter(|_| widest_row > LINE)
                .map(|(_, passes)| (widest_row / passes).ceil() as u64);
            Sweep { shift: sweep.shift.or(spread), ..sweep }
        });
        SiteFootprint { regions, sweep }
    }

    /// Which of the sorted pieces make up each region.
    fn ranges(&self, stride: Option<u64>) -> Vec<std::ops::Range<usize>> {
        const LEAST_GAP: u64 = 4 * LINE_BYTES;
        if let Some(stride) = stride {
            return split_and_join(&self.pieces, stride.max(LEAST_GAP), 0);
        }
        let mut found = Vec::new();
        for range in split_and_join(&self.pieces, LEAST_GAP, 64) {
            let pieces = &self.pieces[range.clone()];
            let mut lines: Vec<u64> = pieces.iter().map(|piece| line_key(piece.0.start)).collect();
            lines.dedup();
            let place = |index: usize| {
                let line = lines.get(index).copied().unwrap_or(u64::MAX);
                range.start + pieces.partition_point(|piece| line_key(piece.0.start) < line)
            };
            found.extend(
                split_by_density(&lines).into_iter().map(|part| place(part.start)..place(part.end)),
            );
        }
        found
    }

    /// Lists the site's visits and pieces, and counts its bursts.
    fn gather<'e>(&mut self, events: impl Iterator<Item = &'e Event>, stride: Option<u64>) -> f64 {
        self.visits.clear();
        self.pieces.clear();
        let reach = stride.map(|stride| stride.max(2 * LINE_BYTES));
        let (mut bursts, mut previous) = (0.0, None::<&Event>);
        for event in events {
            let before = previous.replace(event).filter(|before| before.burst == event.burst);
            bursts += f64::from(before.is_none());
            let visitor = (event.site, event.burst);
            if std::mem::replace(&mut self.visited[event.line as usize], visitor) == visitor {
                continue;
            }
            self.visits.push(Sighting {
                key: line_key(event.address),
                burst: event.burst,
                line: event.line,
                is_late: event.is_late,
            });
            let piece = Piece { start: event.address, end: event.address + u64::from(event.size) };
            match self.pieces.last_mut() {
                Some((last, burst))
                    if *burst == event.burst
                        && reach.is_some_and(|reach| {
                            piece.start + reach >= last.start && piece.start <= last.end + reach
                        })
                        && (stride <= Some(LINE_BYTES)
                            || before.is_some_and(|b| {
                                Some(b.address.abs_diff(event.address)) == stride
                            })) =>
                {
                    *last =
                        Piece { start: last.start.min(piece.start), end: last.end.max(piece.end) };
                }
                _ => self.pieces.push((piece, event.burst)),
            }
        }
        bursts
    }

    fn sweep(&self, site: usize, addresses: &Addresses, stride: u64) -> Sweep {
        let movement = self.run.movement(site).filter(|_| addresses.stride.is_some());
        let passes = movement.and_then(|movement| {
            let its_loop = self.run.code.loop_by_id(movement.in_loop);
            let entries = its_loop.entries? as f64;
            // The header of a loop that tests at its top runs once more than the body.
            let steps = self.run.events(site).min(its_loop.iterations) as f64 / entries;
            Some((steps, entries))
        });
        let shift = movement.and_then(|movement| movement.outer_step).map(i64::unsigned_abs);
        Sweep { stride, passes, shift }
    }

    /// String instructions say themselves how far they go.
    fn of_ranges<'e>(&self, events: impl Iterator<Item = &'e Event>, scale: f64) -> SiteFootprint {
        let mut found: Vec<(Piece, u32)> = events
            .map(|e| (Piece { start: e.address, end: e.address + u64::from(e.size) }, e.burst))
            .collect();
        found.sort_unstable();
        let pieces: Vec<Piece> = found.iter().map(|piece| piece.0).collect();
        let regions = split(&pieces, 4 * LINE_BYTES).into_iter().map(|range| {
            let first_burst = found[range.clone()].iter().map(|piece| piece.1).min();
            let pieces = &pieces[range];
            let region = outline(pieces, first_burst.unwrap_or(0), None);
            let moved: u64 = pieces.iter().map(|piece| piece.end - piece.start).sum();
            let covered = covered(pieces) as f64;
            // Ranges that repeat each other show that there is little else.
            let bytes = if moved as f64 > 2.0 * covered { covered } else { covered * scale };
            Region { lines: (bytes.min(region.extent) / LINE).ceil(), ..region }
        });
        let sweep = Sweep { stride: LINE_BYTES, passes: None, shift: None };
        SiteFootprint { regions: regions.collect(), sweep: Some(sweep) }
    }
}

fn covered(pieces: &[Piece]) -> u64 {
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
    Region {
        seen,
        pieces: pieces.len() as u32,
        extent,
        is_whole,
        lines: 0.0,
        period: 1,
        first_burst,
    }
}

/// How many bytes of each stride the passes of a sweep touch between them, as the columns that are
/// read from the rows of a matrix.
fn row_width(pieces: &[Piece], sweep: Sweep) -> f64 {
    let mut offsets: Vec<u64> = pieces.iter().map(|piece| piece.start % sweep.stride).collect();
    offsets.sort_unstable();
    offsets.dedup();
    let round = offsets[0] + sweep.stride - offsets[offsets.len() - 1];
    let widest_gap = offsets.windows(2).map(|pair| pair[1] - pair[0]).fold(round, u64::max);
    let seen = (sweep.stride - widest_gap) as f64;
    let count = offsets.len() as f64;
    // Offsets that come up again and again are all there are.
    let is_complete = pieces.len() >= 4 * offsets.len();
    let estimate =
        if is_complete { seen + LINE / 2.0 } else { seen * (count + 1.0) / (count - 1.0).max(1.0) };
    let by_loop = sweep.shift.zip(sweep.passes).map(|(shift, (_, passes))| shift as f64 * passes);
    let is_believable = |width: &f64| {
        *width >= seen && !is_complete && (count < 3.0 || *width <= estimate * (1.0 + 4.0 / count))
    };
    by_loop.filter(is_believable).unwrap_or(estimate).min(sweep.stride as f64)
}
