//! The records that the tracing copy writes.
//!
//! Most are one word: a probe's number in the top 16 bits, over a value from which the address
//! follows. A long record starts with a word of [`LONG`] over the probe's number. Then come an address
//! for each operand, a repeat count or a mask if the instruction has one, and the index vector of
//! a gather.

use super::operands::{Extent, Lanes, Operand, Spread};
use memlens_rows::{Access, AccessKind, RuntimeAddress, SiteId};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

pub const LONG: u32 = 0xffff;
pub const INDEX_WORDS: usize = 8;

/// A place in the tracing copy that writes records.
pub struct Probe {
    pub block: u32,
    /// The index of its instruction in the block.
    pub instruction: u8,
    pub form: Form,
}

pub enum Form {
    /// One ordinary operand, the instruction's `number`th, at the record's value plus `addend`.
    Short {
        operand: Operand,
        number: u8,
        addend: u64,
        /// Whether all operands of the instruction are frame slots or globals.
        is_fixed: bool,
    },
    Long(Unusual),
    /// No access, but where the `ret` of the next record goes. That names a call which was made
    /// before the log began.
    ReturnAddress,
}

/// All operands of an instruction that repeats, has lanes, or is odd in another way.
pub struct Unusual {
    pub operands: Vec<Operand>,
    pub extent: Extent,
    pub backwards: bool,
}

impl Probe {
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

    /// The length of its record, if that starts with a header.
    pub fn long_words(&self) -> usize {
        match &self.form {
            Form::Short { .. } | Form::ReturnAddress => 2,
            Form::Long(unusual) => Self::words_for(unusual.operands.len(), unusual.extent),
        }
    }
}

impl Unusual {
    pub fn expand(&self, site: SiteId, record: &[AtomicU64], fs_base: u64, into: &mut Vec<Access>) {
        let extra = || record[1 + self.operands.len()].load(Relaxed);
        for (index, operand) in self.operands.iter().enumerate() {
            let base = if operand.thread_local { fs_base } else { 0 };
            let address = record[1 + index].load(Relaxed).wrapping_add(base);
            let mut push = |address: u64, size: u32| {
                let access = |kind| Access {
                    addr: RuntimeAddress(address),
                    site,
                    size,
                    kind,
                    operand: index as u8,
                };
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
