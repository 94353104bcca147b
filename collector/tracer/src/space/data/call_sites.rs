//! Teaches threads the call stacks from which they allocate.
//!
//! The table is a tree that grows outwards from the allocators. A node is a return address under
//! the node of the frame inside it, and says how to reach the next frame, if that is wanted.

use super::block_map::{AllocationId, NO_ALLOCATION};
use crate::layout::allocations::{IS_CLOSED, NODES, TABLE};
use crate::layout::{CodeOffset, slot};
use crate::space::{Space, ThreadHandle};
use crate::x86::abi::ARGUMENTS;
use crate::x86::emitter::allocators::{ROOTS, SPAN_ROOT, first_node};
use crate::x86::registers::Registers;
use crate::{Allocator, Call, Callers, CodePlace, ENOUGH_TO_NAME, FrameRule, Size};
use memlens_os::lock;
use memlens_rows::Stat;
use std::sync::atomic::Ordering::{Relaxed, Release};

const MAX_FRAMES: u8 = 32;
/// Beyond this, only an allocator's direct callers are added.
const MAX_DEEP_NODES: usize = NODES as usize / 2;
const MAX_NODES: usize = NODES as usize / 8 * 7;

#[derive(Clone, Copy)]
struct Node {
    key: u64,
    /// A node, or a root.
    inner: u32,
    place: CodePlace,
    rule: Option<FrameRule>,
    frames: u8,
    worth: u8,
}

#[derive(Default)]
pub struct CallSites {
    /// By their place in the table; empty until the first is added.
    nodes: Vec<Option<Node>>,
    /// For the nodes at which a walk may end.
    allocation_ids: Vec<AllocationId>,
    count: usize,
    /// Counts the changes to the table.
    version: u64,
    /// Blocks whose call stack has no number.
    pub nameless: u64,
}

impl CallSites {
    pub fn allocation_id(&self, node: u32) -> AllocationId {
        self.allocation_ids.get(node as usize).copied().unwrap_or(NO_ALLOCATION)
    }

    /// Where `key` is, or belongs.
    fn find(&self, key: u64) -> u32 {
        let mut index = first_node(key);
        while self.nodes[index as usize].is_some_and(|node| node.key != key) {
            index = (index + 1) % NODES;
        }
        index
    }
}

