//! Which allocation each address was last handed out by.
//!
//! Frees are not watched: an address belongs to its latest block, which is right for every access
//! that a correct program makes. Memory grows with the heap, not with the number of allocations.

use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

const GRAIN_SHIFT: u32 = 3;
const PAGE_SHIFT: u32 = 12;
const CHUNK_SHIFT: u32 = 21;
/// Both the grains of a page and the pages of a chunk.
const PARTS: usize = 512;
/// 128 MiB of them. Further pages go whole to their latest block.
const MAX_SPLIT_PAGES: usize = 1 << 17;

/// An allocation's number, or [`NO_ALLOCATION`].
pub type AllocationId = u16;
pub const NO_ALLOCATION: AllocationId = u16::MAX;

/// The id of the whole, or `SPLIT` plus the index of its parts.
type Entry = u32;
const SPLIT: Entry = 1 << 16;

#[derive(Clone, Default)]
pub struct BlockMap {
    chunks: FxHashMap<u64, Entry>,
    pages: Pool<Entry>,
    grains: Pool<AllocationId>,
    /// Small blocks that took a whole page, for lack of room.
    pub coarse: u64,
}

#[derive(Clone, Default)]
struct Pool<T> {
    /// A forked child shares them with its parent until either changes one.
    parts: Vec<Arc<[T; PARTS]>>,
    free: Vec<Entry>,
}

impl<T: Copy> Pool<T> {
    fn add(&mut self, filler: T) -> Entry {
        let Some(entry) = self.free.pop() else {
            self.parts.push(Arc::new([filler; PARTS]));
            return SPLIT + self.parts.len() as Entry - 1;
        };
        self.get_mut((entry - SPLIT) as usize).fill(filler);
        entry
    }

    fn get(&self, entry: Entry) -> Option<&[T; PARTS]> {
        self.parts.get(entry.checked_sub(SPLIT)? as usize).map(|parts| &**parts)
    }

    fn get_mut(&mut self, index: usize) -> &mut [T; PARTS] {
        Arc::make_mut(&mut self.parts[index])
    }
}

/// The numbers of the units of `1 << shift` bytes that a range touches, and the part of each.
fn units(range: Range<u64>, shift: u32) -> impl Iterator<Item = (u64, Range<u64>)> {
    (range.start >> shift..((range.end - 1) >> shift) + 1)
        .map(move |unit| (unit, range.start.max(unit << shift)..range.end.min((unit + 1) << shift)))
}

impl BlockMap {
    /// `range` is not empty.
    #[inline]
    pub fn assign(&mut self, range: Range<u64>, id: AllocationId) {
        let page = range.start >> PAGE_SHIFT;
        if page == (range.end - 1) >> PAGE_SHIFT
            && let Some(&pages @ SPLIT..) = self.chunks.get(&(range.start >> CHUNK_SHIFT))
        {
            return self.assign_page((pages - SPLIT) as usize, page as usize % PARTS, range, id);
        }
        self.assign_chunks(range, id);
    }

    fn assign_chunks(&mut self, range: Range<u64>, id: AllocationId) {
        for (chunk, part) in units(range, CHUNK_SHIFT) {
            let entry = self.chunks.get(&chunk).copied().unwrap_or(NO_ALLOCATION.into());
            if entry == u32::from(id) {
                continue;
            }
            if part.end - part.start == 1 << CHUNK_SHIFT {
                let pages = self.pages.get(entry).into_iter().flatten();
                self.grains.free.extend(pages.filter(|&&page| page >= SPLIT));
                self.pages.free.extend((entry >= SPLIT).then_some(entry));
                match id {
                    NO_ALLOCATION => self.chunks.remove(&chunk),
                    _ => self.chunks.insert(chunk, id.into()),
                };
                continue;
            }
            let pages = if entry >= SPLIT { entry } else { self.pages.add(entry) };
            if pages != entry {
                self.chunks.insert(chunk, pages);
            }
            for (page, part) in units(part, PAGE_SHIFT) {
                self.assign_page((pages - SPLIT) as usize, page as usize % PARTS, part, id);
            }
        }
    }

    fn assign_page(&mut self, pages: usize, page: usize, part: Range<u64>, id: AllocationId) {
        let (before, grains) = (self.pages.parts[pages][page], &mut self.grains);
        if before == u32::from(id) {
            return;
        }
        let is_full = || grains.free.is_empty() && grains.parts.len() >= MAX_SPLIT_PAGES;
        let entry = if part.end - part.start == 1 << PAGE_SHIFT {
            grains.free.extend(Some(before).filter(|&entry| entry >= SPLIT));
            id.into()
        } else if before < SPLIT && is_full() {
            self.coarse += 1;
            id.into()
        } else {
            let entry = if before < SPLIT { grains.add(before as AllocationId) } else { before };
            let grain = |address: u64| (address >> GRAIN_SHIFT) as usize % PARTS;
            let (index, assigned) =
                ((entry - SPLIT) as usize, grain(part.start)..=grain(part.end - 1));
            // A block is mostly handed out again where its like was, and looking is cheaper.
            if grains.parts[index][assigned.clone()].iter().any(|&old| old != id) {
                grains.get_mut(index)[assigned].fill(id);
            }
            entry
        };
        if entry != before {
            self.pages.get_mut(pages)[page] = entry;
        }
    }

    pub fn get(&self, address: u64) -> Option<AllocationId> {
        let part = |shift: u32| (address >> shift) as usize % PARTS;
        let chunk = *self.chunks.get(&(address >> CHUNK_SHIFT))?;
        let page = self.pages.get(chunk).map_or(chunk, |pages| pages[part(PAGE_SHIFT)]);
        let id = self.grains.get(page).map_or(page as AllocationId, |page| page[part(GRAIN_SHIFT)]);
        (id != NO_ALLOCATION).then_some(id)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// Near the edges of grains, pages and chunks.
    fn address() -> impl Strategy<Value = u64> {
        (0..4u64, prop_oneof![0..3u64, 510..512u64], prop_oneof![0..3u64, 510..512u64])
            .prop_map(|(chunk, page, grain)| chunk << 21 | page << 12 | grain << 3)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
        #[test]
        fn an_address_belongs_to_its_latest_block(
            blocks in prop::collection::vec((address(), address(), prop_oneof![0..3u16, Just(NO_ALLOCATION)]), 0..20),
            probes in prop::collection::vec(address(), 50),
        ) {
            let blocks: Vec<_> = blocks.into_iter().filter(|block| block.0 < block.1).collect();
            let mut map = BlockMap::default();
            blocks.iter().for_each(|&(start, end, id)| map.assign(start..end, id));
            for probe in probes {
                let latest = blocks.iter().rfind(|block| (block.0..block.1).contains(&probe));
                let expected = latest.map(|block| block.2).filter(|&id| id != NO_ALLOCATION);
                prop_assert_eq!(map.get(probe + 7), expected);
            }
        }
    }

    #[test]
    fn churn_takes_no_more_memory() {
        let mut map = BlockMap::default();
        for round in 0..1000 {
            map.assign(round * 24..round * 24 + 24, 1);
            map.assign(0..4 << 20, 2);
        }
        assert!(map.grains.parts.len() <= 2 && map.pages.parts.len() == 1);
    }
}
