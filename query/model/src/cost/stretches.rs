//! Divides the code into the stretches within which timer samples are pooled.
//!
//! A sample lands at or after the instruction that stalled, so it cannot be trusted to name one.
//! It does name the loop.

use crate::code::Code;

/// A loop of more instructions than this is an interpreter or the like, and is pooled in parts.
const LARGE_LOOP: usize = 256;
/// A loop with fewer trips is over before the processor's window has passed the code before it.
const SHORT_TRIPS: f64 = 8.0;

/// By block: the number of its stretch. Also how many there are.
pub fn stretches(code: &Code) -> (Vec<u32>, usize) {
    let loops = &code.loops.loops;
    let is_small = |id: u32| code.loop_body(id).nth(LARGE_LOOP).is_none();
    // By loop: the loop whose stretch it belongs to, if any.
    let mut owner: Vec<Option<u32>> = Vec::with_capacity(loops.len());
    for (id, its_loop) in loops.iter().enumerate() {
        let outer = its_loop.parent.and_then(|parent| owner[parent as usize]);
        let is_short = its_loop.trips().is_some_and(|trips| trips < SHORT_TRIPS);
        owner.push(match outer {
            _ if !code.has_sites[id] => outer,
            Some(_) if is_short => outer,
            _ => Some(id as u32).filter(|&id| is_small(id)),
        });
    }
    // Other code is pooled in runs of neighbouring blocks.
    let mut count = loops.len();
    let (mut routine, mut length) = (None, 0);
    let of_block = |(block, its_loop): (&crate::code::Block, &Option<u32>)| {
        its_loop.and_then(|id| owner[id as usize]).unwrap_or_else(|| {
            if routine.replace(block.routine) != Some(block.routine) || length > LARGE_LOOP / 2 {
                (count, length) = (count + 1, 0);
            }
            length += block.instructions.len();
            count as u32 - 1
        })
    };
    let found = code.graph.blocks.iter().zip(&code.loops.loop_of).map(of_block).collect();
    (found, count)
}
