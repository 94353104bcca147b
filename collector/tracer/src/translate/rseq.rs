//! Spots the critical sections of restartable sequences.
//!
//! The kernel restarts one only while the instruction pointer is inside it, which it never is in a
//! copy. A process that is about to enter one has to go on natively.

use super::discover::{Decoded, Discovery, Obstacle, Text};
use iced_x86::{Code, OpKind};

/// Leaves out the blocks that arm a critical section, so that reaching one is a request of its own.
pub fn stop_before_critical_sections(
    mut found: Discovery,
    root: u64,
    text: &mut dyn Text,
) -> Result<Discovery, Obstacle> {
    let instructions = &found.instructions;
    found.blocks.retain(|block| !arms_section(&instructions[block.clone()], text));
    match found.blocks.iter().any(|block| instructions[block.start].instruction.ip() == root) {
        true => Ok(found),
        false => Err(Obstacle::RestartableSequence),
    }
}

/// Looks for the store of a pointer to a `struct rseq_cs` whose section starts right after it.
fn arms_section(code: &[Decoded], text: &mut dyn Text) -> bool {
    code.iter().enumerate().any(|(index, decoded)| {
        let instruction = &decoded.instruction;
        let descriptor = match instruction.code() {
            Code::Lea_r64_m if instruction.is_ip_rel_memory_operand() => {
                instruction.ip_rel_memory_address()
            }
            Code::Mov_rm64_imm32 | Code::Mov_r32_imm32 | Code::Mov_r64_imm64 => {
                instruction.immediate(1)
            }
            _ => return false,
        };
        let is_stored = |decoded: &Decoded| {
            let store = &decoded.instruction;
            store.op0_kind() == OpKind::Memory
                && (store.ip() == instruction.ip()
                    || store.code() == Code::Mov_rm64_r64
                        && store.op1_register() == instruction.op0_register().full_register())
        };
        if descriptor % 32 != 0
            || descriptor < 1 << 16
            || !code[index..].iter().take(4).any(is_stored)
        {
            return false;
        }
        let Some(words) = text.bytes(descriptor).as_chunks::<8>().0.first_chunk::<4>() else {
            return false;
        };
        let [version_and_flags, start, length, abort] = words.map(u64::from_le_bytes);
        version_and_flags as u32 == 0
            && start.wrapping_sub(instruction.ip()) < 128
            && (1..4096).contains(&length)
            && text.span().contains(&abort)
    })
}
