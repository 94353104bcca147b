//! When each tensor of a subgraph is alive, and how they share one block of memory.

use super::Subgraph;
use memlens_rows::{Storage, Tensor};

/// LiteRT's alignment of tensors.
const ALIGNMENT: u64 = 64;
/// Placing is quadratic. A subgraph with more tensors in its arena gets only lifetimes and a peak.
const MAX_PLACED: usize = 20_000;

/// Without kernels' scratch space, called subgraphs, and what a delegate allocates for itself.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Arena {
    /// The most bytes that are alive at once.
    pub peak_bytes: u64,
    pub peak_operator: u32,
    /// The block that holds them, with gaps and alignment.
    pub planned_bytes: Option<u64>,
    pub variable_bytes: u64,
}

/// As in LiteRT, a subgraph's inputs stay for the whole run, and its outputs to the end.
pub fn plan(subgraph: &mut Subgraph) -> Arena {
    let Subgraph { tensors, operators, inputs, outputs, .. } = subgraph;
    let last = operators.len().saturating_sub(1) as u32;
    let used = (0..).zip(&*operators).flat_map(|(step, it)| {
        it.inputs.iter().chain(&it.outputs).map(move |&tensor| (tensor, step))
    });
    let kept = inputs
        .iter()
        .flat_map(|&it| [(it, 0), (it, last)])
        .chain(outputs.iter().map(|&it| (it, last)));
    for (index, step) in used.chain(kept) {
        let life = tensors[index as usize].lifetime.get_or_insert((step, step));
        *life = (life.0.min(step), life.1.max(step));
    }

    let mut arena = Arena::default();
    let mut changes = vec![0i128; last as usize + 2];
    for tensor in tensors.iter_mut() {
        let bytes = tensor.bytes.unwrap_or(0);
        match (tensor.storage, tensor.lifetime) {
            (Storage::Arena, None) => tensor.storage = Storage::Unused,
            (Storage::Arena, Some((first, last))) => {
                changes[first as usize] += i128::from(bytes);
                changes[last as usize + 1] -= i128::from(bytes);
            }
            (Storage::Variable, _) => {
                arena.variable_bytes = arena.variable_bytes.saturating_add(bytes)
            }
            _ => {}
        }
    }
    let mut alive = 0;
    for (step, change) in (0..).zip(changes) {
        alive += change;
        if alive > i128::from(arena.peak_bytes) {
            (arena.peak_bytes, arena.peak_operator) = (alive.try_into().unwrap_or(u64::MAX), step);
        }
    }
    arena.planned_bytes = place(tensors);
    arena
}

/// Those that live throughout first, then the largest, each in the smallest gap that fits.
fn place(tensors: &mut [Tensor]) -> Option<u64> {
    let mut waiting: Vec<_> = tensors
        .iter_mut()
        .filter(|it| it.storage == Storage::Arena && it.bytes > Some(0))
        .collect();
    if waiting.len() > MAX_PLACED {
        return None;
    }
    let whole = waiting.iter().filter_map(|it| it.lifetime).map(|life| (0, life.1)).max();
    waiting.sort_by_key(|it| (it.lifetime != whole, std::cmp::Reverse(it.bytes), it.lifetime));
    // In order of offset.
    let mut placed: Vec<(u64, u64, (u32, u32))> = Vec::new();
    for tensor in waiting {
        let (bytes, life) = tensor.bytes.zip(tensor.lifetime)?;
        let (mut free, mut best) = (0u64, None);
        for &(start, end, _) in
            placed.iter().filter(|(.., other)| other.0 <= life.1 && life.0 <= other.1)
        {
            let gap = start.saturating_sub(free);
            if gap >= bytes && best.is_none_or(|(least, _)| gap < least) {
                best = Some((gap, free));
            }
            free = free.max(end.checked_next_multiple_of(ALIGNMENT)?);
        }
        let offset = best.map_or(free, |(_, offset)| offset);
        tensor.arena_offset = Some(offset);
        placed.insert(
            placed.partition_point(|it| it.0 <= offset),
            (offset, offset.checked_add(bytes)?, life),
        );
    }
    Some(placed.iter().map(|it| it.1).max().unwrap_or(0))
}
