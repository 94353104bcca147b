//! How translated code reaches other translated code: direct jumps that are patched as their
//! targets come and go, and hash chains for targets known only at run time.

use super::assembler::{Assembler, own};
use crate::layout::{CODE_BYTES, CodeOffset, Flavor, STUB_BYTES, STUB_TARGET, STUBS_START, slot};
use crate::shared_memory::SharedMemory;
use rustc_hash::FxHashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

/// What a thread that reaches a stub wants from the server.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Translate(Flavor),
    LogFull,
    /// The bytes of this region have changed.
    Stale(u32),
    /// The thread is about to make the system call at this position. So many bytes before it is
    /// the copy for calls that make a child.
    Syscall(CodeOffset, u8),
    /// The thread has reached a hook, and goes on at this position.
    Hook(CodeOffset),
    /// The thread cannot note an allocation in the hook at this position, and of this length.
    Allocation(CodeOffset, u16),
}

#[derive(Debug, Clone, Copy)]
pub struct Stub {
    pub target: u64,
    pub purpose: Purpose,
}

/// A check that the target is `address`, followed by that address's code.
#[derive(Debug, Clone, Copy)]
pub struct Landing {
    pub flavor: Flavor,
    pub address: u64,
    pub start: CodeOffset,
    /// The displacement of the jump that is taken for any other target.
    pub miss_field: CodeOffset,
}

const NONE: u32 = u32::MAX;

#[derive(Clone, Copy)]
struct Entry {
    code: Option<CodeOffset>,
    stub: Option<CodeOffset>,
    /// The head of a list in `incoming`.
    first_incoming: u32,
}

const UNKNOWN: Entry = Entry { code: None, stub: None, first_incoming: NONE };

pub struct Links {
    memory: Arc<SharedMemory>,
    entries: [FxHashMap<u64, Entry>; 2],
    incoming: Vec<(CodeOffset, u32)>,
    stubs: Vec<Stub>,
    stub_assembler: Assembler,
    /// The first landing of each bucket in use; each landing names the next.
    chains: FxHashMap<u32, u32>,
    landings: Vec<(Landing, u32)>,
    pub ask_for_stub: CodeOffset,
    pub ask_for_target: [CodeOffset; 2],
}

impl Links {
    pub fn new(memory: Arc<SharedMemory>) -> Self {
        Self {
            memory,
            entries: Default::default(),
            incoming: Vec::new(),
            stubs: Vec::new(),
            stub_assembler: Assembler::default(),
            chains: FxHashMap::default(),
            landings: Vec::new(),
            ask_for_stub: CodeOffset(0),
            ask_for_target: Default::default(),
        }
    }

    pub fn code(&self, flavor: Flavor, address: u64) -> Option<CodeOffset> {
        self.entries[flavor as usize].get(&address)?.code
    }

    pub fn has_room_for(&self, stubs: usize) -> bool {
        // Invalidation may need one more stub for every address that is linked to.
        let needed = (self.stubs.len() + stubs + self.incoming.len()) as u64;
        u64::from(STUBS_START) + needed * u64::from(STUB_BYTES) < CODE_BYTES
    }

    pub fn add_stub(&mut self, target: u64, purpose: Purpose) -> CodeOffset {
        let start = CodeOffset(STUBS_START + self.stubs.len() as u32 * STUB_BYTES);
        self.stubs.push(Stub { target, purpose });
        let assembler = &mut self.stub_assembler;
        assembler.origin = start.0;
        assembler.bytes.clear();
        assembler.store_constant(false, own(slot::REQUEST), start.0);
        assembler.jump(None, self.ask_for_stub);
        assembler.bytes.resize(STUB_TARGET as usize, 0xcc);
        assembler.raw(&target.to_le_bytes());
        self.memory.write_code(start, &assembler.bytes);
        start
    }

    pub fn stub_at(&self, position: CodeOffset) -> Option<Stub> {
        self.stubs.get((position.0.checked_sub(STUBS_START)? / STUB_BYTES) as usize).copied()
    }

    pub fn hands_in_log(&self, request: u32) -> bool {
        self.stub_at(CodeOffset(request)).is_some_and(|stub| stub.purpose == Purpose::LogFull)
    }

