//! Emits the copy of a restartable sequence's critical section.

use super::Emitter;
use crate::layout::CodeOffset;
use crate::x86::assembler::Gpr;
use crate::x86::cache::Block;
use crate::x86::discover::Decoded;
use crate::x86::marks::{Resume, State};
use crate::x86::rseq::Section;

/// A section whose copy is being emitted.
pub struct Copying {
    section: Section,
    descriptor: CodeOffset,
    start: CodeOffset,
    end: Option<CodeOffset>,
}

impl Emitter<'_> {
    /// Leaves room for the copy's descriptor.
    pub(super) fn begin_section(&mut self, section: Section) {
        self.asm.align(32);
        let descriptor = self.asm.here();
        self.asm.raw(&[0; 32]);
        self.copying = Some(Copying { section, descriptor, start: descriptor, end: None });
    }

    pub(super) fn emit_in_section(&mut self, decoded: &Decoded) {
        let Some(mut copying) = self.copying.take() else { return };
        let instruction = &decoded.instruction;
        match Gpr::of(instruction.op0_register())
            .filter(|_| instruction.ip() == copying.section.armed_at)
        {
            Some(register) => {
                self.asm.constant(register, self.placement.address(copying.descriptor));
                self.enter(State { done: self.state.done + 1, ..self.state });
            }
            None => self.emit_copy(decoded, 0),
        }
        if instruction.next_ip() == copying.section.critical.start {
            copying.start = self.asm.here();
        } else if instruction.next_ip() == copying.section.critical.end {
            copying.end = Some(self.asm.here());
        }
        self.copying = Some(copying);
    }

    /// Emits the abort handler and fills in the descriptor.
    pub(super) fn end_section(&mut self, origin: u32) {
        let Some(Copying { section, descriptor, start, end }) = self.copying.take() else { return };
        let length = end.unwrap_or(self.asm.here()).0 - start.0;
        self.asm.raw(&section.signature);
        let abort = self.placement.address(self.asm.here());
        self.cache.blocks.push(Block { address: section.abort, origin, ..Block::default() });
        self.enter(State {
            block: self.cache.blocks.len() as u32 - 1,
            ..State::outside(Resume::InBlock, 0)
        });
        self.emit_linked_jump(None, self.flavor, section.abort);
        let words =
            [u64::from(section.flags) << 32, self.placement.address(start), length.into(), abort];
        let at = (descriptor.0 - self.asm.origin) as usize;
        self.asm.bytes[at..at + 32].copy_from_slice(words.map(u64::to_le_bytes).as_flattened());
        self.cache.sections.push(section);
    }
}
