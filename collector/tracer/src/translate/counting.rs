//! Emits the counters, and the budget checks that start bursts.

use super::assembler::{Condition, Gpr, Mem, R11, RCX, at, own};
use super::block::{Detour, OutOfLine};
use super::count_plan::{Free, Plan, overwrites_flags};
use super::discover::{Decoded, Discovery, Flow};
use super::marks::{SETTLED, State, owes};
use super::operands::{Extent, Lanes, operands, probably_accesses_memory};
use super::{Counter, Pacing, Translator};
use crate::layout::{CodeOffset, Flavor, slot};
use iced_x86::{Code, Instruction, OpKind, Register};

impl Translator {
    /// What each block of a region takes off the budget, if it checks it.
    pub(super) fn pace(&mut self, found: &Discovery) -> Vec<Option<u32>> {
        if self.flavor == Flavor::Tracing {
            return Vec::new();
        }
        let blocks = found.blocks.iter().map(|range| &found.instructions[range.clone()]);
        if self.pacing == Pacing::EveryLoad || self.is_selective {
            let mut loads = |decoded: &Decoded| {
                let operands = operands(&decoded.instruction, &mut self.info);
                operands.iter().filter(|operand| operand.loads || self.is_selective).count() as u32
            };
            return blocks
                .map(|code| Some(code.iter().map(&mut loads).sum()).filter(|&n| n > 0))
                .collect();
        }
        // For each block so far, its address and the accesses in those before it.
        let mut sums: Vec<(u64, u32)> = Vec::with_capacity(found.blocks.len());
        let mut total = 0;
        let pace = |code: &[Decoded]| {
            let own =
                code.iter().filter(|d| probably_accesses_memory(&d.instruction)).count() as u32;
            let last = &code[code.len() - 1];
            sums.push((code[0].instruction.ip(), total));
            total += own;
            let cheap = || code.iter().any(|decoded| overwrites_flags(&decoded.instruction));
            if last.instruction.is_ip_rel_memory_operand()
                && matches!(last.flow, Flow::Jump(_) | Flow::IndirectJump)
            {
                // A PLT stub.
                return None;
            }
            // Every cycle in the program has a backward or an indirect transfer.
            match last.flow {
                Flow::Jump(to) | Flow::Branch(_, to) | Flow::CountBranch(to)
                    if to <= last.instruction.ip() =>
                {
                    let header = sums.partition_point(|&(address, _)| address < to);
                    let spanned = sums.get(header).map_or(own, |&(_, before)| total - before);
                    self.has_new_loop |= spanned > 0 && matches!(last.flow, Flow::Branch(..));
                    // A pass skips some of the blocks in between.
                    Some((own + ((spanned - own) / 2).min(32)).max(1))
                }
                Flow::Call(to)
                    if to <= last.instruction.ip()
                        && (self.labels.contains_key(&to) || cheap()) =>
                {
                    Some(own + 12)
                }
                Flow::IndirectCall if cheap() => Some(own + 12),
                Flow::IndirectJump => Some(own + 6),
                _ => None,
            }
        };
        blocks.map(pace).collect()
    }

    fn add_counter(&mut self, counter: Counter) -> Mem {
        self.counters.push(counter);
        own(slot::COUNTERS + (self.counters.len() as u32 - 1) * 8)
    }

