//! Notes how the loop round a costly load runs, which the measures alone do not say.

use crate::code::{Code, Evolution, Loop};
use crate::cost::{SiteCost, exposed};
use crate::evidence::Evidence;
use crate::misses::{L2, LLC};
use memlens_rows::{Flow, Instruction, LINE_BYTES, MemoryHint, Pace, Pattern};

const LEAST_COST_NS: f64 = 500_000.0;
/// A loop with fewer trips is over before a prefetch could arrive.
const SHORT_TRIPS: f64 = 12.0;
/// A sweep of at most this many bytes is a record, which ends before the hardware has followed it.
const LONGEST_RECORD: f64 = 1024.0;

/// `group` holds the sites of one line, and `site` is its costliest.
pub fn pace(evidence: &Evidence, costs: &[SiteCost], site: usize, group: &[u32]) -> Option<Pace> {
    let (run, code, shape) = (evidence.run, &evidence.run.code, evidence.shapes[site]);
    costs[site].cost.filter(|&cost| cost >= LEAST_COST_NS && run.sites[site].loads > 0)?;
    let (misses, stall) = (evidence.misses[site]?, costs[site].stall?);
    let exposed = exposed(evidence, site, misses);
    let far_misses = misses[L2].max(misses[LLC]).max(1.0);
    let mut pace = Pace {
        latency_ns: (exposed / far_misses).round(),
        overlap: (exposed / stall.max(1.0) * 4.0).round() / 4.0,
        follows_chase: shape.follows_chase,
        is_written: group.iter().map(|&other| other as usize).any(|other| {
            run.sites[other].stores > 0 && evidence.shapes[other].pattern == shape.pattern
        }),
        lines: 1,
        ..Pace::default()
    };
    let movement = run.movement(site);
    let inner = movement.map(|movement| code.loop_by_id(movement.in_loop));
    let trips = inner.and_then(Loop::trips);
    let is_sweep = shape.pattern == Some(Pattern::Strided)
        || movement.is_some_and(|it| matches!(it.evolution, Evolution::Counted(Some(_))));
    let swept = shape.stride.zip(trips);
    let swept = swept.map(|(stride, trips)| stride.unsigned_abs() as f64 * trips);
    // Records that follow one another in memory are one long sweep.
    let record = swept.filter(|&bytes| bytes <= LONGEST_RECORD && is_sweep).filter(|_| {
        let delays = evidence.timing.delays[site];
        movement.is_some_and(|it| it.outer_step.is_none())
            && delays.fetching + delays.walking > delays.streaming
    });
    let is_short = trips.is_some_and(|trips| trips < SHORT_TRIPS) && !is_sweep;
    let outer_loop =
        || inner.and_then(|it| it.parent).or_else(|| calling_loop(code, run.instruction_of[site]?));
    let outer = if inner.is_none() || record.is_some() || is_short { outer_loop() } else { None };
    let Some(id) = outer.or(run.loop_of(site)) else { return Some(pace) };
    let its_loop = code.loop_by_id(id);

    // The compiler may have unrolled the loop: each copy of the load is an iteration of the source.
    let is_alike = |&other: &usize| {
        run.loop_of(other) == Some(id) && evidence.shapes[other].pattern == shape.pattern
    };
    let copies =
        if outer.is_some() { 1 } else { run.copies(site, group).filter(is_alike).count().max(1) };
    pace.iterations = Some(its_loop.iterations.saturating_mul(copies as u64));
    pace.trips = its_loop.trips().map(|trips| (trips * copies as f64).round());
    pace.loop_ns = code.loop_body(id).map(|instruction| time_with_callee(code, instruction)).sum();
    pace.is_outer = outer.is_some() && inner.is_some();
    pace.has_prefetch = code.loop_body(id).any(|at| at.semantics.hint == MemoryHint::Prefetch);
    if let Some(bytes) = record.filter(|_| outer.is_some()) {
        pace.is_record = true;
        // A record of more than a line seldom begins on one.
        let lines = bytes / LINE_BYTES as f64;
        pace.lines = if lines < 1.0 { 1 } else { lines.ceil() as u32 + 1 };
    }
    Some(pace)
}

/// The loop that makes most of the calls of the function round an instruction.
fn calling_loop(code: &Code, at: u32) -> Option<u32> {
    let routine = code.routine_at(at);
    let entry = (0..=at).rev().take_while(|&it| code.routine_at(it) == routine).last()?;
    let entry = &code.instructions[entry as usize];
    let call = *code.calls.busiest.get(&(entry.module, entry.ip))?;
    code.loop_at(call)
        .filter(|_| code.instructions[call as usize].executions > entry.executions / 2)
}

/// A call has its share of the time of the function that it calls.
fn time_with_callee(code: &Code, instruction: &Instruction) -> Option<u64> {
    let own = instruction.time_ns?;
    let Flow::Call(target) = instruction.semantics.flow else { return Some(own) };
    let Some(entry) = code.find((instruction.module, target)) else { return Some(own) };
    let time = code.calls.time_ns.get(&code.routine_at(entry)).copied().unwrap_or(0);
    let share =
        instruction.executions as f64 / code.instructions[entry as usize].executions.max(1) as f64;
    Some(own + (time as f64 * share.min(1.0)) as u64)
}
