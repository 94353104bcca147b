//! The footprint of one site over the whole run, from its bursts and the shape of its loop.

use super::census::Census;
use super::unseen::{Sighting, VisitCounts};
use crate::address_space::line_key;
use crate::regions::{
    FEW_PIECES, LEAST_GAP, LEAST_LATTICE_LINES, Piece, Region, Sweep, covered, lattice, outline,
    record_size, split, split_and_join, split_by_density,
};
use crate::run::Run;
use crate::samples::{Addresses, Event, Samples};
use itertools::Itertools;
use memlens_rows::LINE_BYTES;

const LINE: f64 = LINE_BYTES as f64;
const ENOUGH_LATE_EVENTS: f64 = 16.0;
/// Events of more lines than this, on average, are the ranges of a string instruction.
const RANGE_LINES: f64 = 4.0;
/// Pieces of so many lines show a sweep, and much longer ones a fixed order that leaves no line out.
const LONG_PIECE_LINES: f64 = 4.0;
const TOUR_PIECE_LINES: f64 = 16.0;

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

    pub fn is_swept_whole(&self) -> bool {
        self.sweep.is_some() && self.regions.iter().any(|region| region.is_whole)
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
        let census = Census::new(samples);
        Self { run, samples, visited, visits: Vec::new(), census, pieces: Vec::new() }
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
        if lines > RANGE_LINES * count {
            return self.of_ranges(events, scale);
        }
        let stride =
            addresses.stride.map(i64::unsigned_abs).or(addresses.is_orderly().then_some(1));
        let late_events = events.clone().filter(|event| event.is_late).count() as f64;
        let bursts = self.gather(events, stride);
        let visits = self.visits.len() as f64;
        let sweep = stride.map(|stride| self.sweep(site, addresses, stride));
        let is_long = visits >= LONG_PIECE_LINES * self.pieces.len() as f64;

        self.visits.sort_unstable();
        self.pieces.sort_unstable();
        let pieces: Vec<Piece> = self.pieces.iter().map(|piece| piece.0).collect();
        let mut rest = &self.visits[..];
        let mut widest_row = 0.0f64;
        let starts = pieces.iter().filter(|_| !is_long).map(|it| it.start).dedup().collect_vec();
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
            let mut counts = VisitCounts::of(inside, bursts);
            if counts.distinct >= LEAST_LATTICE_LINES {
                region.period = lattice(inside.iter().map(|visit| visit.key));
            }
            counts.room = match sweep {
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
                (visits - bursts) / (count - bursts) * counts.visits / visits
            } else if late_events >= ENOUGH_LATE_EVENTS && count >= 1.5 * bursts {
                (inside.iter().filter(|visit| visit.is_late).count() as f64
                    + counts.visits / visits)
                    / (late_events + 1.0)
            } else {
                counts.visits / count
            };
            counts.all_visits = scale * count * pace;
            if !region.is_whole {
                counts.room = counts.room.min(self.census.bound(inside));
            }
            counts.is_tour |= counts.visits > TOUR_PIECE_LINES * pieces.len() as f64;
            region.lines = if scale == 1.0 {
                counts.distinct
            } else if region.is_whole {
                counts.most()
            } else {
                counts.lines()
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
        if let Some(stride) = stride {
            return split_and_join(&self.pieces, stride.max(LEAST_GAP), 0);
        }
        let mut found = Vec::new();
        for range in split_and_join(&self.pieces, LEAST_GAP, FEW_PIECES) {
            let pieces = &self.pieces[range.clone()];
            let lines = pieces.iter().map(|piece| line_key(piece.0.start)).dedup().collect_vec();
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
            let piece = event.piece();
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
            let all = self.run.of_whole(site, Run::events);
            let steps = all.min(its_loop.iterations) as f64 / entries;
            Some((steps, entries * self.run.events(site) as f64 / all.max(1) as f64))
        });
        let shift = movement.and_then(|movement| movement.outer_step).map(i64::unsigned_abs);
        Sweep { stride, passes, shift }
    }

    /// String instructions say themselves how far they go.
    fn of_ranges<'e>(&self, events: impl Iterator<Item = &'e Event>, scale: f64) -> SiteFootprint {
        let mut found: Vec<(Piece, u32)> = events.map(|e| (e.piece(), e.burst)).collect();
        found.sort_unstable();
        let pieces: Vec<Piece> = found.iter().map(|piece| piece.0).collect();
        let regions = split(&pieces, LEAST_GAP).into_iter().map(|range| {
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

/// How many bytes of each stride the passes of a sweep touch between them, as the columns that are
/// read from the rows of a matrix.
fn row_width(pieces: &[Piece], sweep: Sweep) -> f64 {
    let offsets = pieces.iter().map(|piece| piece.start % sweep.stride);
    let offsets = offsets.sorted_unstable().dedup().collect_vec();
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
