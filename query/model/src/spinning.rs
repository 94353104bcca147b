//! Finds the loops in which a thread only waits for another.

use crate::run::Run;
use crate::samples::Addresses;
use memlens_rows::MemoryHint;
use rustc_hash::FxHashSet;

/// A loop of more instructions does work as well, unless it keeps to the same few addresses. An
/// OpenMP runtime's looks at a dozen flags.
const SMALL_LOOP: usize = 48;
const LARGE_LOOP: usize = 256;
/// A site keeps to its address if it moves in no more than one such part of its steps.
const STEPS_PER_MOVE: u32 = 8;

/// By site: whether it is in a loop that pauses on most of its trips, and does little else.
pub fn spinning(run: &Run, addresses: &[Addresses]) -> Vec<bool> {
    let code = &run.code;
    let loop_of = |site: usize| code.loop_at(run.instruction_of[site]?);
    let pauses =
        (0..).zip(&code.instructions).filter(|it| it.1.semantics.hint == MemoryHint::Pause);
    let is_within = |id: u32, instructions: usize| code.loop_body(id).nth(instructions).is_none();
    let mut loops = FxHashSet::from_iter(pauses.filter_map(|(at, pause)| {
        // A back-off pauses in an inner loop of its own.
        let mut around = std::iter::successors(code.loop_at(at), |&id| code.loop_by_id(id).parent);
        let id = around.find(|&id| code.has_sites[id as usize])?;
        let is_usual = pause.executions >= code.loop_by_id(id).iterations / 2;
        (is_usual && is_within(id, LARGE_LOOP)).then_some(id)
    }));
    if loops.is_empty() {
        return vec![false; run.sites.len()];
    }
    for (site, own) in addresses.iter().enumerate() {
        if let Some(id) = loop_of(site).filter(|id| loops.contains(id))
            && own.moves * STEPS_PER_MOVE > own.steps
            && !is_within(id, SMALL_LOOP)
        {
            loops.remove(&id);
        }
    }
    (0..run.sites.len()).map(|site| loop_of(site).is_some_and(|id| loops.contains(&id))).collect()
}
