//! Chooses where in a block its counter costs least, without the program's seeing it.

use super::assembler::{Gpr, RSP};
use super::discover::Decoded;
use super::operands::probably_accesses_memory;
use iced_x86::{Instruction, Mnemonic, OpKind, RflagsBits};

/// What the next instruction overwrites anyway.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Free {
    Flags,
    /// It is saved for signal handlers but not reloaded. A reload would chain all counters through
    /// that register, at nine cycles a link.
    Register(Gpr),
    Nothing,
}

#[derive(Clone, Copy)]
pub struct Plan {
    /// The index of the instruction before which the block counts.
    pub before: usize,
    pub free: Free,
    pub laps: i8,
    /// What a pass takes off the budget.
    pub pace: Option<u32>,
}

impl Plan {
    pub fn new(code: &[Decoded], laps: i8, pace: Option<u32>) -> Self {
        let instructions = || code.iter().map(|decoded| &decoded.instruction).enumerate();
        let flags = |may_fault: bool| {
            let found = instructions().find(|(_, each)| {
                overwrites_flags(each) && (may_fault || !probably_accesses_memory(each))
            });
            found.map(|(index, _)| (index, Free::Flags))
        };
        let register = || {
            let mut found = instructions().filter_map(|(index, each)| {
                Some((index, Free::Register(overwritten_register(each)?)))
            });
            found.next().filter(|_| pace.is_none())
        };
        // An instruction that cannot fault is best: no fault handler then sees the changed flags.
        let (before, free) =
            flags(false).or_else(|| flags(true)).or_else(register).unwrap_or((0, Free::Nothing));
        Self { before, free, laps, pace }
    }
}

pub fn overwrites_flags(instruction: &Instruction) -> bool {
    use Mnemonic::*;
    const ARITHMETIC: u32 =
        RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::CF | RflagsBits::PF;
    // An undefined flag may be left as it was, so only AF of the logical operations is let pass.
    let defined = instruction.rflags_modified() & !instruction.rflags_undefined();
    defined & ARITHMETIC == ARITHMETIC
        && instruction.rflags_read() == 0
        && instruction.rflags_modified() & RflagsBits::AF != 0
        && !instruction.is_string_instruction()
        && !matches!(
            instruction.mnemonic(),
            Shl | Sal | Shr | Sar | Shld | Shrd | Syscall | Popfq | Popf
        )
}

fn overwritten_register(instruction: &Instruction) -> Option<Gpr> {
    use Mnemonic::*;
    let written = instruction.op0_register();
    let is_move = matches!(instruction.mnemonic(), Mov | Movzx | Movsx | Movsxd | Lea | Pop);
    // Relocating a RIP-relative operand may need the scratch slot.
    if !is_move
        || instruction.op0_kind() != OpKind::Register
        || written.size() < 4
        || instruction.is_ip_rel_memory_operand()
    {
        return None;
    }
    let read = [instruction.op1_register(), instruction.memory_base(), instruction.memory_index()];
    Gpr::of(written)
        .filter(|&written| written != RSP && !read.map(Gpr::of).contains(&Some(written)))
}