    /// `address` is that of the instruction which follows.
    pub(super) fn emit_count(&mut self, plan: Plan, address: u64) {
        let amount = plan.pace.map(|pace| pace * plan.laps as u32);
        let counter = Counter::Passes { block: self.state.block, from: 0, times: plan.laps };
        match plan.free {
            Free::Flags => {
                let counter = self.add_counter(counter);
                self.asm.increment_changing_flags(counter);
                self.enter(State { surplus: 1, ..self.state });
                self.charge(2.0);
            }
            Free::Register(register) => {
                self.emit_step_in(register, counter, State { surplus: 1, ..self.state });
                self.charge(4.0);
            }
            Free::Nothing => {
                self.emit_count_keeping_flags(plan.laps);
                self.charge(5.0);
            }
        }
        let Some(amount) = amount else { return };
        let state = self.state;
        let field = if plan.free == Free::Flags {
            self.asm.subtract_changing_flags(own(slot::BUDGET), amount);
            self.charge(3.0);
            self.asm.open_jump(Some(Condition::SIGN))
        } else {
            self.charge(8.0);
            self.emit_spend_keeping_flags(amount)
        };
        self.out_of_line.push(OutOfLine { field, state, kind: Detour::StartBurst { address } });
    }

    pub(super) fn emit_count_keeping_flags(&mut self, times: i8) {
        self.emit_step(
            Counter::Passes { block: self.state.block, from: 0, times },
            State { surplus: 1, ..self.state },
        );
    }

    /// Adds one to a new counter, after which `then` holds.
    fn emit_step(&mut self, counter: Counter, then: State) {
        // Taking turns keeps one counter from waiting for the last one's reload. r11 has other work.
        self.emit_step_in(Gpr(8 + (self.counters.len() % 3) as u8), counter, then);
        self.return_scratch();
    }

    fn emit_step_in(&mut self, scratch: Gpr, counter: Counter, then: State) {
        let counter = self.add_counter(counter);
        self.borrow(scratch);
        self.asm.load(scratch, counter);
        self.asm.lea(scratch, at(scratch, 1));
        self.asm.store(counter, scratch);
        self.enter(State { owes: then.owes | owes::SCRATCH, scratch, ..then });
    }

    /// Returns the open jump that is taken if the budget is overdrawn.
    fn emit_spend_keeping_flags(&mut self, amount: u32) -> CodeOffset {
        self.borrow_rcx();
        self.asm.load(RCX, own(slot::BUDGET));
        self.asm.lea(RCX, at(RCX, -(amount as i32)));
        self.asm.store(own(slot::BUDGET), RCX);
        self.asm.raw(&[0x48, 0x0f, 0xc9, 0x0f, 0xb6, 0xc9]); // bswap rcx; movzx ecx, cl
        let solvent = self.asm.skip_if_rcx_is_zero();
        let borrowed = self.state;
        self.return_rcx();
        let field = self.asm.open_jump(None);
        self.asm.land(solvent);
        self.enter(borrowed);
        self.return_rcx();
        field
    }

    /// Takes back the count of the rest of the block, which the tracing copy is about to run.
    pub(super) fn emit_burst_start(&mut self, address: u64) {
        let State { block, done, .. } = self.state;
        let settled = State { surplus: SETTLED, ..self.state };
        self.emit_step(Counter::Passes { block, from: done, times: -1 }, settled);
        self.emit_linked_jump(None, Flavor::Tracing, address);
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
        }
        self.return_both();
        if tracing {
            let backwards = self.follows_std(decoded.instruction.ip());
            self.emit_long_record(&decoded.instruction, Extent::Repeated, backwards);
        }
    }

    /// Compilers and libraries set the direction flag just before the instruction that needs it.
    fn follows_std(&self, address: u64) -> bool {
        let block = &self.blocks[self.state.block as usize];
        let before = &self.block_bytes(block)[..(address - block.address) as usize];
        let mut decoder = iced_x86::Decoder::new(64, before, 0);
        decoder
            .iter()
            .filter(|i| matches!(i.code(), Code::Std | Code::Cld))
            .last()
            .is_some_and(|i| i.code() == Code::Std)
    }

    fn emit_add_rcx(&mut self, counter: Counter) {
        let counter = self.add_counter(counter);
        self.asm.load(R11, counter);
        self.asm.lea(R11, at(R11, 0).plus(RCX, 1));
        self.asm.store(counter, R11);
        self.settle(owes::REPEATS | owes::ELEMENTS);
        self.charge(10.0);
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
