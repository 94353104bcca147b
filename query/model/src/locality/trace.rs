//! A run's sampled accesses as one list of rows, cut into samples.

use crate::address_space::{Space, Spaces};
use crate::numbering::NumberedSet;
use memlens_rows::{AccessKind, Burst, ContextSpan, LoadClass, SiteId};
use std::ops::Range;

#[derive(Debug, Clone, Copy)]
pub struct Row {
    pub address: u64,
    pub site: u32,
    pub sample: u32,
}

/// A burst.
#[derive(Debug, Clone)]
pub struct Sample {
    pub rows: Range<usize>,
    pub pid: u32,
    pub space: Space,
    /// How many accesses of the run each row stands for: at least itself.
    pub weight: f64,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct TraceSite {
    pub class: LoadClass,
    pub skipped: u32,
    pub function: u32,
    /// Whether the question is about it. The others still come between its accesses.
    pub is_chosen: bool,
}

pub struct Trace {
    pub rows: Vec<Row>,
    /// By row.
    pub context_of: Vec<Option<u32>>,
    pub samples: Vec<Sample>,
    pub sites: Vec<TraceSite>,
}

impl Trace {
    /// `number` gives a site's place in `sites`.
    pub fn new(
        bursts: &[Burst],
        spans: &[ContextSpan],
        sites: Vec<TraceSite>,
        number: impl Fn(SiteId) -> Option<u32>,
    ) -> Self {
        let (mut rows, mut samples, mut spaces) = (Vec::new(), Vec::new(), Spaces::default());
        let mut context_of = Vec::new();
        for burst in bursts {
            let (first, sample) = (rows.len(), samples.len() as u32);
            let own = &spans[spans.partition_point(|span| span.burst < burst.id)..];
            let mut own = own.iter().take_while(|span| span.burst == burst.id).peekable();
            let mut context = None;
            for (at, access) in (0..).zip(&burst.accesses) {
                while let Some(span) = own.next_if(|span| span.first <= at) {
                    context = Some(span.context.0);
                }
                if let Some(site) =
                    number(access.site).filter(|_| access.kind != AccessKind::Prefetch)
                {
                    rows.push(Row { address: access.addr.0, site, sample });
                    context_of.push(context);
                }
            }
            if rows.len() > first {
                samples.push(Sample {
                    rows: first..rows.len(),
                    pid: burst.pid,
                    space: spaces.of(burst.pid),
                    weight: if burst.weight > 1.0 { burst.weight.min(1e15) } else { 1.0 },
                });
            }
        }
        Self { rows, context_of, samples, sites }
    }

    pub fn site(&self, row: u32) -> &TraceSite {
        &self.sites[self.rows[row as usize].site as usize]
    }

    pub fn sample(&self, row: u32) -> &Sample {
        &self.samples[self.rows[row as usize].sample as usize]
    }

    pub fn chosen(&self) -> impl Iterator<Item = u32> + Clone {
        (0..self.rows.len() as u32).filter(|&row| self.site(row).is_chosen)
    }

    /// The accesses of the whole run that rows stand for.
    pub fn weight(&self, rows: &[u32]) -> f64 {
        rows.iter().fold(0.0, |sum, &row| sum + self.sample(row).weight)
    }

    /// Whether a row counts towards a footprint.
    pub fn moves(&self, row: u32) -> bool {
        self.site(row).class != LoadClass::Constant
    }

    /// The constant loads that a row is or stands for.
    pub fn constants(&self, row: u32) -> u64 {
        u64::from(self.site(row).skipped) + u64::from(!self.moves(row))
    }

    /// Cuts rows, which are in order, into those of each sample.
    pub fn by_sample<'a>(&self, rows: &'a [u32]) -> impl Iterator<Item = &'a [u32]> {
        rows.chunk_by(|&a, &b| self.rows[a as usize].sample == self.rows[b as usize].sample)
    }

    pub fn blocks(&self, bits: u32) -> Blocks {
        let mut keys = NumberedSet::default();
        let number = |row: &Row| {
            let key = self.samples[row.sample as usize].space.place(row.address) >> bits;
            keys.insert_full(key).0 as u32
        };
        let of_row = self.rows.iter().map(number).collect();
        Blocks { bits, keys: keys.into_iter().collect(), of_row }
    }
}

/// The blocks of one size that a trace touches, numbered.
pub struct Blocks {
    pub bits: u32,
    /// By block: its address and address space, shifted by `bits`.
    pub keys: Vec<u64>,
    pub of_row: Vec<u32>,
}

#[cfg(test)]
impl Trace {
    /// One strided site's samples, from their addresses.
    pub fn of_addresses(samples: &[Vec<u64>], weight: f64) -> Self {
        let burst = |(id, addresses): (u32, &Vec<u64>)| Burst {
            weight,
            ..crate::testing::burst(id, addresses.iter().map(|&address| (0, address)))
        };
        let bursts: Vec<Burst> = (0..).zip(samples).map(burst).collect();
        let site = TraceSite { class: LoadClass::Strided, is_chosen: true, ..TraceSite::default() };
        Self::new(&bursts, &[], vec![site], |site| Some(site.0))
    }
}
