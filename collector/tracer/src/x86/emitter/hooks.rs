//! Emits hooks. A hooked instruction starts a block, and the hook comes before the block's body.

use super::Emitter;
use crate::Size;
use crate::layout::slot;
use crate::x86::assembler::{Gpr, RCX, RSP, at, own};
use crate::x86::links::Purpose;
use crate::x86::thread_block::saved;

/// Those that asking the server does not save anyway: rbx, r9 and r12 to r15.
const OTHER_REGISTERS: [u8; 6] = [3, 9, 12, 13, 14, 15];

impl Emitter<'_> {
    pub(super) fn emit_hooks(&mut self, address: u64) {
        let actions = self.cache.hooks.actions.get(&address).filter(|_| self.copying.is_none());
        let Some(&actions) = actions else { return };
        if actions.ends_allocation {
            self.emit_allocator_return(actions.takes_span);
        }
        let guesses = actions.allocates.is_some_and(|allocator| allocator.size == Size::Guess);
        if let Some(allocator) = actions.allocates.filter(|_| !guesses) {
            self.emit_allocator_entry(address, allocator);
        }
        if actions.reports || guesses {
            self.emit_report(address);
        } else if actions.ends_call {
            // Other paths may join here, and be hot. They have no call that is due.
            self.borrow_rcx();
            self.asm.load(RCX, own(slot::CALL_ENDS_AT));
            self.asm.lea(RCX, at(RSP, 0).plus(RCX, 1));
            self.asm.raw(&[0x48, 0x0f, 0xc9, 0x0f, 0xb6, 0xc9]); // bswap rcx; movzx ecx, cl
            let not_due = self.branch_on_rcx(|this| this.asm.open_jump(None));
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
        let stub = self.cache.links.add_stub(address, Purpose::Hook(self.asm.here()));
        self.asm.close(field, stub);
    }
}
