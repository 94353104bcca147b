//! Plans for `memlens prefetch`, from a recorded run.

use super::{Bandwidth, Comparison, setting_text};
use crate::error::{Error, Result};
use crate::wording::{bytes, counted, short_path};
use memlens_plan::read_plan::{self, Recording};
use memlens_rows::{PlannedFile, ReadPlan};
use memlens_store::{Run, RunFile};

/// A smaller file is read too soon for a plan to gain anything.
const SMALLEST_FILE: u64 = 1 << 20;
/// Above this share of the traced time, the correction is too small to mention.
const NOTABLE_SLOWDOWN: f64 = 0.95;

/// A plan that is yet to be fitted to the memory, and perhaps a note on it. `data_file` describes
/// a file as it is now, if a plan can read it ahead.
pub fn draft(
    run: &Run,
    rows: &RunFile,
    data_file: impl Fn(&str) -> Option<PlannedFile>,
) -> Result<(ReadPlan, Option<String>)> {
    let ended = run.info.started_unix_ns.saturating_add_unsigned(run.info.wall_ns.unwrap_or(0));
    let mut files = Vec::new();
    for path in rows.used_files()? {
        let Some(file) = data_file(&path).filter(|it| it.bytes >= SMALLEST_FILE) else { continue };
        if file.modified_unix_ns > ended {
            return Err(Error::FileChanged { run: run.id, path });
        }
        files.push((file, rows.file_uses(&path)?));
    }
    let (decode_start_ns, token_ms) = rows.decoding()?;
    let waits = rows.waits(&Vec::from_iter(files.iter().map(|(file, _)| file.path.as_str())))?;
    let (end_ns, program_bytes) = (ended - run.info.started_unix_ns, rows.anonymous_bytes()?);
    let recording = Recording { files, waits, end_ns, program_bytes, decode_start_ns, token_ms };
    let mut plan = read_plan::draft(recording).ok_or(Error::NothingToPlan(run.id))?;
    // With --function, the rest of the program was not timed.
    let is_whole = !run.info.record_arguments.iter().any(|word| word.starts_with("--function"));
    let traced = run.totals.time_ns.zip(rows.traced_cpu()?).filter(|_| is_whole);
    let share = traced.map(|(own, (cpu, kernel))| read_plan::untraced_share(own, cpu, kernel));
    share.inspect(|&share| read_plan::speed_up(&mut plan, share));
    let note = share.filter(|&share| share < NOTABLE_SLOWDOWN).map(|share| {
        format!(
            "The tracer slowed the run by an estimated {:.1}×, which is taken out. A run with \
             --source none has the program's own times.",
            1.0 / share
        )
    });
    Ok((plan, note))
}

/// `name` is that of the plan's row. `can_drop_mapped` is whether this user may drop mapped pages.
pub fn compare(
    plan: &ReadPlan,
    name: &'static str,
    bandwidth: &Bandwidth,
    can_drop_mapped: bool,
) -> Comparison {
    let files = match &plan.files[..] {
        [file] => short_path(&file.path).to_owned(),
        files => format!("{} files", files.len()),
    };
    let size = bytes(plan.steps.iter().map(|step| step.bytes).sum());
    let reads = format!("{size} of {files} in {}", counted(plan.steps.len() as u64, "read"));
    let heading = vec![
        setting_text(reads, plan.memory_bytes, bandwidth),
        "All figures are predictions for a cold start. Prefill is the first pass over the data, \
         and a token each later one."
            .into(),
    ];
    let notes = [
        (plan.token_ms.is_none(), "The run shows no second pass, so the time of one is unknown."),
        (
            plan.wait_ms_per_byte == 0.0,
            "The run hardly waited for these files. With `record --cold FILE`, more faults show the order.",
        ),
        (
            plan.steps.iter().any(|step| step.mapped && !step.resident) && !can_drop_mapped,
            "These figures need `prefetch` to run with CAP_SYS_NICE, which this user lacks. Without \
             it, each token reads all the data again.",
        ),
    ];
    let notes = notes.into_iter().filter(|note| note.0).map(|note| note.1.into()).collect();
    let scores = read_plan::scores(plan, bandwidth.bytes_per_second);
    let rows = ["no plan", name, "lower bound"].into_iter().zip(scores).collect();
    Comparison { heading, rows, notes, ..Comparison::default() }
}
