//! Emits the counters.

use super::Emitter;
use crate::layout::slot;
use crate::x86::assembler::{Gpr, Mem, R11, RCX, at, own};
use crate::x86::cache::Counter;
use crate::x86::count_plan::{Free, Plan};
use crate::x86::discover::Decoded;
use crate::x86::marks::{State, owes};
use crate::x86::operands::{Extent, Lanes};
use iced_x86::{Code, Instruction, OpKind, Register};

impl Emitter<'_> {
    pub(super) fn add_counter(&mut self, counter: Counter) -> Mem {
        self.cache.counters.push(counter);
        own(slot::COUNTERS + (self.cache.counters.len() as u32 - 1) * 8)
    }

    /// `address` is that of the instruction which follows.
    pub(super) fn emit_count(&mut self, plan: Plan, address: u64) {
        let amount = plan.pace.map(|pace| pace * plan.laps as u32);
        let counter = Counter::Passes { block: self.state.block, from: 0, times: plan.laps };
        let counted = State { surplus: 1, ..self.state };
        match (plan.free, amount) {
            (Free::Flags, Some(amount)) if self.cache.paces_in_quanta() => {
                return self.emit_paced_count(plan.laps, amount, address);
            }
            (Free::Flags, _) => {
                self.emit_increment(counter, counted);
                self.charge(2.0);
            }
            (Free::Register(register), _) => {
                self.emit_step_in(register, counter, counted);
                self.charge(4.0);
            }
            (Free::Transfer | Free::Nothing, _) => {
                self.emit_count_keeping_flags(plan.laps);
                self.charge(5.0);
            }
        }
        if let Some(amount) = amount {
            self.emit_spend(amount, plan.free == Free::Flags, address);
        }
    }

    /// Counts in rcx, which is borrowed for the transfer that ends the block.
    pub(super) fn emit_count_in_rcx(&mut self) {
        self.emit_add_one(RCX, Counter::Passes { block: self.state.block, from: 0, times: 1 });
        self.enter(State { surplus: 1, ..self.state });
        self.charge(3.0);
    }

    /// Adds one to a new counter, changing the flags; `then` holds afterwards.
    pub(super) fn emit_increment(&mut self, counter: Counter, then: State) {
        let counter = self.add_counter(counter);
        self.asm.increment_changing_flags(counter);
        self.enter(then);
    }

    pub(super) fn emit_count_keeping_flags(&mut self, times: i8) {
        self.emit_step(
            Counter::Passes { block: self.state.block, from: 0, times },
            State { surplus: 1, ..self.state },
        );
    }

    /// Adds one to a new counter, after which `then` holds.
    pub(super) fn emit_step(&mut self, counter: Counter, then: State) {
        // Taking turns keeps one counter from waiting for the last one's reload. r11 has other work.
        self.emit_step_in(Gpr(8 + (self.cache.counters.len() % 3) as u8), counter, then);
        self.return_scratch();
    }

    fn emit_step_in(&mut self, scratch: Gpr, counter: Counter, then: State) {
        self.borrow(scratch);
        self.emit_add_one(scratch, counter);
        self.enter(State { owes: then.owes | owes::SCRATCH, scratch, ..then });
    }

    fn emit_add_one(&mut self, scratch: Gpr, counter: Counter) {
        let counter = self.add_counter(counter);
        self.asm.load(scratch, counter);
        self.asm.lea(scratch, at(scratch, 1));
        self.asm.store(counter, scratch);
    }

    pub(super) fn emit_repeated(&mut self, decoded: &Decoded, tracing: bool) {
        let State { block, done, .. } = self.state;
        self.asm.store(own(slot::AMOUNT), RCX);
        self.owe(owes::REPEATS);
        self.emit_copy(decoded, owes::ELEMENTS);
        self.borrow_both();
        // rcx = amount - rcx, without touching the flags.
        self.asm.load(R11, own(slot::AMOUNT));
        self.asm.raw(&[0x48, 0xf7, 0xd1]); // not rcx
        let instruction = &decoded.instruction;
        let counts_in_ecx = instruction
            .op_kinds()
            .any(|kind| matches!(kind, OpKind::MemorySegESI | OpKind::MemoryESEDI));
        self.asm.op(!counts_in_ecx, &[0x8d], RCX.0, at(R11, 1).plus(RCX, 1));
        self.emit_add_rcx(Counter::Elements { block, instruction: done });
        if tracing {
            self.asm.store(own(slot::AMOUNT), RCX);
            self.emit_add_rcx_to(own(slot::LOGGED_ELEMENTS));
        }
        self.return_both();
        if tracing {
            let backwards = self.follows_std(decoded.instruction.ip());
            self.emit_long_record(&decoded.instruction, Extent::Repeated, backwards);
        }
    }

    /// Compilers and libraries set the direction flag just before the instruction that needs it.
    fn follows_std(&self, address: u64) -> bool {
        let block = &self.cache.blocks[self.state.block as usize];
        let before = &self.cache.block_bytes(block)[..(address - block.address) as usize];
        let mut decoder = iced_x86::Decoder::new(64, before, 0);
        decoder
            .iter()
            .filter(|i| matches!(i.code(), Code::Std | Code::Cld))
            .last()
            .is_some_and(|i| i.code() == Code::Std)
    }

    fn emit_add_rcx(&mut self, counter: Counter) {
        let counter = self.add_counter(counter);
        self.emit_add_rcx_to(counter);
        self.settle(owes::REPEATS | owes::ELEMENTS);
        self.charge(10.0);
    }

    fn emit_add_rcx_to(&mut self, sum: Mem) {
        self.asm.load(R11, sum);
        self.asm.lea(R11, at(R11, 0).plus(RCX, 1));
        self.asm.store(sum, R11);
    }

    pub(super) fn emit_masked(&mut self, decoded: &Decoded, lanes: Lanes, tracing: bool) {
        let State { block, done, .. } = self.state;
        self.borrow_both();
        self.emit_read_mask(lanes);
        self.asm.store(own(slot::MASK), RCX);
        self.asm.constant(R11, 0);
        let table = slot::BIT_COUNTS + 256 * (u32::from(lanes.count.clamp(2, 8)).ilog2() - 1);
        for byte in 0..u32::from(lanes.count).div_ceil(8) {
            self.asm.load_byte(RCX, own(slot::MASK + byte));
            if lanes.count == 1 {
                // Doubled, the low two bits hold only the one that counts.
                self.asm.op(false, &[0x8d], RCX.0, Mem::default().plus(RCX, 2));
                self.asm.raw(&[0x0f, 0xb6, 0xc9]); // movzx ecx, cl
            }
            self.asm.load_byte(RCX, own(table).plus(RCX, 1));
            self.asm.lea(R11, at(R11, 0).plus(RCX, 1));
            self.charge(3.0);
        }
        self.asm.store(own(slot::AMOUNT), R11);
        self.return_both();
        if tracing {
            self.emit_long_record(&decoded.instruction, Extent::Lanes(lanes), false);
        }
        self.emit_copy(decoded, owes::ELEMENTS);
        self.borrow_both();
        self.asm.load(RCX, own(slot::AMOUNT));
        self.emit_add_rcx(Counter::Elements { block, instruction: done });
        self.return_both();
        self.charge(8.0);
    }

    /// Leaves a bit for each lane in rcx.
    fn emit_read_mask(&mut self, lanes: Lanes) {
        let (mask, legacy) = (lanes.mask, !std::is_x86_feature_detected!("avx"));
        let code = match lanes.element_bytes {
            // The wider moves need AVX512BW, as do the instructions that have so many lanes.
            _ if mask.is_k() && lanes.count > 16 => Code::VEX_Kmovq_r64_kr,
            _ if mask.is_k() => Code::VEX_Kmovw_r32_kr,
            _ if mask.is_mm() => Code::Pmovmskb_r32_mm,
            1 if legacy => Code::Pmovmskb_r32_xmm,
            1 => Code::VEX_Vpmovmskb_r32_xmm,
            4 if mask.is_ymm() => Code::VEX_Vmovmskps_r32_ymm,
            4 => Code::VEX_Vmovmskps_r32_xmm,
            _ if mask.is_ymm() => Code::VEX_Vmovmskpd_r32_ymm,
            _ => Code::VEX_Vmovmskpd_r32_xmm,
        };
        let mut read = Instruction::default();
        read.set_code(code);
        read.set_op0_register(if code == Code::VEX_Kmovq_r64_kr {
            Register::RCX
        } else {
            Register::ECX
        });
        read.set_op1_kind(OpKind::Register);
        read.set_op1_register(mask);
        let encoded = self.encode(&read).expect("a mask move has no unusual operand");
        self.asm.raw(&encoded);
    }
}
