//! What the machine code alone says: blocks, loops, and how addresses move in them.

mod blocks;
mod calls;
mod components;
mod evolution;
mod frames;
mod loops;
mod values;

pub use blocks::{Block, falls_through};
pub use evolution::{Evolution, Movement};
pub use loops::Loop;

use crate::parallel::join;
use crate::source::Source;
use blocks::Blocks;
use calls::Calls;
use loops::Loops;
use memlens_rows::{Instruction, ModuleAddress, ModuleId};

pub struct Code {
    pub instructions: Vec<Instruction>,
    pub graph: Blocks,
    pub loops: Loops,
    /// By instruction: whether it touches only frame slots and globals.
    pub is_fixed: Vec<bool>,
    /// By instruction.
    pub movements: Vec<Option<Movement>>,
    /// By loop: whether it or an inner loop touches memory.
    pub has_sites: Vec<bool>,
    pub calls: Calls,
}

impl Code {
    pub fn new(
        mut instructions: Vec<Instruction>,
        function_of: impl Fn(&Instruction) -> Option<u32>,
    ) -> Self {
        if !instructions.is_sorted_by_key(|instruction| (instruction.module, instruction.ip)) {
            instructions.sort_by_key(|instruction| (instruction.module, instruction.ip));
        }
        let graph = Blocks::new(&instructions, function_of);
        let loops = Loops::new(&graph);

        let mut code = Self {
            instructions,
            graph,
            loops,
            is_fixed: Vec::new(),
            movements: Vec::new(),
            has_sites: Vec::new(),
            calls: Calls::default(),
        };
        (code.is_fixed, code.movements) = join(
            || frames::fixed_operands(&code.instructions, &code.graph),
            || evolution::movements(&code),
        );
        let has_sites = |id| code.loop_body(id).any(|instruction| instruction.site.is_some());
        code.has_sites = (0..code.loops.loops.len() as u32).map(has_sites).collect();
        code.calls = Calls::new(&code);
        code
    }

    pub fn of_source(instructions: Vec<Instruction>, source: &Source) -> Self {
        Self::new(instructions, |instruction| source.function_at(instruction.location?))
    }

    pub fn find(&self, (module, ip): (ModuleId, ModuleAddress)) -> Option<u32> {
        let found = self.instructions.binary_search_by_key(&(module, ip), |at| (at.module, at.ip));
        found.ok().map(|at| at as u32)
    }

    pub fn body(&self, block: u32) -> &[Instruction] {
        let range = &self.graph.blocks[block as usize].instructions;
        &self.instructions[range.start as usize..range.end as usize]
    }

    /// With that of its inner loops.
    pub fn loop_body(&self, id: u32) -> impl Iterator<Item = &Instruction> {
        self.loops.blocks_of(id).iter().flat_map(|&block| self.body(block))
    }

    /// The innermost loop round an instruction.
    pub fn loop_at(&self, at: u32) -> Option<u32> {
        self.loops.loop_of[self.graph.block_of[at as usize] as usize]
    }

    pub fn routine_at(&self, at: u32) -> u32 {
        self.graph.blocks[self.graph.block_of[at as usize] as usize].routine
    }

    pub fn loop_by_id(&self, id: u32) -> &Loop {
        &self.loops.loops[id as usize]
    }
}
