//! What the memory outside known blocks is, from the process's mappings.

use crate::process::procfs::Mapping;
use crate::recorder::lock;
use crate::space::{Seat, Space};
use crate::{BlockKind, CodePlace, Owner, Region};
use std::ops::Range;

/// A guard below a thread's stack is no larger.
const MAX_GUARD_BYTES: u64 = 1 << 20;

struct Known {
    mapping: Mapping,
    /// Found when first needed.
    owner: Option<Owner>,
    is_stale: bool,
}

#[derive(Default)]
pub struct Regions {
    known: Vec<Known>,
    /// The mappings may be read again, which is done at most once for each look at a thread.
    may_read: bool,
    thread_stack: Option<Owner>,
    /// The latest file's owner, with the mapping's start and the allocation that it was for.
    latest_file: Option<(u64, u32, Owner)>,
}

impl Regions {
    pub fn begin_look(&mut self) {
        (self.may_read, self.latest_file) = (true, None);
    }

    pub fn forget(&mut self, range: Range<u64>) {
        let first = self.known.partition_point(|known| known.mapping.range.end <= range.start);
        for known in &mut self.known[first..] {
            if known.mapping.range.start >= range.end {
                break;
            }
            known.is_stale = true;
        }
    }

    fn find(&self, address: u64) -> Option<usize> {
        let index = self.known.partition_point(|known| known.mapping.range.end <= address);
        self.known.get(index).filter(|known| known.mapping.range.start <= address).map(|_| index)
    }
}

fn is_file(mapping: &Mapping) -> bool {
    let is_shared_zero =
        ["/dev/zero", "/anon_hugepage"].iter().any(|x| mapping.path.starts_with(x));
    mapping.inode != 0 && !is_shared_zero
}

impl Space<'_> {
    fn mapping_at(&mut self, address: u64) -> Option<usize> {
        let regions = &mut self.data.regions;
        let found = regions.find(address);
        if found.is_some_and(|index| !regions.known[index].is_stale)
            || !std::mem::take(&mut regions.may_read)
        {
            return found;
        }
        let mappings = self.text.mappings();
        // A process that is ending has none.
        if !mappings.is_empty() {
            let new = |mapping| Known { mapping, owner: None, is_stale: false };
            regions.known = mappings.into_iter().map(new).collect();
        }
        regions.find(address)
    }

    /// `None` if the address is not in code.
    pub(super) fn code_place(&mut self, seat: Seat, address: u64) -> Option<CodePlace> {
        if !self.text.is_known_code(address) {
            let index = self.mapping_at(address)?;
            let is_ours = self.memory.placement.contains(address);
            (self.data.regions.known[index].mapping.executable && !is_ours).then_some(())?;
        }
        let (pid, thread) = (self.guest(seat).pid, self.guest(seat).thread);
        let origin = self.text.origin(address, pid, thread, self.recorder)?;
        let origin = &self.text.origins[origin as usize];
        Some(CodePlace { module: origin.module.id, offset: origin.offset(address) })
    }

    /// The owner of an address whose latest block, if any, has this number and kind.
    pub(super) fn owner(
        &mut self,
        seat: Seat,
        address: u64,
        block: Option<(u32, BlockKind)>,
        stack_pointer: Option<u64>,
    ) -> Owner {
        let allocation = block.map(|(allocation, _)| allocation);
        let (index, kind) = match block {
            Some((allocation, BlockKind::Heap)) => return Owner::Allocation(allocation),
            _ => (self.mapping_at(address), block.map(|(_, kind)| kind)),
        };
        let Some(index) = index else {
            return allocation.map_or(Owner::Unknown, Owner::Allocation);
        };
        if kind == Some(BlockKind::Stack)
            || self.is_thread_stack(index, stack_pointer, kind.is_some())
        {
            let region = || Owner::Region(lock(&self.recorder.data).region(Region::Stack));
            return *self.data.regions.thread_stack.get_or_insert_with(region);
        }
        let regions = &mut self.data.regions;
        let Known { mapping, owner, .. } = &regions.known[index];
        match (allocation, *owner) {
            (Some(allocation), _) if !is_file(mapping) => Owner::Allocation(allocation),
            (Some(allocation), _) => match regions.latest_file {
                Some((start, by, owner)) if (start, by) == (mapping.range.start, allocation) => {
                    owner
                }
                _ => {
                    let region = file(mapping, Some(allocation));
                    let owner = Owner::Region(lock(&self.recorder.data).region(region));
                    regions.latest_file = Some((mapping.range.start, allocation, owner));
                    owner
                }
            },
            (None, Some(owner)) => owner,
            (None, None) => {
                let region = self.region(seat, index);
                let owner = Owner::Region(lock(&self.recorder.data).region(region));
                *self.data.regions.known[index].owner.insert(owner)
            }
        }
    }

    /// Runtimes such as Go's keep stacks within their heaps, which have no guard.
    fn is_thread_stack(&self, index: usize, stack_pointer: Option<u64>, is_block: bool) -> bool {
        let known = &self.data.regions.known;
        let (mapping, below) =
            (&known[index].mapping, index.checked_sub(1).map(|at| &known[at].mapping));
        !is_block
            && mapping.path.is_empty()
            && stack_pointer.is_some_and(|pointer| mapping.range.contains(&pointer))
            && below.is_some_and(|guard| {
                let bytes = guard.range.end - guard.range.start;
                !guard.readable
                    && guard.range.end == mapping.range.start
                    && bytes <= MAX_GUARD_BYTES
            })
    }

    fn region(&mut self, seat: Seat, index: usize) -> Region {
        let known = &self.data.regions.known;
        let mapping = known[index].mapping.clone();
        // Zeroed globals lie in an anonymous mapping straight after the module's last.
        let follows =
            |before: &&Mapping| !is_file(&mapping) && before.range.end == mapping.range.start;
        let before = index.checked_sub(1).map(|at| &known[at].mapping).filter(follows);
        let of = before.unwrap_or(&mapping);
        let code = known.iter().map(|known| &known.mapping).filter(|code| {
            is_file(of) && code.executable && (code.inode, &code.path) == (of.inode, &of.path)
        });
        let nearest =
            code.map(|code| code.range.start).min_by_key(|at| at.abs_diff(of.range.start));
        if let Some(code_address) = nearest
            && let Some(code) = self.code_place(seat, code_address)
        {
            return Region::Image { code, code_address };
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
    let base = mapping.range.start.wrapping_sub(mapping.offset);
    Region::File { path, bytes: mapping.range.end - mapping.range.start, base, mapped_by }
}
