//! Fills in the instructions between two consecutive accesses of a burst.
//!
//! Only code that touches no memory can lie between them, which seldom leaves more than one way.

use crate::code::{Code, falls_through};
use memlens_rows::Flow;
use rustc_hash::FxHashMap;
use std::ops::Range;

/// How many instructions a search may look at, and a path may hold.
const MAX_SEARCH: usize = 512;
const MAX_PATH: usize = 1024;

pub struct Paths<'a> {
    code: &'a Code,
    known: FxHashMap<(u32, u32), Range<u32>>,
    instructions: Vec<u32>,
    /// By instruction: the search that reached it last, and from where.
    reached: Vec<(u32, u32)>,
    search: u32,
}

impl<'a> Paths<'a> {
    pub fn new(code: &'a Code) -> Self {
        let reached = vec![(0, 0); code.instructions.len()];
        Self { code, known: FxHashMap::default(), instructions: Vec::new(), reached, search: 0 }
    }

    /// The instructions after `from` and before `to`.
    pub fn between(&mut self, from: u32, to: u32) -> &[u32] {
        if to == from + 1 && falls_through(&self.code.instructions, from as usize) {
            return &[];
        }
        let range = match self.known.get(&(from, to)) {
            Some(range) => range.clone(),
            None => {
                let start = self.instructions.len() as u32;
                let path = self.find(from, to);
                self.append_with_loops(&path);
                self.known.insert((from, to), start..self.instructions.len() as u32);
                start..self.instructions.len() as u32
            }
        };
        &self.instructions[range.start as usize..range.end as usize]
    }

    /// The more frequent way comes last.
    fn successors(&self, at: u32) -> [Option<u32>; 2] {
        let instructions = &self.code.instructions;
        let target = self.code.graph.target_of[at as usize];
        let next = falls_through(instructions, at as usize).then_some(at + 1);
        let executions = |at: Option<u32>| at.map(|at| instructions[at as usize].executions);
        match instructions[at as usize].semantics.flow {
            Flow::Call(_) => [None, target],
            Flow::IndirectCall => [None, None],
            _ if executions(target) > executions(next) => [next, target],
            _ => [target, next],
        }
    }

    fn find(&mut self, from: u32, to: u32) -> Vec<u32> {
        let instructions = &self.code.instructions;
        let is_indirect = |at: u32| {
            let flow = instructions[at as usize].semantics.flow;
            matches!(flow, Flow::IndirectJump | Flow::IndirectCall | Flow::Return)
        };
        self.search += 1;
        let (mut pending, mut open_end) = (vec![from], None);
        for _ in 0..MAX_SEARCH {
            let Some(at) = pending.pop() else { break };
            if is_indirect(at) {
                open_end.get_or_insert(at);
            }
            for next in self.successors(at).into_iter().flatten() {
                if next == to {
                    return self.trail(from, at);
                }
                let is_new = self.reached[next as usize].0 != self.search;
                if is_new && instructions[next as usize].site.is_none() {
                    self.reached[next as usize] = (self.search, at);
                    pending.push(next);
                }
            }
        }
        let mut path = open_end.map_or(Vec::new(), |end| self.trail(from, end));
        path.extend(self.approach(to).iter().rev());
        path
    }

    fn trail(&self, from: u32, mut last: u32) -> Vec<u32> {
        let mut path = Vec::new();
        while last != from {
            path.push(last);
            last = self.reached[last as usize].1;
        }
        path.reverse();
        path
    }

    /// Walks back from `to` to where a return or an indirect jump must have landed.
    fn approach(&self, to: u32) -> Vec<u32> {
        let (graph, instructions) = (&self.code.graph, &self.code.instructions);
        let is_free = |at: &u32| {
            let instruction = &instructions[*at as usize];
            instruction.site.is_none() && !instruction.semantics.flow.is_call()
        };
        let before = |&at: &u32| {
            let block = graph.block_of[at as usize] as usize;
            if at > graph.blocks[block].instructions.start {
                return Some(at - 1).filter(is_free);
            }
            // A way in that holds the return of a call is the likely one after an indirect transfer.
            let ways_in = graph.predecessors.get(block).iter().map(|&b| &graph.blocks[b as usize]);
            let lands = |range: &Range<u32>| {
                let held = range.clone().rev().find(|at| !is_free(at));
                held.is_none_or(|at| instructions[at as usize].semantics.flow.is_call())
            };
            let way =
                ways_in.take(16).filter(|b| lands(&b.instructions)).max_by_key(|b| b.executions);
            way?.instructions.clone().next_back().filter(is_free)
        };
        std::iter::successors(Some(to), before).skip(1).take(48).collect()
    }

    /// A loop without accesses leaves no trace in a burst, so it gets its mean number of trips.
    fn append_with_loops(&mut self, path: &[u32]) {
        let code = self.code;
        let silent_loop = |at: &u32| code.loop_at(*at).filter(|&id| !code.has_sites[id as usize]);
        let limit = self.instructions.len() + MAX_PATH;
        for stretch in path.chunk_by(|a, b| silent_loop(a) == silent_loop(b)) {
            let Some(id) = silent_loop(&stretch[0]) else {
                self.instructions.extend(stretch);
                continue;
            };
            let its_loop = code.loop_by_id(id);
            let blocks = code.loops.blocks_of(id).iter().map(|&b| &code.graph.blocks[b as usize]);
            let usual = blocks.filter(|block| block.executions >= its_loop.iterations / 2);
            let body = usual.flat_map(|block| block.instructions.clone());
            let trips =
                its_loop.trips().unwrap_or(1.0).clamp(1.0, MAX_PATH as f64).round() as usize;
            let room = limit.saturating_sub(self.instructions.len());
            self.instructions.extend(std::iter::repeat_n(body, trips).flatten().take(room));
        }
    }
}
