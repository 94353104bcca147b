//! Who calls a function most, and how long each takes.

use super::Code;
use memlens_rows::{Flow, ModuleAddress, ModuleId};
use rustc_hash::FxHashMap;

#[derive(Default)]
pub struct Calls {
    /// By the callee's module and address: the direct call of it that ran most often.
    pub busiest: FxHashMap<(ModuleId, ModuleAddress), u32>,
    /// By routine, without its callees.
    pub time_ns: FxHashMap<u32, u64>,
}

impl Calls {
    pub fn new(code: &Code) -> Self {
        let mut calls = Self::default();
        for (at, instruction) in (0..).zip(&code.instructions) {
            if let Some(time) = instruction.time_ns.filter(|&time| time > 0) {
                *calls.time_ns.entry(code.routine_at(at)).or_default() += time;
            }
            if let Flow::Call(target) = instruction.semantics.flow {
                let busiest = calls.busiest.entry((instruction.module, target)).or_insert(at);
                if instruction.executions > code.instructions[*busiest as usize].executions {
                    *busiest = at;
                }
            }
        }
        calls
    }
}
