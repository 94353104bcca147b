//! What the memory outside known blocks is, from the process's mappings.

use crate::space::{Space, ThreadHandle};
use crate::{BlockKind, CodePlace, Owner, Region};
use memlens_os::lock;
use memlens_os::procfs::Mapping;
use memlens_rows::RuntimeAddress;
use std::collections::BTreeMap;
use std::ops::Range;

/// A guard below a thread's stack is no larger.
const MAX_GUARD_BYTES: u64 = 1 << 20;
/// A module's code is no more mappings away from its data.
const MAX_SEGMENTS: usize = 8;

struct Known {
    mapping: Mapping,
    /// Found when first needed.
    owner: Option<Owner>,
    /// The generation in which it was read; `None` once it is known to have changed.
    generation: Option<u64>,
}

#[derive(Default)]
pub struct Regions {
    /// By start address.
    known: BTreeMap<u64, Known>,
    /// An unknown address shows that the mappings have changed. Each is then asked about again.
    generation: u64,
    /// That is done at most once for each look at a thread.
    may_age: bool,
    thread_stack: Option<Owner>,
    /// The latest file's owner, with the mapping's start and the allocation that it was for.
    latest_file: Option<(u64, u32, Owner)>,
}

impl Regions {
    pub fn begin_look(&mut self) {
        (self.may_age, self.latest_file) = (true, None);
    }

    pub fn forget(&mut self, range: Range<u64>) {
        let overlapping = self.known.range_mut(..range.end).rev().map(|(_, known)| known);
        let overlapping = overlapping.take_while(|known| known.mapping.range.end > range.start);
        overlapping.for_each(|known| known.generation = None);
    }

    fn find(&self, address: u64) -> Option<&Known> {
        let below = self.known.range(..=address).next_back().map(|(_, known)| known);
        below.filter(|known| known.mapping.range.end > address)
    }

    fn learn(&mut self, mapping: Mapping) {
        let Range { start, end } = mapping.range;
        let first = self.find(start).map_or(start, |known| known.mapping.range.start);
        self.known.extract_if(first..end, |_, _| true).for_each(drop);
        self.known.insert(start, Known { mapping, owner: None, generation: Some(self.generation) });
    }
}

fn is_file(mapping: &Mapping) -> bool {
    let is_shared_zero =
        ["/dev/zero", "/anon_hugepage"].iter().any(|x| mapping.path.starts_with(x));
    mapping.inode != 0 && !is_shared_zero
}

