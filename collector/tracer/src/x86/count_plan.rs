//! Chooses where in a block its counter costs least, without the program's seeing it.

use super::assembler::{Gpr, RSP};
use super::discover::{Decoded, Discovery, Flow, Text};
use super::operands::probably_accesses_memory;
use iced_x86::{Decoder, FlowControl, Instruction, Mnemonic, OpKind, RflagsBits};

/// What the next instruction overwrites anyway.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Free {
    Flags,
    /// It is saved for signal handlers but not reloaded. A reload would chain all counters through
    /// that register, at nine cycles a link.
    Register(Gpr),
    /// It ends the block, and is indirect or paced, so that it borrows rcx anyway.
    Transfer,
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
    pub fn new(code: &[Decoded], laps: i8, pace: Option<u32>, in_quanta: bool) -> Self {
        let last = &code[code.len() - 1];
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
        let end = || {
            let can_count_in_rcx = match pace {
                None => last.flow.is_indirect(),
                Some(_) => in_quanta && matches!(last.flow, Flow::IndirectJump | Flow::Jump(_)),
            };
            let before = code.len() - usize::from(last.flow != Flow::Next);
            (last.flags_die_after.then_some((before, Free::Flags)))
                .or(can_count_in_rcx.then_some((before, Free::Transfer)))
        };
        // An instruction that cannot fault is best: no fault handler then sees the changed flags.
        let (before, free) = (flags(false).or_else(|| flags(true)).or_else(end))
            .or_else(register)
            .unwrap_or((0, Free::Nothing));
        Self { before, free, laps, pace }
    }
}

/// Looks past the end of each block that does not overwrite the flags itself. Most of those only
/// set up a call, and nearly every function begins by overwriting them.
pub fn look_ahead(found: &mut Discovery, text: &mut dyn Text) {
    const FURTHEST: usize = 16;
    let span = text.span();
    for block in &found.blocks {
        let code = &mut found.instructions[block.clone()];
        let last = code.len() - 1;
        let next = match code[last].flow {
            Flow::Next => code[last].instruction.next_ip(),
            Flow::Jump(to) | Flow::Call(to) => to,
            _ => continue,
        };
        if !span.contains(&next) || code.iter().any(|each| overwrites_flags(&each.instruction)) {
            continue;
        }
        let ahead = Decoder::with_ip(64, text.bytes(next), next, 0).into_iter().take(FURTHEST);
        let overwriter = ahead
            .take_while(|each| each.flow_control() == FlowControl::Next && each.rflags_read() == 0)
            .find(overwrites_flags)
            .filter(|each| each.next_ip() <= span.end);
        if let Some(overwriter) = overwriter {
            code[last].flags_die_after = true;
            found.constants.extend([next, overwriter.next_ip() - 1]);
        }
    }
}

pub fn flags_are_dead_at_start(code: &[Decoded]) -> bool {
    let unread =
        || code.iter().map(|each| &each.instruction).take_while(|each| each.rflags_read() == 0);
    unread().any(overwrites_flags)
        || unread().count() == code.len() && code[code.len() - 1].flags_die_after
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
