//! The control-flow graph of the code that ran. A call is an ordinary instruction here, so the
//! graph falls apart into functions by itself.

use crate::lists::Lists;
use memlens_rows::{Flow, Instruction};
use std::ops::Range;

#[derive(Debug, Clone)]
pub struct Block {
    /// Empty for a hub, which stands between a routine's indirect jumps and their likely targets.
    pub instructions: Range<u32>,
    pub executions: u64,
    /// Numbers the stretches of code between function entries.
    pub routine: u32,
}

pub struct Blocks {
    pub blocks: Vec<Block>,
    pub successors: Lists<u32>,
    pub predecessors: Lists<u32>,
    /// By instruction.
    pub block_of: Vec<u32>,
    /// By instruction: where a direct jump, branch or call leads, if that ever ran.
    pub target_of: Vec<Option<u32>>,
}

/// Whether the instruction after this one in the list can run next.
pub fn falls_through(instructions: &[Instruction], at: usize) -> bool {
    let this = &instructions[at];
    let goes_on = !matches!(
        this.semantics.flow,
        Flow::Jump(_) | Flow::IndirectJump | Flow::Return | Flow::Trap
    );
    goes_on
        && instructions.get(at + 1).is_some_and(|next| {
            next.module == this.module && next.ip == this.ip.plus(u64::from(this.length))
        })
}

impl Blocks {
    /// `function_of` tells functions apart where an instruction has a location.
    pub fn new(
        instructions: &[Instruction],
        function_of: impl Fn(&Instruction) -> Option<u32>,
    ) -> Self {
        let target_of = targets(instructions);
        let mut is_called = vec![false; instructions.len()];
        let mut is_leader = vec![false; instructions.len()];
        for (at, instruction) in instructions.iter().enumerate() {
            if let Some(target) = target_of[at] {
                is_leader[target as usize] = true;
                is_called[target as usize] |= matches!(instruction.semantics.flow, Flow::Call(_));
            }
            // A count that rises shows an entry which no direct branch explains.
            is_leader[at] |= at == 0
                || !falls_through(instructions, at - 1)
                || matches!(instructions[at - 1].semantics.flow, Flow::Branch(_))
                || instruction.executions > instructions[at - 1].executions;
        }

        let mut blocks: Vec<Block> = Vec::new();
        let mut block_of = Vec::with_capacity(instructions.len());
        for (at, instruction) in (0u32..).zip(instructions) {
            match blocks.last_mut() {
                Some(block) if !is_leader[at as usize] => block.instructions.end += 1,
                _ => blocks.push(Block {
                    instructions: at..at + 1,
                    executions: instruction.executions,
                    routine: 0,
                }),
            }
            block_of.push(blocks.len() as u32 - 1);
        }

        let mut edges = Vec::with_capacity(blocks.len() * 2);
        let (mut routine, mut function) = (0, None);
        for (id, block) in (0u32..).zip(&mut blocks) {
            let (first, last) =
                (block.instructions.start as usize, block.instructions.end as usize - 1);
            let named = instructions[first..=last].iter().find_map(&function_of);
            let new_module =
                first > 0 && instructions[first - 1].module != instructions[first].module;
            if is_called[first] || new_module {
                (routine, function) = (routine + 1, None);
            }
            if named.is_some() && function.is_some() && named != function {
                routine += 1;
            }
            (block.routine, function) = (routine, named.or(function));

            // What follows a call that never returns may be another function.
            if falls_through(instructions, last) && !is_called[last + 1] {
                edges.push((id, id + 1));
            }
            if let (Flow::Jump(_) | Flow::Branch(_), Some(target)) =
                (instructions[last].semantics.flow, target_of[last])
            {
                edges.push((id, block_of[target as usize]));
            }
        }
        add_hubs(instructions, &mut blocks, &mut edges);
        Self {
            successors: Lists::group(blocks.len(), edges.iter().copied()),
            predecessors: Lists::group(blocks.len(), edges.iter().map(|&(from, to)| (to, from))),
            blocks,
            block_of,
            target_of,
        }
    }

    /// How often an edge was taken, as far as the counts of the blocks tell.
    pub fn edge_count(&self, from: u32, to: u32) -> u64 {
        let executions = |block: u32| self.blocks[block as usize].executions;
        let has_one_way_in = |block: u32| self.predecessors.get(block as usize).len() == 1;
        match *self.successors.get(from as usize) {
            _ if has_one_way_in(to) => executions(to),
            [a, b] if has_one_way_in(if a == to { b } else { a }) => {
                executions(from).saturating_sub(executions(if a == to { b } else { a }))
            }
            _ => executions(from).min(executions(to)),
        }
    }
}

fn targets(instructions: &[Instruction]) -> Vec<Option<u32>> {
    let mut found = Vec::with_capacity(instructions.len());
    for module in instructions.chunk_by(|a, b| a.module == b.module) {
        let first = found.len();
        // Searching the addresses alone keeps the search within the caches.
        let ips: Vec<_> = module.iter().map(|instruction| instruction.ip).collect();
        found.extend(module.iter().map(|instruction| match instruction.semantics.flow {
            Flow::Jump(ip) | Flow::Branch(ip) | Flow::Call(ip) => {
                ips.binary_search(&ip).ok().map(|at| (first + at) as u32)
            }
            _ => None,
        }));
    }
    found
}

/// Takes the blocks of a routine that ran more often than their predecessors as the targets of its
/// indirect jumps. Going through a hub keeps the edges of a threaded interpreter linear in number.
fn add_hubs(instructions: &[Instruction], blocks: &mut Vec<Block>, edges: &mut Vec<(u32, u32)>) {
    let mut inflow = vec![0u64; blocks.len()];
    for &(from, to) in edges.iter() {
        inflow[to as usize] = inflow[to as usize].saturating_add(blocks[from as usize].executions);
    }
    let mut hubs = Vec::new();
    let mut first = 0;
    for routine in blocks.chunk_by(|a, b| a.routine == b.routine) {
        let members = (first..).zip(routine);
        first += routine.len() as u32;
        let jumps = members.clone().filter(|(_, block)| {
            instructions[block.instructions.end as usize - 1].semantics.flow == Flow::IndirectJump
        });
        let targets = members.skip(1).filter(|&(id, block)| inflow[id as usize] < block.executions);
        if jumps.clone().next().is_none() || targets.clone().next().is_none() {
            continue;
        }
        let hub = (blocks.len() + hubs.len()) as u32;
        edges.extend(jumps.clone().map(|(id, _)| (id, hub)));
        edges.extend(targets.map(|(id, _)| (hub, id)));
        let executions = jumps.fold(0u64, |sum, (_, block)| sum.saturating_add(block.executions));
        hubs.push(Block { instructions: 0..0, executions, routine: routine[0].routine });
    }
    blocks.extend(hubs);
}
