//! Narrows the address space down to the regions that most accesses go to.

use super::trace::Trace;
use memlens_rows::LINE_BYTES;

const FIRST_PARTS: u64 = 512;
const LARGEST_BLOCK: u64 = 64 << 20;
const SMALLEST_BLOCK: u64 = 16 << 10;
/// The least share of its parent's accesses that a region has, at the first two cuts and below them.
const FIRST_SHARE: f64 = 0.001;
const LATER_SHARE: f64 = 0.1;

/// From the first line that was seen in it to the last. Regions are listed in pre-order.
#[derive(Debug, Clone, PartialEq)]
pub struct AddressRange {
    pub parent: Option<usize>,
    pub depth: u32,
    pub is_leaf: bool,
    pub pid: u32,
    pub start: u64,
    /// Inclusive, because the end of the last line is no address.
    pub last: u64,
    /// The accesses of the whole run.
    pub weight: f64,
    /// In order.
    pub rows: Vec<u32>,
}

/// A tree for each process. A cut that drops nothing and splits nothing makes no region.
pub fn zoom(trace: &Trace, mut rows: Vec<u32>) -> Vec<AddressRange> {
    rows.sort_unstable_by_key(|&row| (trace.sample(row).pid, trace.rows[row as usize].address));
    let mut zoom = Zoom { trace, spans: Vec::new() };
    let mut processes: Vec<_> =
        rows.chunk_by(|&a, &b| trace.sample(a).pid == trace.sample(b).pid).collect();
    zoom.heaviest_first(&mut processes);
    for rows in processes {
        let root = zoom.add(rows, None);
        let (start, last) = (zoom.spans[root].start, zoom.spans[root].last);
        let width = ((last - start) / FIRST_PARTS + 1).next_multiple_of(LINE_BYTES);
        let part = |row: u32| (zoom.address(row) - start) / width;
        let parts = rows.chunk_by(|&a, &b| part(a) == part(b)).collect();
        // Parts as narrow as this would cut the runs that are looked for next.
        let parts = if width < LARGEST_BLOCK { vec![rows] } else { parts };
        zoom.descend(root, rows, parts, FIRST_SHARE, LARGEST_BLOCK);
    }
    zoom.spans
}

struct Zoom<'a> {
    trace: &'a Trace,
    spans: Vec<AddressRange>,
}

impl Zoom<'_> {
    fn address(&self, row: u32) -> u64 {
        self.trace.rows[row as usize].address
    }

    fn heaviest_first(&self, parts: &mut [&[u32]]) {
        parts.sort_by_cached_key(|rows| std::cmp::Reverse(self.trace.weight(rows).to_bits()));
    }

    fn add(&mut self, rows: &[u32], parent: Option<usize>) -> usize {
        let mut in_order = rows.to_vec();
        in_order.sort_unstable();
        if let Some(parent) = parent {
            self.spans[parent].is_leaf = false;
        }
        self.spans.push(AddressRange {
            parent,
            depth: parent.map_or(0, |parent| self.spans[parent].depth + 1),
            is_leaf: true,
            pid: self.trace.sample(rows[0]).pid,
            start: self.address(rows[0]) & !(LINE_BYTES - 1),
            last: self.address(rows[rows.len() - 1]) | (LINE_BYTES - 1),
            weight: self.trace.weight(rows),
            rows: in_order,
        });
        self.spans.len() - 1
    }

    /// Makes regions of those `parts` of `rows` that have their share, and cuts each into `block`s.
    fn descend(
        &mut self,
        span: usize,
        rows: &[u32],
        mut parts: Vec<&[u32]>,
        share: f64,
        block: u64,
    ) {
        let least = self.spans[span].weight * share * (1.0 - 1e-9);
        parts.retain(|part| self.trace.weight(part) >= least);
        self.heaviest_first(&mut parts);
        for part in parts {
            let inner = if part.len() == rows.len() { span } else { self.add(part, Some(span)) };
            if block >= SMALLEST_BLOCK {
                let runs =
                    part.chunk_by(|&a, &b| self.address(b) / block - self.address(a) / block <= 1);
                let share = if block == LARGEST_BLOCK { FIRST_SHARE } else { LATER_SHARE };
                self.descend(inner, part, runs.collect(), share, block / 4);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hot_arrays_are_found_and_a_cold_neighbour_is_left_out() {
        let array = |start: u64, lines: u64| (0..lines).map(move |line| start + line * 64);
        let (heap, stack) = (0x5500_0000_0000, 0x7ffc_0000_0000);
        let accesses = array(heap, 1000).chain(array(heap + (8 << 20), 500));
        let accesses = accesses.chain(array(heap + (16 << 20), 20)).chain(array(stack, 2));
        let trace = Trace::of_addresses(&[accesses.collect()], 1.0);
        let found = zoom(&trace, trace.chosen().collect());
        let found: Vec<_> =
            found.iter().map(|s| (s.depth, s.start, s.rows.len(), s.is_leaf)).collect();
        let inner = [(2, heap, 1000, true), (2, heap + (8 << 20), 500, true)];
        let outer = [(0, heap, 1522, false), (1, heap, 1520, false)];
        assert_eq!(found, [&outer[..], &inner, &[(1, stack, 2, true)]].concat());
    }

    #[test]
    fn the_ends_of_the_address_space_are_no_trouble() {
        let trace = Trace::of_addresses(&[vec![0, u64::MAX]], 1.0);
        assert_eq!(zoom(&trace, vec![0, 1]).len(), 3);
    }
}
