//! A plan, and the memory and storage that it is for.

use super::PlanError;
use super::grouping::Groups;
use super::table::{Chunk, ChunkTable};

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Setting {
    pub buffer: u64,
    /// For the buffer and the resident chunks together.
    pub memory: Option<u64>,
    pub bytes_per_second: f64,
}

impl Setting {
    /// The buffer is the table's own unless one is given, and else the least that will do.
    pub fn new(
        table: &ChunkTable,
        buffer: Option<u64>,
        memory: Option<u64>,
        bytes_per_second: f64,
    ) -> Result<Self, PlanError> {
        let (pair, least) = table.largest_pair();
        let stated =
            table.buffer_bytes().filter(|&bytes| memory.is_none_or(|memory| bytes <= memory));
        let chosen = buffer.or(stated).unwrap_or(least);
        let too_small = |what: &str, bytes: u64| {
            Err(PlanError(format!(
                "{what} of {bytes} bytes cannot hold the neighbours {pair}, which need {least} together"
            )))
        };
        match memory {
            Some(memory) if memory < least => too_small("a memory", memory),
            _ if chosen < least && buffer.is_some() => too_small("a buffer", chosen),
            _ if chosen < least => too_small("the table's buffer", chosen)
                .map_err(|it: PlanError| PlanError(it.0 + ". Give --buffer")),
            Some(memory) if memory < chosen => Err(PlanError(format!(
                "the buffer of {chosen} bytes is larger than the memory of {memory}"
            ))),
            _ => Ok(Self { buffer: chosen, memory, bytes_per_second }),
        }
    }

    pub(super) fn read_ms(&self, bytes: u64) -> f64 {
        bytes as f64 * 1e3 / self.bytes_per_second
    }
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Plan {
    /// By [`Mode`](super::Mode): ranges of positions in the table, which cover it in order.
    pub groups: [Groups; 2],
    /// By position among the decode chunks.
    pub resident: Vec<bool>,
}

impl Plan {
    pub fn is_resident(&self, decode_group: &std::ops::Range<usize>) -> bool {
        self.resident[decode_group.clone()].iter().all(|&kept| kept)
    }
}

pub(super) fn size(chunks: &[Chunk]) -> u64 {
    chunks.iter().map(|chunk| chunk.aligned_size).sum()
}

pub(super) fn time(chunks: &[Chunk]) -> f64 {
    chunks.iter().filter_map(|chunk| chunk.compute_ms).sum()
}
