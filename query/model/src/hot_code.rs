//! Picks the machine code that a run keeps, so that it can be priced again for other caches.

use crate::evidence::Evidence;
use memlens_rows::Instruction;
use std::cmp::Reverse;

/// Sites outside the kept code are modelled from their addresses alone.
const MOST_INSTRUCTIONS: usize = 20_000;

/// The routines that make the most sampled accesses, apart from those to frame slots and globals.
pub fn hot_code(evidence: &Evidence) -> Vec<Instruction> {
    let (run, code) = (evidence.run, &evidence.run.code);
    let routine_at = |at: usize| code.routine_at(at as u32);
    let count = code.graph.blocks.iter().map(|block| block.routine as usize + 1).max().unwrap_or(0);
    let (mut lengths, mut accesses) = (vec![0; count], vec![0u64; count]);
    for block in &code.graph.blocks {
        lengths[block.routine as usize] += block.instructions.len();
    }
    for (site, at) in run.instruction_of.iter().enumerate() {
        if let Some(at) = at.filter(|_| evidence.addresses[site].events > 0 && !run.is_fixed(site))
        {
            let sum = &mut accesses[routine_at(at as usize) as usize];
            *sum = sum.saturating_add(run.accesses(site));
        }
    }
    let mut busy: Vec<usize> = (0..count).filter(|&routine| accesses[routine] > 0).collect();
    busy.sort_by_key(|&routine| Reverse(accesses[routine]));
    let (mut is_kept, mut room) = (vec![false; count], MOST_INSTRUCTIONS);
    for routine in busy {
        if let Some(rest) = room.checked_sub(lengths[routine]) {
            (is_kept[routine], room) = (true, rest);
        }
    }
    let kept = (0..code.instructions.len()).filter(|&at| is_kept[routine_at(at) as usize]);
    kept.map(|at| code.instructions[at].clone()).collect()
}
