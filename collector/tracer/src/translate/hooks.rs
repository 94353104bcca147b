//! Emits hooks. A hooked instruction starts a block, and the hook comes before the block's body.

use super::Translator;
use super::assembler::{Gpr, RCX, RSP, at, own};
use super::discover::Discovery;
use super::links::Purpose;
use super::routines::saved;
use crate::layout::{CodeOffset, slot};
use crate::{Allocator, Size};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Those that asking the server does not save anyway: rbx, r9 and r12 to r15.
const OTHER_REGISTERS: [u8; 6] = [3, 9, 12, 13, 14, 15];

/// What a thread does on reaching an address.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Duties {
    pub reports: bool,
    /// A reported function may return here.
    pub ends_call: bool,
    pub allocates: Option<Allocator>,
    /// An allocator may return here.
    pub ends_allocation: bool,
}

#[derive(Default)]
pub struct Hooks {
    pub duties: FxHashMap<u64, Duties>,
    /// Code of ours that can fault, in order. A thread that does goes on at its end.
    pub may_fault: Vec<Range<CodeOffset>>,
}

impl Translator {
    /// Changes the duties at `address`, and drops the translations that lack the change.
    pub fn hook(&mut self, address: u64, change: impl FnOnce(&mut Duties)) {
        let duties = self.hooks.duties.entry(address).or_default();
        let before = *duties;
        change(duties);
        if before == *duties {
            return;
        }
        let holds = |&region: &u32| {
            let region = &self.regions[region as usize];
            let blocks = &self.blocks[region.blocks.start as usize..region.blocks.end as usize];
            region.live
                && blocks.iter().any(|b| address.wrapping_sub(b.address) < b.text.len() as u64)
        };
        let on_page = self.pages.get(&(address >> super::PAGE_SHIFT)).into_iter().flatten();
        for region in on_page.copied().filter(holds).collect::<Vec<_>>() {
            self.invalidate_region(region);
        }
    }

    /// A hooked block must be entered at its start on every pass: it can be neither unrolled nor
    /// merged into another, and a burst cannot begin in it, or the hook would run twice.
    pub(super) fn is_hooked(&self, address: u64) -> bool {
        self.hooks.duties.contains_key(&address)
    }

    pub(super) fn split_at_hooks(&self, found: &mut Discovery) {
        let is_hooked = |index: usize| self.is_hooked(found.instructions[index].instruction.ip());
        let mut blocks = Vec::with_capacity(found.blocks.len());
        for mut block in found.blocks.iter().cloned() {
            // The hooked instruction stands alone, so that the rest of its block is as any other.
            let mut after_hook = is_hooked(block.start);
            for index in block.clone().skip(1) {
                let hooked = is_hooked(index);
                if std::mem::replace(&mut after_hook, hooked) || hooked {
                    blocks.push(std::mem::replace(&mut block.start, index)..index);
                }
            }
            blocks.push(block);
        }
        found.blocks = blocks;
    }

    pub(super) fn emit_hooks(&mut self, address: u64) {
        let duties = self.hooks.duties.get(&address).filter(|_| self.copying.is_none());
        let Some(&duties) = duties else { return };
        if duties.ends_allocation {
            self.emit_allocator_return();
        }
        let guesses = duties.allocates.is_some_and(|allocator| allocator.size == Size::Guess);
        if let Some(allocator) = duties.allocates.filter(|_| !guesses) {
            self.emit_allocator_entry(address, allocator);
        }
        if duties.reports || guesses {
            self.emit_report(address);
        } else if duties.ends_call {
            // Other paths may join here, and be hot. They have no call that is due.
            self.borrow_rcx();
            self.asm.load(RCX, own(slot::CALL_ENDS_AT));
            self.asm.lea(RCX, at(RSP, 0).plus(RCX, 1));
            self.asm.raw(&[0x48, 0x0f, 0xc9, 0x0f, 0xb6, 0xc9]); // bswap rcx; movzx ecx, cl
            let is_due = self.asm.skip_if_rcx_is_zero();
            let borrowed = self.state;
            self.return_rcx();
            let not_due = self.asm.open_jump(None);
            self.asm.land(is_due);
            self.enter(borrowed);
            self.return_rcx();
            self.emit_report(address);
            self.asm.close(not_due, self.asm.here());
            self.charge(8.0);
        }
    }

    fn emit_report(&mut self, address: u64) {
        for register in OTHER_REGISTERS.map(Gpr) {
            self.asm.store(own(saved(register)), register);
        }
        let field = self.asm.open_jump(None);
        let stub = self.links.add_stub(address, Purpose::Hook(self.asm.here()));
        self.asm.close(field, stub);
    }
}