    /// Keeps the jump at `field` pointing at the translation of `address`; returns its target now.
    pub fn link(&mut self, field: CodeOffset, flavor: Flavor, address: u64) -> CodeOffset {
        let entry = self.entries[flavor as usize].entry(address).or_insert(UNKNOWN);
        self.incoming.push((field, entry.first_incoming));
        entry.first_incoming = self.incoming.len() as u32 - 1;
        entry.code.or(entry.stub).unwrap_or_else(|| self.stub_for(flavor, address))
    }

    fn stub_for(&mut self, flavor: Flavor, address: u64) -> CodeOffset {
        let stub = self.add_stub(address, Purpose::Translate(flavor));
        self.entries[flavor as usize].entry(address).or_insert(UNKNOWN).stub = Some(stub);
        stub
    }

    pub fn publish(&mut self, flavor: Flavor, address: u64, code: CodeOffset) {
        let entry = self.entries[flavor as usize].entry(address).or_insert(UNKNOWN);
        entry.code = Some(code);
        let first = entry.first_incoming;
        self.redirect_all(first, code);
    }

    /// Sends jumps to `address` back to the server, if its translation lies in `dead`.
    pub fn withdraw(&mut self, flavor: Flavor, address: u64, dead: &std::ops::Range<CodeOffset>) {
        let Some(entry) = self.entries[flavor as usize].get_mut(&address) else { return };
        if entry.code.take_if(|code| dead.contains(code)).is_some() && entry.first_incoming != NONE
        {
            let Entry { stub, first_incoming, .. } = *entry;
            let stub = stub.unwrap_or_else(|| self.stub_for(flavor, address));
            self.redirect_all(first_incoming, stub);
        }
    }

    fn redirect_all(&self, mut next: u32, to: CodeOffset) {
        while let Some(&(field, following)) = self.incoming.get(next as usize) {
            self.memory.redirect(field, to);
            next = following;
        }
    }

    /// Has every look-up ask the server.
    pub fn fill_tables(&self) {
        for flavor in Flavor::ALL {
            let ask = self.memory.placement.address(self.ask_for_target[flavor as usize]);
            for bucket in self.memory.populated_words(flavor.bucket(0), 1 << 16) {
                bucket.store(ask, Ordering::Relaxed);
            }
        }
    }

    fn chain(&self, flavor: Flavor, address: u64) -> impl Iterator<Item = u32> {
        let first = self.chains.get(&(flavor.bucket(address) as u32)).copied();
        std::iter::successors(first, |&index| {
            Some(self.landings[index as usize].1).filter(|&n| n != NONE)
        })
    }

    pub fn has_landing(&self, flavor: Flavor, address: u64) -> bool {
        self.chain(flavor, address).any(|index| self.landings[index as usize].0.address == address)
    }

    /// Puts a landing, whose code is in place, at the head of its chain.
    pub fn add_landing(&mut self, landing: Landing) -> u32 {
        let index = self.landings.len() as u32;
        let bucket = landing.flavor.bucket(landing.address);
        let next = self.chains.insert(bucket as u32, index).unwrap_or(NONE);
        self.landings.push((landing, next));
        if let Some((next, _)) = self.landings.get(next as usize) {
            self.memory.redirect(landing.miss_field, next.start);
        }
        self.memory
            .word(bucket)
            .store(self.memory.placement.address(landing.start), Ordering::Release);
        index
    }

    pub fn remove_landing(&mut self, index: u32) {
        let (Landing { flavor, address, .. }, next) = self.landings[index as usize];
        let next_start = self.landings.get(next as usize).map(|(landing, _)| landing.start);
        let previous =
            self.chain(flavor, address).find(|&other| self.landings[other as usize].1 == index);
        if let Some(previous) = previous {
            let (landing, link) = &mut self.landings[previous as usize];
            *link = next;
            let onward = next_start.unwrap_or(self.ask_for_target[flavor as usize]);
            return self.memory.redirect(landing.miss_field, onward);
        }
        let bucket = flavor.bucket(address);
        match next {
            NONE => self.chains.remove(&(bucket as u32)),
            _ => self.chains.insert(bucket as u32, next),
        };
        let head = next_start.unwrap_or(self.ask_for_target[flavor as usize]);
        self.memory.word(bucket).store(self.memory.placement.address(head), Ordering::Release);
    }
}
