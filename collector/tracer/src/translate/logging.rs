//! Emits the code that writes an instruction's record to the log; see [`super::log`] for the format.

use super::Translator;
use super::assembler::{R11, RAX, RCX, at, own};
use super::discover::Decoded;
use super::links::Purpose;
use super::log::{INDEX_WORDS, Probe};
use super::marks::owes;
use super::operands::{Address, Extent, Lanes, Spread, extent, operands};
use crate::layout::slot;
use iced_x86::{Code, Instruction, MemoryOperand, Register};

impl Translator {
    /// Takes the block's words off the log's room, and has the log emptied if they do not fit.
    pub(super) fn emit_log_check(&mut self, code: &[Decoded]) {
        let mut words = |decoded: &Decoded| {
            let instruction = &decoded.instruction;
            Probe::words_for(operands(instruction, &mut self.info).len(), extent(instruction))
        };
        let words: usize = code.iter().map(&mut words).sum();
        // A loop without accesses spends a little too, or a burst could stay in it for ever.
        let field = self.emit_spend_keeping_flags(slot::LOG_ROOM, words.max(1) as u32);
        let stub = self.links.add_stub(code[0].instruction.ip(), Purpose::LogFull);
        self.asm.close(field, stub);
    }

    /// A repeated instruction is logged after it has run, any other before.
    pub(super) fn emit_record(
        &mut self,
        instruction: &Instruction,
        extent: Extent,
        backwards: bool,
    ) {
        let operands = operands(instruction, &mut self.info);
        if operands.is_empty() {
            return;
        }
        self.borrow_both();
        let mut word = 0;
        let mut append = |translator: &mut Self| {
            word += 1;
            translator.asm.load(RCX, own(slot::CURSOR));
            translator.asm.store(at(RCX, word * 8), R11);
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
        self.asm.store_constant(true, at(RCX, 0), self.probes.len() as u32);
        self.asm.lea(RCX, at(RCX, words * 8));
        self.asm.store(own(slot::CURSOR), RCX);
        if extent != Extent::Repeated {
            self.owe(owes::UNLOG);
        }
        self.return_both();
        let index = self.state.done - u8::from(extent == Extent::Repeated);
        self.probes.push(Probe::new(self.state.block, index, operands, extent, backwards));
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
