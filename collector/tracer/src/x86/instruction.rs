//! What the rest of the tracer has to know about an instruction.

use super::operands::{Extent, extent, operands};
use iced_x86::{Decoder, FlowControl, InstructionInfoFactory};
use std::ops::Range;

/// What one execution, or one element if `by_element`, of an instruction accesses.
#[derive(Clone, Copy, Default)]
pub struct Shape {
    pub loads: u8,
    pub stores: u8,
    pub by_element: bool,
    /// It is a string instruction.
    pub repeats: bool,
}

/// Zero unless it is a call.
pub fn call_length(bytes: &[u8]) -> u8 {
    let decoded = Decoder::new(64, bytes, 0).decode();
    let is_call = matches!(decoded.flow_control(), FlowControl::Call | FlowControl::IndirectCall);
    if is_call { decoded.len() as u8 } else { 0 }
}

pub struct Instruction(iced_x86::Instruction);

impl Instruction {
    pub fn all_in(code: &[u8]) -> impl Iterator<Item = Self> {
        Decoder::new(64, code, 0).into_iter().map(Self)
    }

    /// In the code that it is from.
    pub fn range(&self) -> Range<usize> {
        self.0.ip() as usize..self.0.next_ip() as usize
    }
}

pub struct ShapeFinder(InstructionInfoFactory);

impl Default for ShapeFinder {
    fn default() -> Self {
        Self(InstructionInfoFactory::new())
    }
}

impl ShapeFinder {
    /// `None` if it has no memory operand.
    pub fn shape(&mut self, Instruction(decoded): &Instruction) -> Option<Shape> {
        let operands = operands(decoded, &mut self.0);
        (!operands.is_empty()).then(|| Shape {
            loads: operands.iter().filter(|operand| operand.loads).count() as u8,
            stores: operands.iter().filter(|operand| operand.stores).count() as u8,
            repeats: extent(decoded) == Extent::Repeated,
            by_element: extent(decoded) != Extent::Once,
        })
    }
}