impl Space<'_> {
    /// Answers a thread at an allocator whose ring is full or whose call stack is new. It tries
    /// `again`, or goes on after the hook's `length` if there is no help.
    pub fn serve_allocation(&mut self, handle: ThreadHandle, again: CodeOffset, length: u16) {
        let block = self.thread(handle).block.clone();
        if self.ring_is_full(handle) {
            let taken = self.take_records(handle);
            block.answer(self.memory.placement.address(again));
            return self.apply_all(taken);
        }
        // Another thread may have asked for the same stack just before.
        let has_learned = self.learn_stack(handle).is_some() && {
            let version = self.data.call_sites.version;
            std::mem::replace(&mut self.thread_mut(handle).ring.version, version) != version
        };
        self.recorder.count(Stat::UntrackedAllocations, u64::from(!has_learned));
        let onward = CodeOffset(again.0 + if has_learned { 0 } else { length.into() });
        block.answer(self.memory.placement.address(onward));
    }

    /// Takes the thread's own walk, and adds what it lacks.
    fn learn_stack(&mut self, handle: ThreadHandle) -> Option<()> {
        let sites = &mut self.data.call_sites;
        sites.nodes.resize(NODES as usize, None);
        sites.allocation_ids.resize(NODES as usize, NO_ALLOCATION);
        let block = self.thread(handle).block.clone();
        let root = block.get(slot::PENDING_NODE) as u32;
        ROOTS.get(root.checked_sub(NODES)? as usize)?;
        let (mut sp, mut bp) = (block.stack_pointer().wrapping_add(8), block.frame_pointer());
        let mut inner = root;
        self.data.regions.begin_look();
        loop {
            let address = self.text.read_word(sp.wrapping_sub(8)).filter(|word| word >> 48 == 0);
            let index = address.and_then(|address| {
                let index = self.data.call_sites.find(address ^ u64::from(inner) << 48);
                if self.data.call_sites.nodes[index as usize].is_none() {
                    self.add_node(handle, index, inner, address)?;
                }
                Some(index)
            });
            let Some(index) = index else {
                // No use in asking this way again.
                let node = self.data.call_sites.nodes.get(inner as usize).copied()??;
                if self.data.call_sites.count < MAX_DEEP_NODES {
                    self.publish(inner, Node { rule: None, ..node });
                }
                return Some(());
            };
            let Some(rule) = self.data.call_sites.nodes[index as usize]?.rule else {
                return Some(());
            };
            sp = if rule.from_bp { bp } else { sp }.wrapping_add(rule.bytes.into());
            if rule.bp_at != 0 {
                bp = self.text.read_word(sp.wrapping_add_signed(rule.bp_at.into())).unwrap_or(0);
            }
            inner = index;
        }
    }

    fn add_node(
        &mut self,
        handle: ThreadHandle,
        index: u32,
        inner: u32,
        address: u64,
    ) -> Option<()> {
        let sites = &self.data.call_sites;
        let inside = sites.nodes.get(inner as usize).copied().flatten();
        let is_closed = sites.count >= MAX_DEEP_NODES;
        if sites.count >= MAX_NODES || is_closed && inside.is_some() {
            return None;
        }
        let unwinder = self.recorder.observer.unwinder()?;
        let place = self.code_place(handle, address.checked_sub(1)?)?;
        let (frames, worth) = inside.map_or((0, 0), |node| (node.frames, node.worth));
        let worth = worth + unwinder.worth(place);
        let goes_on = !is_closed && worth < ENOUGH_TO_NAME && frames + 1 < MAX_FRAMES;
        let rule = goes_on.then(|| unwinder.rule(place)).flatten();
        if inside.is_none() {
            self.cache.hook(address, |actions| {
                (actions.ends_allocation, actions.takes_span) = (true, inner == SPAN_ROOT)
            });
        }
        let key = address ^ u64::from(inner) << 48;
        self.data.call_sites.count += 1;
        self.publish(index, Node { key, inner, place, rule, frames: frames + 1, worth });
        if self.data.call_sites.count == MAX_DEEP_NODES {
            self.close_table();
        }
        Some(())
    }

    /// Lets a walk end at any node.
    fn close_table(&mut self) {
        for index in 0..NODES {
            self.data.call_sites.allocation_ids[index as usize] = self.number_allocation(index);
        }
        self.memory.word(IS_CLOSED).store(1, Release);
        self.recorder.count(Stat::ProcessesWithShortAllocationStacks, 1);
    }

    fn publish(&mut self, index: u32, node: Node) {
        self.data.call_sites.nodes[index as usize] = Some(node);
        self.data.call_sites.version += 1;
        if node.rule.is_none() {
            self.data.call_sites.allocation_ids[index as usize] = self.number_allocation(index);
        }
        let rule = node.rule.map_or(0, |FrameRule { from_bp, bytes, bp_at }| {
            u64::from(bytes) | u64::from(bp_at as u16) << 32 | u64::from(from_bp) << 48
        });
        let words = self.memory.words(TABLE + u64::from(index) * 16, 2);
        words[1].store(rule, Relaxed);
        words[0].store(node.key, Release);
    }

    fn number_allocation(&self, mut index: u32) -> AllocationId {
        let (mut data, mut caller) = (lock(&self.recorder.data), Callers::None);
        while let Some(Some(node)) = self.data.call_sites.nodes.get(index as usize) {
            caller = Callers::Some(data.call(Call { caller, place: node.place }));
            index = node.inner;
        }
        match (caller, ROOTS.get(index.wrapping_sub(NODES) as usize)) {
            (Callers::Some(call), Some(&kind)) => {
                data.allocation(kind, call).unwrap_or(NO_ALLOCATION)
            }
            _ => NO_ALLOCATION,
        }
    }

    /// Forgets all call stacks, because other code has come to lie where some of them were.
    pub fn forget_call_sites(&mut self) {
        if self.data.call_sites.count > 0 {
            self.apply_records_so_far();
            let words = self.memory.words(TABLE, NODES as usize * 2);
            words
                .iter()
                .chain([self.memory.word(IS_CLOSED)])
                .for_each(|word| word.store(0, Relaxed));
            let CallSites { version, nameless, .. } = self.data.call_sites;
            self.data.call_sites = CallSites { version, nameless, ..CallSites::default() };
        }
    }

    /// Settles which argument is the size, at an allocator's first call.
    pub fn guess_size(&mut self, address: u64, allocator: Allocator, registers: &[u64; 16]) {
        let is_size = |&number: &u8| {
            let value = registers[usize::from(ARGUMENTS[usize::from(number)])];
            value >> 40 == 0 && self.text.read_word(value).is_none()
        };
        let size = Size::Argument((0..ARGUMENTS.len() as u8).find(is_size).unwrap_or(0));
        let allocator = Some(Allocator { size, ..allocator });
        self.cache.hook(address, |actions| actions.allocates = allocator);
    }

    /// If a fault is the tracer's own, moves the thread past it and returns true.
    pub fn skip_own_fault(&mut self, handle: ThreadHandle, registers: &mut Registers) -> bool {
        let position = self.memory.placement.offset_of(registers.position());
        let Some(position) = position else { return false };
        let Some(onward) = self.cache.after_own_fault(position) else { return false };
        registers.set_position(self.memory.placement.address(onward));
        if self.cache.end_stack_walk(position, registers) {
            self.thread(handle).block.half_word(slot::PENDING_KEY).store(0, Relaxed);
            self.recorder.count(Stat::UntrackedAllocations, 1);
        }
        true
    }
}
