//! Emits the code that writes records to the log; see [`crate::x86::log`] for their format.
//!
//! For a run of ordinary instructions the cursor stays in a register that they do not use, so that
//! most accesses cost two stores.

use super::Emitter;
use crate::layout::{LOG_ROOM_BYTES, slot};
use crate::x86::assembler::{Condition, Gpr, Mem, R11, RAX, RCX, RSP, at, own};
use crate::x86::count_plan::flags_are_dead_at_start;
use crate::x86::discover::{Decoded, Flow};
use crate::x86::links::Purpose;
use crate::x86::log::{Form, INDEX_WORDS, LONG, Probe, Unusual};
use crate::x86::marks::State;
use crate::x86::operands::{Address, Extent, Lanes, Operand, Spread, extent, operands};
use crate::x86::pacing::Pacing;
use iced_x86::{Code, Instruction, MemoryOperand, Register};

/// The log is checked at least once in so many bytes of straight code, which cannot then write more
/// than the log's slack.
const CHECK_SHIFT: u32 = 9;
/// What the marks can hold.
const MAX_RUN_WORDS: i8 = 100;

/// Instructions whose records are written from one loading of the cursor.
#[derive(Clone, Copy)]
pub struct Run {
    /// The index in the block of the first instruction that needs the register back.
    until: usize,
    words: i8,
}

