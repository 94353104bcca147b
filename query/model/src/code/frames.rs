//! Which instructions touch only frame slots and globals.

use super::blocks::Blocks;
use memlens_rows::{Input, Instruction, Register, Semantics};

/// By instruction: whether it has memory operands, and each is a frame slot or a global.
pub fn fixed_operands(instructions: &[Instruction], graph: &Blocks) -> Vec<bool> {
    let has_frame = frame_pointer_holds(instructions, graph);
    let is_fixed = |(instruction, has_frame): (&Instruction, bool)| {
        let mut operands = instruction.semantics.operands.iter().flatten().peekable();
        operands.peek().is_some()
            && operands.all(|operand| match (operand.base, operand.index) {
                (None | Some(Register::STACK), None) => true,
                (Some(Register::FRAME), None) => has_frame,
                _ => false,
            })
    };
    instructions.iter().zip(has_frame).map(is_fixed).collect()
}

fn sets_up_frame(semantics: &Semantics) -> bool {
    semantics.writes.contains(Register::FRAME)
        && semantics.linear.is_some_and(|linear| {
            linear.terms == [Some((Input::Register(Register::STACK), 1)), None]
        })
}

/// By instruction: whether the frame register has come from the stack pointer, unchanged, along
/// every path. Optimized code may point it at a local buffer first and then walk it.
fn frame_pointer_holds(instructions: &[Instruction], graph: &Blocks) -> Vec<bool> {
    let reached_from = |is_seed: &dyn Fn(&Semantics) -> bool| {
        let mut reached = vec![false; instructions.len()];
        let mut entered = vec![false; graph.blocks.len()];
        // Where to go on from: a block, and the first of its instructions still to be marked.
        let mut work: Vec<(u32, u32)> = (0u32..)
            .zip(instructions)
            .filter(|(_, instruction)| is_seed(&instruction.semantics))
            .map(|(at, _)| (graph.block_of[at as usize], at + 1))
            .collect();
        'work: while let Some((block, first)) = work.pop() {
            for at in first..graph.blocks[block as usize].instructions.end {
                reached[at as usize] = true;
                if instructions[at as usize].semantics.writes.contains(Register::FRAME) {
                    continue 'work;
                }
            }
            for &next in graph.successors.get(block as usize) {
                if !std::mem::replace(&mut entered[next as usize], true) {
                    work.push((next, graph.blocks[next as usize].instructions.start));
                }
            }
        }
        reached
    };
    let frame = reached_from(&sets_up_frame);
    // Restoring the caller's value ends the function, whatever a tail call makes of the graph.
    let restores = |semantics: &Semantics| semantics.linear.is_none() && semantics.latency == 0;
    let other = reached_from(&|semantics| {
        semantics.writes.contains(Register::FRAME)
            && !sets_up_frame(semantics)
            && !restores(semantics)
    });
    frame.into_iter().zip(other).map(|(frame, other)| frame && !other).collect()
}
