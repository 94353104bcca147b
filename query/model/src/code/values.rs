//! The data flow of one loop nest, in static single assignment form. Memory cells with a fixed
//! address count as variables, so that a counter spilled to the frame is still a counter.

use super::Code;
use crate::lists::Lists;
use itertools::Itertools;
use memlens_rows::{Flow, Input, MemoryOperand, Register, Registers, Semantics};
use rustc_hash::FxHashMap;

/// The registers, then the nest's most used cells.
const VARIABLES: usize = 128;
type State = [u32; VARIABLES];
type MemoryCell = (Option<Register>, i64);

/// The value of every variable on entry to the nest.
const OUTSIDE: u32 = 0;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    /// One of its inputs, by the way that control came.
    Merge,
    /// A merge at the header of this loop.
    Header(u32),
    /// This constant plus the inputs times their factors.
    Linear(i64),
    /// The linear address of an operand of this instruction.
    Address(u32),
    /// Loaded from the address that is its input.
    Load,
    Computed,
    /// Comes from a call, or from a cell that is not tracked.
    Unknown,
}

pub struct Values {
    pub kinds: Vec<Kind>,
    /// By value: its inputs and their factors.
    pub inputs: Lists<(u32, i32)>,
    /// By block of the nest, in order, and one beyond: the first value that it defines.
    pub first_of_block: Vec<u32>,
}

struct Builder {
    kinds: Vec<Kind>,
    inputs: Vec<(u32, (u32, i32))>,
    /// The cells that the nest writes, and the variable for each one that is tracked.
    cells: FxHashMap<MemoryCell, Option<usize>>,
}

impl Values {
    pub fn new(code: &Code, nest: u32) -> Self {
        let order = code.loops.blocks_of(nest);
        let start = code.loops.loops[nest as usize].blocks.start;
        let local = |block: u32| code.loops.position[block as usize].wrapping_sub(start) as usize;
        let mut builder =
            Builder { kinds: vec![Kind::Unknown], inputs: Vec::new(), cells: cells(code, nest) };
        let written: Vec<u128> = order
            .iter()
            .map(|&block| {
                code.body(block).iter().fold(0, |set, i| set | builder.written(&i.semantics))
            })
            .collect();

        let mut exits: Vec<State> = Vec::with_capacity(order.len());
        let mut first_of_block = Vec::with_capacity(order.len() + 1);
        let mut header_merges = Vec::new();
        for (index, &block) in order.iter().enumerate() {
            first_of_block.push(builder.kinds.len() as u32);
            let ways_in = code.graph.predecessors.get(block as usize).iter();
            let mut state = builder.merge(ways_in.filter_map(|&from| exits.get(local(from))));
            if let Some(id) = code.loops.loop_of[block as usize]
                && let blocks = code.loops.blocks_of(id)
                && blocks[0] == block
            {
                let changed = written[index..index + blocks.len()].iter().fold(0, |a, b| a | b);
                for variable in (0..VARIABLES).filter(|variable| changed >> variable & 1 != 0) {
                    state[variable] = builder.add(Kind::Header(id), [(state[variable], 1)]);
                    header_merges.push((index, variable, state[variable]));
                }
            }
            for at in code.graph.blocks[block as usize].instructions.clone() {
                builder.execute(at, &code.instructions[at as usize].semantics, &mut state);
            }
            exits.push(state);
        }
        first_of_block.push(builder.kinds.len() as u32);

        for (index, variable, merge) in header_merges {
            let ways_in = code.graph.predecessors.get(order[index] as usize).iter();
            for from in ways_in.map(|&from| local(from)).filter(|&from| from >= index) {
                builder.inputs.extend(exits.get(from).map(|exit| (merge, (exit[variable], 1))));
            }
        }
        let inputs = Lists::group(builder.kinds.len(), builder.inputs.iter().copied());
        Self { kinds: builder.kinds, inputs, first_of_block }
    }
}

fn cell(operand: &MemoryOperand) -> Option<MemoryCell> {
    operand.index.is_none().then_some((operand.base, operand.displacement))
}

