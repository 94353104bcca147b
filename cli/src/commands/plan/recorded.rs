//! Plans for `memlens prefetch`, from a recorded run.

use super::files::parse;
use super::io_args::Args;
use anyhow::{Context, Result, bail};
use memlens_collector::prefetch::{cached_bandwidth, can_drop_mapped, identify, verify};
use memlens_plan::read_plan::{self, Recording};
use memlens_report::reports::scores::{Comparison, bandwidth_text};
use memlens_report::wording::{bytes, counted, run_title, short_path};
use memlens_rows::ReadPlan;
use memlens_store::{RunFile, Store};
use std::io::Read;
use std::path::Path;

/// A smaller file is read too soon for a plan to gain anything.
const SMALLEST_FILE: u64 = 1 << 20;
/// Above this share of the traced time, the correction is too small to mention.
const NOTABLE_SLOWDOWN: f64 = 0.95;

/// Other processes map programs and libraries too, so their pages come and go outside any plan.
fn is_code(path: &str) -> bool {
    let mut magic = [0; 4];
    std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut magic)).is_ok()
        && magic == *b"\x7fELF"
}

pub fn plan(args: &Args, store: &Store) -> Result<(String, Comparison)> {
    let output = crate::render::OutputArgs { format: args.format, output: None };
    let run = args.sharing.catalog_for(&output, store)?.run(args.run.as_deref())?;
    let rows = RunFile::open(store, run.id)?;
    let ended = run.info.started_unix_ns.saturating_add_unsigned(run.info.wall_ns.unwrap_or(0));
    let mut files = Vec::new();
    for path in rows.used_files()? {
        let Some(file) =
            identify(&path).ok().filter(|file| file.bytes >= SMALLEST_FILE && !is_code(&path))
        else {
            continue;
        };
        if file.modified_unix_ns > ended {
            bail!("{path} has changed since run {}. Record the program again", run.id);
        }
        files.push((file, rows.file_uses(&path)?));
    }
    let (decode_start_ns, token_ms) = rows.decoding()?;
    let paths: Vec<_> = files.iter().map(|(file, _)| file.path.as_str()).collect();
    let waits = rows.waits(&paths)?;
    let end_ns = ended - run.info.started_unix_ns;
    let recording = Recording {
        files,
        waits,
        end_ns,
        program_bytes: rows.anonymous_bytes()?,
        decode_start_ns,
        token_ms,
    };
    let mut plan = read_plan::draft(recording).with_context(|| {
        format!(
            "run {} shows no use of a data file of 1 MiB or more that still exists. Record with \
             `memlens record --io --cold FILE`, as root if the program calls `read`, or give \
             --cmt and --profile",
            run.id
        )
    })?;
    // With --function, the rest of the program was not timed.
    let is_whole = !run.info.record_arguments.iter().any(|word| word.starts_with("--function"));
    let traced = run.totals.time_ns.zip(rows.traced_cpu()?).filter(|_| is_whole);
    let share = traced.map(|(own, (cpu, kernel))| read_plan::untraced_share(own, cpu, kernel));
    share.inspect(|&share| read_plan::speed_up(&mut plan, share));
    read_plan::fit(&mut plan, args.memory, args.buffer)?;
    let mut comparison = Comparison { chosen: "plan", ..compare(args, &mut plan, "plan")? };
    comparison.notes.extend(share.filter(|&share| share < NOTABLE_SLOWDOWN).map(|share| {
        format!(
            "The tracer slowed the run by an estimated {:.1}×, which is taken out. A run with \
             --source none has the program's own times.",
            1.0 / share
        )
    }));
    comparison.heading.insert(0, run_title(&run));
    // One step to a line.
    Ok((serde_json::to_string(&plan)?.replace(",{\"file\":", ",\n{\"file\":"), comparison))
}

pub fn check(args: &Args, path: &Path, text: &str) -> Result<Comparison> {
    let mut plan = parse(path, text)?;
    verify(&plan).context("the plan is invalid")?;
    if args.memory.is_some() || args.buffer.is_some() {
        let memory = args.memory.or(plan.memory_bytes);
        read_plan::fit(&mut plan, memory, args.buffer)?;
    }
    let mut comparison = compare(args, &mut plan, "checked")?;
    comparison.notes.push("The plan is valid, and its files are unchanged.".into());
    Ok(comparison)
}

/// Also notes the bandwidth in the plan.
fn compare(args: &Args, plan: &mut ReadPlan, name: &'static str) -> Result<Comparison> {
    let (rate, origin) = match args.bandwidth {
        Some(given) => (given as f64, "given"),
        None => (
            cached_bandwidth(plan).context("cannot measure the storage; give --bandwidth")?,
            "measured",
        ),
    };
    plan.bandwidth_bytes_per_s = Some(rate.round() as u64);
    let files = match &plan.files[..] {
        [file] => short_path(&file.path).to_owned(),
        files => format!("{} files", files.len()),
    };
    let memory =
        plan.memory_bytes.map(|memory| format!(" · memory {}", bytes(memory))).unwrap_or_default();
    let heading = vec![
        format!(
            "{} of {files} in {}{memory} · {}",
            bytes(plan.steps.iter().map(|step| step.bytes).sum()),
            counted(plan.steps.len() as u64, "read"),
            bandwidth_text(rate, origin)
        ),
        "All figures are predictions for a cold start. Prefill is the first pass over the data, \
         and a token each later one."
            .into(),
    ];
    let warm = (plan.wait_ms_per_byte == 0.0).then(|| "The run hardly waited for these files. With `record --cold FILE`, more faults show the order.".to_owned());
    let notes = plan
        .token_ms
        .is_none()
        .then(|| "The run shows no second pass, so the time of one is unknown.".into());
    let drops = plan.steps.iter().any(|step| step.mapped && !step.resident) && !can_drop_mapped();
    let privilege = drops.then(|| {
        "These figures need `prefetch` to run with CAP_SYS_NICE, which this user lacks. Without \
         it, each token reads all the data again."
            .into()
    });
    let rows =
        ["no plan", name, "lower bound"].into_iter().zip(read_plan::scores(plan, rate)).collect();
    Ok(Comparison {
        heading,
        rows,
        notes: notes.into_iter().chain(warm).chain(privilege).collect(),
        ..Comparison::default()
    })
}
