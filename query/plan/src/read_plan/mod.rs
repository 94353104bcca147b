//! Plans the reads of any program from a recorded run.
//!
//! `order` turns faults and reads into steps, `rhythm` finds whether and how fast the program goes
//! through them again, and this file chooses what stays and predicts the result.

mod order;
mod rhythm;
#[cfg(test)]
mod tests;

use crate::streaming::{PlanError, Score, spread};
use memlens_rows::{FileUse, PlannedFile, ReadPlan, ReadStep};

/// Smaller steps always stay: the kernel maps their pages together with their neighbours'.
const SMALLEST_STREAMED: u64 = 192 << 10;
/// Enough reads in flight to keep a disk busy while the prefetcher waits for a processor.
const WINDOW_BYTES: (u64, u64) = (4 << 20, 32 << 20);

#[derive(Default)]
pub struct Recording {
    pub files: Vec<(PlannedFile, Vec<FileUse>)>,
    /// Spans in which the program stood still, beside its faults and reads.
    pub waits: Vec<(i64, i64)>,
    pub end_ns: i64,
    /// The program's memory outside those files.
    pub program_bytes: u64,
    pub decode_start_ns: Option<i64>,
    /// The program's own figure, waits included.
    pub token_ms: Option<f64>,
}

/// The part of a traced run's busy time that the program would need without the tracer. `own_ns`
/// is the time of its own code; the other two are as `RunFile::traced_cpu` gives them.
pub fn untraced_share(own_ns: u64, cpu_ns: f64, kernel_ns: f64) -> f64 {
    ((own_ns as f64 + kernel_ns) / cpu_ns.max(1.0)).clamp(0.001, 1.0)
}

/// Scales the times that a plan took from its run.
pub fn speed_up(plan: &mut ReadPlan, share: f64) {
    plan.first_ms *= share;
    plan.token_ms = plan.token_ms.map(|ms| ms * share);
    plan.steps.iter_mut().for_each(|step| step.due_ms = (step.due_ms * share * 1e3).round() / 1e3);
}

fn size<'a>(steps: impl IntoIterator<Item = &'a ReadStep>) -> u64 {
    steps.into_iter().map(|step| step.bytes).sum()
}

/// A plan in which nothing is resident yet. `None` if the run used none of the files.
pub fn draft(mut recording: Recording) -> Option<ReadPlan> {
    recording.files.retain(|(_, uses)| !uses.is_empty());
    let clock = order::Clock::new(&recording.files, &recording.waits);
    let mut steps = order::steps(&recording.files, &clock);
    let (start, end) = (steps.first()?.due_ms, steps.last()?.due_ms);
    let again = rhythm::find(&recording, &steps, &clock);
    steps.iter_mut().for_each(|step| step.due_ms = ((step.due_ms - start) * 1e3).round() / 1e3);
    let count = steps.len() as f64;
    let wait_ms_per_byte = clock.wait_ms_per_byte(&recording.files, size(&steps));
    Some(ReadPlan {
        memlens_read_plan: ReadPlan::VERSION,
        files: recording.files.into_iter().map(|(file, _)| file).collect(),
        program_bytes: recording.program_bytes,
        first_ms: (end - start) * count / (count - 1.0).max(1.0),
        token_ms: again.pass_ms,
        wait_ms_per_byte,
        repeats_from: again.first_step,
        steps,
        ..ReadPlan::default()
    })
}

/// Chooses the steps that stay. `window` is the room for the others, if the user has a wish.
pub fn fit(plan: &mut ReadPlan, memory: Option<u64>, window: Option<u64>) -> Result<(), PlanError> {
    let room = memory.map_or(u64::MAX, |memory| ReadPlan::room(memory, plan.program_bytes));
    plan.memory_bytes = memory;
    plan.window_bytes = window.unwrap_or((room / 8).clamp(WINDOW_BYTES.0, WINDOW_BYTES.1));
    let all_fits = size(&plan.steps) <= room;
    plan.steps.iter_mut().for_each(|step| step.resident = all_fits);
    if all_fits {
        return Ok(());
    }
    if let Some(pair) = plan.steps.windows(2).find(|pair| size(*pair) > plan.window_bytes) {
        let (buffer, at, need) = (plan.window_bytes, pair[0].offset, size(pair));
        return Err(PlanError(format!(
            "a buffer of {buffer} bytes cannot hold the read at offset {at} and the next, which need {need}"
        )));
    }
    let mut left = room.checked_sub(plan.window_bytes).ok_or_else(|| {
            PlanError(format!(
                "the memory leaves {room} bytes beside the program's own {}, too few for a buffer of {}",
                plan.program_bytes, plan.window_bytes
            ))
        })?;
    let cycle = &mut plan.steps[plan.repeats_from..];
    let sizes: Vec<_> = cycle.iter().map(|step| step.bytes).collect();
    let keep_small = |&bytes: &u64| {
        bytes < SMALLEST_STREAMED && left.checked_sub(bytes).map(|rest| left = rest).is_some()
    };
    let mut kept: Vec<_> = sizes.iter().map(keep_small).collect();
    spread(&sizes, &mut kept, &mut left);
    cycle.iter_mut().zip(kept).for_each(|(step, kept)| step.resident = kept);
    Ok(())
}

/// Without a plan, with this one, and the lower bound. The first pass is the prefill.
pub fn scores(plan: &ReadPlan, bytes_per_second: f64) -> [Score; 3] {
    let ms_per_byte = 1e3 / bytes_per_second;
    let cycle = &plan.steps[plan.repeats_from..];
    let score = |first_stall: f64, token_bytes: u64, token_stall: &dyn Fn(f64) -> f64| Score {
        prefill_stall_ms: Some(first_stall),
        prefill_ms: Some(plan.first_ms + first_stall),
        token_stall_ms: plan.token_ms.map(token_stall),
        token_ms: plan.token_ms.map(|ms| ms + token_stall(ms)),
        token_bytes: Some(token_bytes),
        resident_bytes: Some(size(cycle) - token_bytes),
        groups: None,
    };
    let arrivals = plan.steps.iter().scan(0, |read, step| {
        *read += step.bytes;
        Some(*read as f64 * ms_per_byte - step.due_ms)
    });
    let late = arrivals.fold(0.0, f64::max);
    let overlapped =
        |bytes: u64| score(late, bytes, &|ms| (bytes as f64 * ms_per_byte - ms).max(0.0));
    let least = size(cycle).saturating_sub(
        plan.memory_bytes.map_or(u64::MAX, |it| it.saturating_sub(plan.program_bytes)),
    );
    let on_demand = |bytes: u64| bytes as f64 * plan.wait_ms_per_byte.max(ms_per_byte);
    let again = if least > 0 { size(cycle) } else { 0 };
    [
        score(on_demand(size(&plan.steps)), again, &|_| on_demand(again)),
        overlapped(size(cycle.iter().filter(|step| !step.resident))),
        overlapped(least),
    ]
}