impl Emitter<'_> {
    /// Has the log emptied if it is full, in those blocks that every cycle and long path must pass.
    pub(super) fn emit_log_check(&mut self, code: &[Decoded]) {
        let (start, last) = (code[0].instruction.ip(), &code[code.len() - 1]);
        let is_close_ahead =
            |to: u64| to > last.instruction.ip() && to >> CHECK_SHIFT == start >> CHECK_SHIFT;
        let can_wait = match last.flow {
            Flow::Next | Flow::Trap => true,
            Flow::Jump(to) | Flow::Branch(_, to) | Flow::CountBranch(to) | Flow::Call(to) => {
                is_close_ahead(to)
            }
            _ => false,
        };
        if can_wait && is_close_ahead(last.instruction.next_ip()) {
            return;
        }
        let stub = self.cache.links.add_stub(start, Purpose::LogFull);
        if self.cache.settings.pacing == Pacing::InQuanta && flags_are_dead_at_start(code) {
            self.asm.op(false, &[0xf6], 0, own(slot::CURSOR + 2)); // test
            self.asm.raw(&[(LOG_ROOM_BYTES >> 16) as u8]);
            self.asm.jump(Some(Condition::NOT_EQUAL), stub);
            return self.charge(2.0);
        }
        self.borrow_rcx();
        self.asm.load_byte(RCX, own(slot::CURSOR + 2));
        self.asm.load_byte(RCX, own(slot::LOG_IS_FULL).plus(RCX, 1));
        self.branch_on_rcx(|this| this.asm.jump(None, stub));
        self.charge(5.0);
    }

    /// Logs the instruction at `index` of the block, unless it repeats or has lanes.
    pub(super) fn emit_records(&mut self, code: &[Decoded], index: usize) {
        let instruction = &code[index].instruction;
        let operands = operands(instruction, &mut self.cache.info);
        let is_short = |operand: &Operand| {
            (operand.loads || operand.stores)
                && operand.size <= 64
                && !matches!(operand.address, Address::ByteIndexed(_))
        };
        let is_ordinary = extent(instruction) == Extent::Once && operands.iter().all(is_short);
        if self
            .run
            .is_some_and(|run| !is_ordinary || run.until == index || run.words > MAX_RUN_WORDS)
        {
            self.close_run();
        }
        if !is_ordinary {
            if extent(instruction) == Extent::Once {
                self.emit_long_record(instruction, Extent::Once, false);
            }
            return;
        }
        if code[index].flow == Flow::Return {
            self.emit_short_record(code, index, Self::emit_return_address);
        }
        let is_fixed = operands.iter().all(|operand| operand.address.is_fixed());
        for (number, operand) in (0..).zip(operands) {
            self.emit_short_record(code, index, |this, value| {
                let addend = this.emit_operand(operand.address, value);
                Form::Short { operand, number, addend, is_fixed }
            });
        }
    }

    fn open_run(&mut self, code: &[Decoded], from: usize) -> Run {
        let mut free: u16 = !(1 << RSP.0);
        let mut until = from;
        for decoded in &code[from..] {
            let used = self.cache.info.info(&decoded.instruction).used_registers().iter();
            let left = used
                .filter_map(|used| Gpr::of(used.register()))
                .fold(free, |free, r| free & !(1 << r.0));
            if left == 0 {
                break;
            }
            (free, until) = (left, until + 1);
        }
        let register = Gpr(free.ilog2() as u8);
        self.asm.store(own(slot::CURSOR_REGISTER), register);
        self.enter(State { cursor: Some(register), ..self.state });
        self.asm.load(register, own(slot::CURSOR));
        if self.cache.settings.streams {
            // The reader's core holds these lines. Stores alone would fetch them one at a time.
            self.asm.op(false, &[0x0f, 0x0d], 1, at(register, 2048)); // prefetchw
        }
        self.cache.blocks[self.state.block as usize].logs = true;
        Run { until, words: 0 }
    }

    pub(super) fn close_run(&mut self) {
        let (Some(run), Some(register)) = (self.run.take(), self.state.cursor) else { return };
        self.asm.lea(register, at(register, i32::from(run.words) * 8));
        self.asm.store(own(slot::CURSOR), register);
        // What is left is the record of an instruction that has not run yet.
        self.enter(State { log_words: self.state.log_words - run.words, ..self.state });
        self.asm.load(register, own(slot::CURSOR_REGISTER));
        self.enter(State { cursor: None, ..self.state });
    }

    /// How far the cursor's slot is behind, once the instruction at hand has run.
    pub(super) fn words_in_run(&self) -> i8 {
        self.run.map_or(0, |run| run.words)
    }

    /// `emit_value` stores the record's value at the place that it is given.
    fn emit_short_record(
        &mut self,
        code: &[Decoded],
        index: usize,
        emit_value: impl FnOnce(&mut Self, Mem) -> Form,
    ) {
        let run = self.run.unwrap_or_else(|| self.open_run(code, index));
        let cursor = self.state.cursor.expect("a run is open");
        let probe = self.cache.probes.len() as u32;
        let is_near = probe < LONG;
        let record = i32::from(run.words) * 8;
        let form = emit_value(self, at(cursor, if is_near { record } else { record + 8 }));
        if is_near {
            self.asm.raw(&[0x66]);
            self.asm.op(false, &[0xc7], 0, at(cursor, record + 6)); // mov word
            self.asm.raw(&(probe as u16).to_le_bytes());
        } else {
            self.emit_long_header(at(cursor, record));
        }
        let (block, instruction) = (self.state.block, self.state.done);
        self.cache.probes.push(Probe { block, instruction, form });
        self.run = Some(Run { words: run.words + if is_near { 1 } else { 2 }, ..run });
    }

    /// Returns what has to be added to the value.
    fn emit_operand(&mut self, address: Address, value: Mem) -> u64 {
        match address {
            Address::Fixed(address) => {
                self.asm.store_constant(true, value, 0);
                address
            }
            Address::Computed(Mem {
                base: Some(base),
                index: None,
                narrow: false,
                displacement,
                ..
            }) => {
                self.asm.store(value, base);
                i64::from(displacement) as u64
            }
            Address::Computed(mem) | Address::ByteIndexed(mem) => {
                self.emit_through_scratch(value, |this, scratch| this.asm.lea(scratch, mem));
                0
            }
        }
    }

    fn emit_return_address(&mut self, value: Mem) -> Form {
        self.emit_through_scratch(value, |this, scratch| this.asm.load(scratch, at(RSP, 0)));
        Form::ReturnAddress
    }

    fn emit_through_scratch(&mut self, value: Mem, fill: impl FnOnce(&mut Self, Gpr)) {
        let scratch = if self.state.cursor == Some(R11) { RCX } else { R11 };
        self.borrow(scratch);
        fill(self, scratch);
        self.asm.store(value, scratch);
        self.return_scratch();
    }

    /// For the probe that is added next.
    fn emit_long_header(&mut self, record: Mem) {
        self.asm.store_constant(false, record, self.cache.probes.len() as u32);
        self.asm.store_constant(
            false,
            Mem { displacement: record.displacement + 4, ..record },
            LONG << 16,
        );
    }

    /// A repeated instruction is logged after it has run, any other before.
    pub(super) fn emit_long_record(
        &mut self,
        instruction: &Instruction,
        extent: Extent,
        backwards: bool,
    ) {
        let operands = operands(instruction, &mut self.cache.info);
        if operands.is_empty() {
            return;
        }
        self.borrow_both();
        let mut word = 0;
        let mut append = |emitter: &mut Self| {
            word += 1;
            emitter.asm.load(RCX, own(slot::CURSOR));
            emitter.asm.store(at(RCX, word * 8), R11);
        };
        for (index, operand) in operands.iter().enumerate() {
            self.emit_address(operand.address, index > 0);
            append(self);
        }
        if extent != Extent::Once {
            let from = if extent == Extent::Repeated { slot::AMOUNT } else { slot::MASK };
            self.asm.load(R11, own(from));
            append(self);
        }
        let words = Probe::words_for(operands.len(), extent) as i32;
        if let Extent::Lanes(Lanes { spread: Spread::Indexed { indices, .. }, .. }) = extent {
            self.emit_store_vector(indices, (words - INDEX_WORDS as i32) * 8);
        }
        self.emit_long_header(at(RCX, 0));
        self.cache.blocks[self.state.block as usize].logs = true;
        self.asm.lea(RCX, at(RCX, words * 8));
        self.asm.store(own(slot::CURSOR), RCX);
        if extent != Extent::Repeated {
            self.enter(State { log_words: -words as i8, ..self.state });
        }
        self.return_both();
        let index = self.state.done - u8::from(extent == Extent::Repeated);
        let form = Form::Long(Unusual { operands, extent, backwards });
        self.cache.probes.push(Probe { block: self.state.block, instruction: index, form });
    }

    /// Leaves the address in r11. `dirty` says that rcx and r11 no longer hold the program's values.
    fn emit_address(&mut self, address: Address, dirty: bool) {
        match address {
            Address::Fixed(address) => self.asm.constant(R11, address),
            Address::Computed(mem) => {
                for (register, home) in [(RCX, slot::RCX), (R11, slot::SCRATCH)] {
                    if dirty && mem.uses(register) {
                        self.asm.load(register, own(home));
                    }
                }
                self.asm.lea(R11, mem);
            }
            Address::ByteIndexed(mem) => {
                self.asm.raw(&[0x44, 0x0f, 0xb6, 0xd8 | RAX.0]); // movzx r11d, al
                self.asm.lea(R11, mem.plus(R11, 1));
            }
        }
    }

    fn emit_store_vector(&mut self, vector: Register, offset: i32) {
        let code = match (vector.size(), vector.number() < 16) {
            (16, true) => Code::VEX_Vmovdqu_xmmm128_xmm,
            (32, true) => Code::VEX_Vmovdqu_ymmm256_ymm,
            (16, false) => Code::EVEX_Vmovdqu32_xmmm128_k1z_xmm,
            (32, false) => Code::EVEX_Vmovdqu32_ymmm256_k1z_ymm,
            _ => Code::EVEX_Vmovdqu32_zmmm512_k1z_zmm,
        };
        let to = MemoryOperand::with_base_displ(Register::RCX, offset.into());
        let encoded =
            Instruction::with2(code, to, vector).ok().and_then(|store| self.encode(&store));
        self.asm.raw(&encoded.expect("a vector store has no unusual operand"));
    }
}