fn cells(code: &Code, nest: u32) -> FxHashMap<MemoryCell, Option<usize>> {
    let mut changing = Registers(code.loop_body(nest).fold(0, |set, i| set | i.semantics.writes.0));
    changing.remove(Register::STACK);
    let mut stores: FxHashMap<MemoryCell, u64> = FxHashMap::default();
    for instruction in code.loop_body(nest) {
        let operands = instruction.semantics.operands.iter().flatten();
        for cell in operands.filter(|operand| operand.stores).filter_map(cell) {
            if !cell.0.is_some_and(|base| changing.contains(base)) {
                let count = stores.entry(cell).or_default();
                *count = count.saturating_add(instruction.executions);
            }
        }
    }
    let ranked =
        stores.into_iter().sorted_by_key(|&(cell, count)| (std::cmp::Reverse(count), cell));
    let variables = (Register::COUNT..).map(|variable| (variable < VARIABLES).then_some(variable));
    ranked.map(|(cell, _)| cell).zip(variables).collect()
}

impl Builder {
    fn add(&mut self, kind: Kind, inputs: impl IntoIterator<Item = (u32, i32)>) -> u32 {
        let value = self.kinds.len() as u32;
        self.kinds.push(kind);
        self.inputs.extend(inputs.into_iter().map(|input| (value, input)));
        value
    }

    fn variable(&self, operand: &MemoryOperand) -> Option<Option<usize>> {
        self.cells.get(&cell(operand)?).copied()
    }

    fn written(&self, semantics: &Semantics) -> u128 {
        let stores = semantics.operands.iter().flatten().filter(|operand| operand.stores);
        stores
            .filter_map(|operand| self.variable(operand).flatten())
            .fold(u128::from(semantics.writes.0), |set, variable| set | 1 << variable)
    }

    fn merge<'a>(&mut self, mut ways_in: impl Iterator<Item = &'a State>) -> State {
        let mut state = ways_in.next().copied().unwrap_or([OUTSIDE; VARIABLES]);
        let first_merge = self.kinds.len() as u32;
        for other in ways_in {
            for (value, &other) in
                state.iter_mut().zip(other).filter(|(value, other)| value != other)
            {
                if *value < first_merge {
                    *value = self.add(Kind::Merge, [(*value, 1)]);
                }
                self.inputs.push((*value, (other, 1)));
            }
        }
        state
    }

    fn execute(&mut self, at: u32, semantics: &Semantics, state: &mut State) {
        let (mut loaded, mut stored_cell) = (None, None);
        for operand in semantics.operands.iter().flatten() {
            let base = operand.base.map(|base| (state[base.index()], 1));
            let index = operand.index.map(|index| (state[index.index()], i32::from(operand.scale)));
            let address = self.add(Kind::Address(at), base.into_iter().chain(index));
            let variable = self.variable(operand);
            if operand.loads {
                loaded = Some(match variable {
                    Some(Some(variable)) => state[variable],
                    Some(None) => self.add(Kind::Unknown, []),
                    None => self.add(Kind::Load, [(address, 1)]),
                });
            }
            if operand.stores {
                stored_cell = variable.flatten();
            }
        }
        if semantics.writes.0 == 0 && stored_cell.is_none() {
            return;
        }
        let registers = semantics.reads.iter().map(|register| (state[register.index()], 1));
        let result = match (semantics.flow, semantics.linear) {
            (Flow::Call(_) | Flow::IndirectCall, _) => self.add(Kind::Unknown, []),
            (_, Some(linear)) => {
                let terms = linear.terms.into_iter().flatten().map(|(input, factor)| match input {
                    Input::Register(register) => (state[register.index()], factor),
                    Input::Memory => (loaded.unwrap_or(OUTSIDE), factor),
                });
                self.add(Kind::Linear(linear.constant), terms)
            }
            (_, None) => self.add(Kind::Computed, registers.chain(loaded.map(|value| (value, 1)))),
        };
        for variable in semantics.writes.iter().map(Register::index).chain(stored_cell) {
            state[variable] = result;
        }
    }
}
