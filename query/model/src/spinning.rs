//! Finds the loops in which a thread only waits for another.

use crate::run::Run;
use memlens_rows::MemoryHint;
use rustc_hash::FxHashSet;

/// A loop of more instructions does work as well.
const MOST_INSTRUCTIONS: usize = 48;

/// By site: whether it is in a small loop that pauses on most of its trips.
pub fn spinning(run: &Run) -> Vec<bool> {
    let code = &run.code;
    let pauses =
        (0..).zip(&code.instructions).filter(|it| it.1.semantics.hint == MemoryHint::Pause);
    let loops = FxHashSet::from_iter(pauses.filter_map(|(at, pause)| {
        // A back-off pauses in an inner loop of its own.
        let mut around = std::iter::successors(code.loop_at(at), |&id| code.loop_by_id(id).parent);
        let id = around.find(|&id| code.has_sites[id as usize])?;
        let is_small = code.loop_body(id).nth(MOST_INSTRUCTIONS).is_none();
        (is_small && pause.executions >= code.loop_by_id(id).iterations / 2).then_some(id)
    }));
    let is_spinning = |at: u32| code.loop_at(at).is_some_and(|id| loops.contains(&id));
    run.instruction_of.iter().map(|at| !loops.is_empty() && at.is_some_and(is_spinning)).collect()
}
