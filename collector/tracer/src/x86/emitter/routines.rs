//! The code that all blocks share: looking up an unexpected return, and asking the server for something.
//!
//! A request goes through shared memory, not a trap. That is several times faster, a trap would
//! reset a blocked SIGTRAP's handler, and a thread that finds the server gone can go on natively.

use super::Emitter;
use crate::layout::{Flavor, SPINS, STUB_TARGET, control, mailbox, slot};
use crate::x86::abi::SYSCALL;
use crate::x86::assembler::{Assembler, Condition, R10, R11, RAX, RCX, RDI, RDX, RSI, at, own};
use crate::x86::marks::{Resume, State, owes};

impl Emitter<'_> {
    pub fn emit_routines(mut self) {
        self.cache.links.ask_for_stub = self.asm.here();
        self.enter(State::outside(Resume::RequestedStub, 0));
        self.borrow_both();
        self.asm.op(false, &[0x8b], RCX.0, own(slot::REQUEST));
        self.asm.constant(R11, self.placement.code());
        self.asm.load(R11, at(R11, STUB_TARGET as i32).plus(RCX, 1));
        self.asm.store(own(slot::TARGET), R11);
        let ask = self.asm.here();
        self.emit_ask();
        let looking_up = State::outside(Resume::InTargetSlot, owes::RCX);
        for flavor in Flavor::ALL {
            self.enter(looking_up);
            self.cache.links.ask_for_target[flavor as usize] = self.asm.here();
            self.borrow(R11);
            self.asm.load(R11, own(slot::TARGET));
            self.asm.store_constant(false, own(slot::REQUEST), flavor as u32);
            self.asm.jump(None, ask);
            self.enter(looking_up);
            self.flavor = flavor;
            self.cache.unexpected_return[flavor as usize] = self.asm.here();
            self.emit_lookup(None);
        }
        self.finish();
    }

    /// Entered with the program address in r11 and the target slot, and rcx and r11 in their slots.
    fn emit_ask(&mut self) {
        self.enter(State::outside(Resume::InTargetSlot, owes::BOTH));
        // With no answer, the thread goes on in the program's own code.
        self.asm.store(own(slot::ANSWER), R11);
        self.save_for_request();
        self.emit_request_and_wait();
        self.restore_after_request();
        self.asm.op(false, &[0xff], 4, own(slot::ANSWER)); // jmp
    }

    fn emit_request_and_wait(&mut self) {
        let (asm, data) = (&mut self.asm, self.placement.data);
        let mut answered = Vec::new();
        let mut leave_if_answered = |asm: &mut Assembler| {
            asm.op(false, &[0x83], 7, own(slot::MAILBOX)); // cmp
            asm.raw(&[mailbox::IDLE as u8]);
            answered.push(asm.open_jump(Some(Condition::EQUAL)));
        };
        let futex = |asm: &mut Assembler, operation: i32, value: u32| {
            asm.constant(RSI, operation as u64);
            asm.constant(RDX, value.into());
            asm.constant(RAX, libc::SYS_futex as u64);
            asm.raw(&SYSCALL);
        };
        asm.store_constant(false, own(slot::MAILBOX), mailbox::ASKED);
        asm.constant(RDI, data + control::REQUESTS);
        asm.raw(&[0xf0, 0xff, 0x07]); // lock inc dword [rdi]
        asm.raw(&[0x83, 0x7f, (control::POLLING - control::REQUESTS) as u8, 0]); // cmp dword [rdi+n], 0
        asm.constant(RDX, SPINS);
        let polling = asm.skip_if(Condition::NOT_EQUAL);
        futex(asm, libc::FUTEX_WAKE, 1);
        asm.load(RDX, own(slot::SPINS));
        asm.land(polling);

        let spin = asm.here();
        leave_if_answered(asm);
        asm.raw(&[0xf3, 0x90, 0xff, 0xca]); // pause; dec edx
        asm.jump(Some(Condition::GREATER), spin);

        let sleep = asm.here();
        asm.constant(RAX, mailbox::ASKED.into());
        asm.constant(RDX, mailbox::SLEEPING.into());
        asm.raw(&[0xf0]);
        asm.op(false, &[0x0f, 0xb1], RDX.0, own(slot::MAILBOX)); // lock cmpxchg
        leave_if_answered(asm);
        asm.constant(RDI, data + control::LIVENESS);
        asm.raw(&[0xf7, 0x07]); // test dword [rdi], imm32
        asm.raw(&libc::FUTEX_OWNER_DIED.to_le_bytes());
        let abandoned = asm.open_jump(Some(Condition::NOT_EQUAL));
        asm.load(RDI, own(slot::SELF));
        asm.constant(R10, data + control::WAIT_TIMEOUT);
        futex(asm, libc::FUTEX_WAIT, mailbox::SLEEPING);
        asm.jump(None, sleep);

        asm.close(abandoned, asm.here());
        asm.op(true, &[0x83], 7, own(slot::POSTPONED)); // cmp
        asm.raw(&[0]);
        answered.push(asm.open_jump(Some(Condition::EQUAL)));
        asm.load(RSI, own(slot::SELF));
        asm.lea(RSI, at(RSI, slot::POSTPONED as i32));
        let unblock =
            [(RAX, libc::SYS_rt_sigprocmask), (RDI, libc::SIG_UNBLOCK.into()), (RDX, 0), (R10, 8)];
        unblock.into_iter().for_each(|(register, value)| asm.constant(register, value as u64));
        asm.raw(&SYSCALL);
        for field in answered {
            asm.close(field, asm.here());
        }
    }
}