impl Space<'_> {
    fn mapping_at(&mut self, address: u64) -> Option<&mut Known> {
        let regions = &mut self.data.regions;
        let generation = regions.find(address).and_then(|known| known.generation);
        if generation != Some(regions.generation) {
            let ages = generation.is_none() && std::mem::take(&mut regions.may_age);
            regions.generation += u64::from(ages);
            match self.text.maps.query(address) {
                Ok(mapping) => regions.learn(mapping?),
                // A process that is ending has none, and what was known of it stays.
                Err(_) if ages => self.text.maps.all().into_iter().for_each(|it| regions.learn(it)),
                Err(_) => {}
            }
        }
        let below = regions.known.range_mut(..=address).next_back().map(|(_, known)| known);
        below.filter(|known| known.mapping.range.end > address)
    }

    /// The mapping that ends where this one starts.
    fn mapping_below(&mut self, start: u64) -> Option<&Mapping> {
        self.mapping_at(start.checked_sub(1)?).map(|known| &known.mapping)
    }

    /// `None` if the address is not in code.
    pub(super) fn code_place(&mut self, handle: ThreadHandle, address: u64) -> Option<CodePlace> {
        if !self.text.is_known_code(address) {
            let is_ours = self.memory.placement.contains(address);
            (self.mapping_at(address)?.mapping.executable && !is_ours).then_some(())?;
        }
        let (pid, thread) = (self.thread(handle).pid, self.thread(handle).id);
        let origin = self.text.origin(address, pid, thread, self.recorder)?;
        let origin = &self.text.origins[origin as usize];
        Some(origin.place(address))
    }

    /// The owner of an address whose latest block, if any, has this number and kind.
    pub(super) fn owner(
        &mut self,
        handle: ThreadHandle,
        address: u64,
        block: Option<(u32, BlockKind)>,
        stack_pointer: Option<u64>,
    ) -> Owner {
        let allocation = block.map(|(allocation, _)| allocation);
        let kind = block.map(|(_, kind)| kind);
        if let Some((allocation, BlockKind::Heap)) = block {
            return Owner::Allocation(allocation);
        }
        let Some(&mut Known { ref mapping, owner, .. }) = self.mapping_at(address) else {
            return allocation.map_or(Owner::Unknown, Owner::Allocation);
        };
        let (start, is_of_file) = (mapping.range.start, is_file(mapping));
        // Runtimes such as Go's keep stacks within their heaps, which have no guard.
        let may_be_stack = kind.is_none()
            && mapping.path.is_empty()
            && stack_pointer.is_some_and(|pointer| mapping.range.contains(&pointer));
        if kind == Some(BlockKind::Stack) || may_be_stack && self.has_guard(start) {
            let region = || Owner::Region(lock(&self.recorder.data).region(Region::Stack));
            return *self.data.regions.thread_stack.get_or_insert_with(region);
        }
        let mapping = |space: &Self| space.data.regions.known[&start].mapping.clone();
        match (allocation, owner) {
            (Some(allocation), _) if !is_of_file => Owner::Allocation(allocation),
            (Some(allocation), _) => match self.data.regions.latest_file {
                Some((at, by, owner)) if (at, by) == (start, allocation) => owner,
                _ => {
                    let region = file(&mapping(self), Some(allocation));
                    let owner = Owner::Region(lock(&self.recorder.data).region(region));
                    self.data.regions.latest_file = Some((start, allocation, owner));
                    owner
                }
            },
            (None, Some(owner)) => owner,
            (None, None) => {
                let Some(mapping) = self.mapping_at(address).map(|it| it.mapping.clone()) else {
                    return Owner::Unknown;
                };
                let region = self.region(handle, mapping);
                let owner = Owner::Region(lock(&self.recorder.data).region(region));
                self.mapping_at(address).map_or(owner, |known| *known.owner.insert(owner))
            }
        }
    }

    fn has_guard(&mut self, start: u64) -> bool {
        self.mapping_below(start)
            .is_some_and(|it| !it.readable && it.range.end - it.range.start <= MAX_GUARD_BYTES)
    }

    /// The start of the nearest code from the same file, of which `of` is a segment.
    fn code_beside(&mut self, of: &Mapping) -> Option<u64> {
        // Some linkers leave a page or more between two segments.
        const GAPS: [u64; 4] = [0, 4 << 10, 64 << 10, 2 << 20];
        let mut ends = [Some(of.clone()), Some(of.clone())];
        for _ in 0..MAX_SEGMENTS {
            if let Some(code) = ends.iter().flatten().find(|mapping| mapping.executable) {
                return Some(code.range.start);
            }
            for (end, is_upper) in ends.iter_mut().zip([false, true]) {
                let Some(Mapping { range, .. }) = end.take() else { continue };
                *end = GAPS.into_iter().find_map(|gap| {
                    let at = if is_upper {
                        range.end + gap
                    } else {
                        range.start.checked_sub(gap + 1)?
                    };
                    let next = &self.mapping_at(at)?.mapping;
                    ((next.inode, &next.path) == (of.inode, &of.path)).then(|| next.clone())
                });
            }
        }
        None
    }

    fn region(&mut self, handle: ThreadHandle, mapping: Mapping) -> Region {
        // Zeroed globals lie in an anonymous mapping straight after the module's last.
        let before = (!is_file(&mapping)).then(|| self.mapping_below(mapping.range.start).cloned());
        let of = before.flatten().unwrap_or_else(|| mapping.clone());
        if let Some(code_address) = is_file(&of).then(|| self.code_beside(&of)).flatten()
            && let Some(code) = self.code_place(handle, code_address)
        {
            return Region::Image { code, code_address: RuntimeAddress(code_address) };
        }
        match mapping.path.as_str() {
            _ if is_file(&mapping) => file(&mapping, None),
            "[stack]" => Region::Stack,
            "[heap]" => Region::Heap,
            name if name.starts_with('[') => Region::Special(mapping.path),
            _ => Region::Anonymous,
        }
    }
}

fn file(mapping: &Mapping, mapped_by: Option<u32>) -> Region {
    let path = mapping.path.strip_suffix(" (deleted)").unwrap_or(&mapping.path).to_owned();
    let base = RuntimeAddress(mapping.range.start).minus(mapping.offset);
    Region::File { path, bytes: mapping.range.end - mapping.range.start, base, mapped_by }
}
