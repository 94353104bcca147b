//! Reads the log that the tracing copy writes.
//!
//! A record is a probe's number, an address for each operand, then a repeat count or a mask if the
//! instruction has one, then the index vector of a gather.

use super::operands::{Extent, Lanes, Operand, Spread};
use crate::{Access, AccessKind};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub const INDEX_WORDS: usize = 8;

/// An instruction of the tracing copy that writes records.
pub struct Probe {
    pub block: u32,
    /// Its index in the block.
    pub instruction: u8,
    operands: Vec<Operand>,
    extent: Extent,
    backwards: bool,
}

impl Probe {
    pub fn new(
        block: u32,
        instruction: u8,
        operands: Vec<Operand>,
        extent: Extent,
        backwards: bool,
    ) -> Self {
        Self { block, instruction, operands, extent, backwards }
    }

    pub fn words_for(operands: usize, extent: Extent) -> usize {
        match extent {
            _ if operands == 0 => 0,
            Extent::Once => 1 + operands,
            Extent::Lanes(Lanes { spread: Spread::Indexed { .. }, .. }) => {
                2 + operands + INDEX_WORDS
            }
            _ => 2 + operands,
        }
    }

    pub fn words(&self) -> usize {
        Self::words_for(self.operands.len(), self.extent)
    }

    pub fn reader(&self, site: u32) -> Reader {
        let mut plain = None;
        if let ([operand], Extent::Once) = (&self.operands[..], self.extent)
            && !operand.thread_local
            && operand.loads != operand.stores
            && let Ok(size) = u16::try_from(operand.size)
        {
            plain = Some((size, if operand.loads { AccessKind::Load } else { AccessKind::Store }));
        }
        Reader { site, plain }
    }

    fn expand(&self, site: u32, record: &[AtomicU64], fs_base: u64, into: &mut Vec<Access>) {
        let extra = || record[1 + self.operands.len()].load(Relaxed);
        for (index, operand) in self.operands.iter().enumerate() {
            let base = if operand.thread_local { fs_base } else { 0 };
            let address = record[1 + index].load(Relaxed).wrapping_add(base);
            let mut push = |address: u64, size: u32| {
                let access = |kind| Access { address, site, size, kind, operand: index as u8 };
                if operand.loads {
                    into.push(access(AccessKind::Load));
                }
                if operand.stores {
                    into.push(access(AccessKind::Store));
                } else if !operand.loads {
                    into.push(access(AccessKind::Prefetch));
                }
            };
            let element = u64::from(operand.size);
            match self.extent {
                Extent::Once => push(address, operand.size),
                Extent::Repeated => {
                    // The registers were logged afterwards, so they point just past the range.
                    const PIECE: u64 = 1 << 31;
                    let bytes = extra().saturating_mul(element).min(1 << 47);
                    let start = if self.backwards {
                        address.wrapping_add(element)
                    } else {
                        address.wrapping_sub(bytes)
                    };
                    for offset in (0..bytes).step_by(PIECE as usize) {
                        push(start.wrapping_add(offset), (bytes - offset).min(PIECE) as u32);
                    }
                }
                Extent::Lanes(lanes) => {
                    let mask = extra();
                    let active = (0..u64::from(lanes.count)).filter(|lane| mask >> lane & 1 == 1);
                    for (rank, lane) in active.enumerate() {
                        let offset = match lanes.spread {
                            Spread::InPlace => lane * element,
                            Spread::Packed => rank as u64 * element,
                            Spread::Indexed { index_bytes, scale, .. } => {
                                let indices = &record[record.len() - INDEX_WORDS..];
                                lane_index(indices, lane as usize, index_bytes)
                                    .wrapping_mul(scale.into())
                            }
                        };
                        push(address.wrapping_add(offset), operand.size);
                    }
                }
            }
        }
    }
}

fn lane_index(vector: &[AtomicU64], lane: usize, index_bytes: u8) -> u64 {
    match index_bytes {
        8 => vector[lane].load(Relaxed),
        _ => (vector[lane / 2].load(Relaxed) >> (lane % 2 * 32)) as i32 as u64,
    }
}

/// The little that most records need of their probe, kept apart so that it stays in cache.
#[derive(Clone, Copy)]
pub struct Reader {
    site: u32,
    plain: Option<(u16, AccessKind)>,
}

/// Returns false if the log is damaged, which takes a stray write by the program.
pub fn read(
    mut log: &[AtomicU64],
    readers: &[Reader],
    probes: &[Probe],
    fs_base: u64,
    into: &mut Vec<Access>,
) -> bool {
    while let [header, first, ..] = log {
        let number = header.load(Relaxed) as usize;
        let Some(&Reader { site, plain }) = readers.get(number) else { return false };
        if let Some((size, kind)) = plain {
            into.push(Access {
                address: first.load(Relaxed),
                site,
                size: size.into(),
                kind,
                operand: 0,
            });
            log = &log[2..];
            continue;
        }
        let Some((record, rest)) = log.split_at_checked(probes[number].words()) else {
            return false;
        };
        probes[number].expand(site, record, fs_base, into);
        log = rest;
    }
    log.is_empty()
}
