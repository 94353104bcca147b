//! Groups the sites into lines and functions.

use crate::faults::Faults;
use crate::lists::Lists;
use crate::measures::{Measure, Measurer};
use crate::numbering::NumberedSet;
use crate::run::Run;
use crate::source::FrameOf;
use memlens_rows::*;
use std::hash::Hash;

pub const BATCH: usize = 8192;

/// Code without lines goes by the number of its function.
#[derive(PartialEq, Eq, Hash)]
enum LineKey {
    Line(Option<FileId>, Option<u32>),
    Function(ModuleId, Option<u32>),
}

/// The sites of each key, and the keys in the same order.
fn group<K: Hash + Eq>(run: &Run, key: impl Fn(&Site) -> K) -> (Lists<u32>, NumberedSet<K>) {
    let mut keys = NumberedSet::default();
    let numbers = Vec::from_iter(run.sites.iter().map(|site| keys.insert_full(key(site)).0 as u32));
    (Lists::group(keys.len(), numbers.iter().copied().zip(0..)), keys)
}

/// There can be a million, so they go out in batches.
pub fn sites(run: &Run, measurer: &mut impl Measure, sink: &mut dyn Sink) -> Result<(), SinkError> {
    let mut rows = Vec::new();
    for (first, sites) in (0..).step_by(BATCH).zip(run.whole_sites().chunks(BATCH)) {
        rows.clear();
        rows.extend((first..).zip(sites).map(|(number, site)| SiteMeasures {
            site: site.id,
            measures: measurer.measure(run.split.parts_of(&number)),
        }));
        sink.accept(Batch::SiteMeasures(&rows))?;
    }
    Ok(())
}

/// Whether the project's lines are other rows than the innermost lines.
pub fn scopes_differ(run: &Run, faults: &Faults) -> bool {
    let is_inlined = |location| run.source.is_inlined_from_library(location);
    run.sites.iter().any(|site| is_inlined(site.location)) || faults.any(is_inlined)
}

pub fn lines(
    run: &Run,
    measurer: &mut impl Measure,
    frame_of: FrameOf,
) -> impl Iterator<Item = LineMeasures> {
    let (groups, _) = group(run, |site| match frame_of(&run.source, site.location) {
        Some(frame) => LineKey::Line(frame.file, frame.line),
        None => LineKey::Function(site.module, run.source.function_at(site.location)),
    });
    (0..groups.count()).filter_map(move |number| {
        let group = groups.get(number);
        // A line may be compiled into several functions. The busiest names it.
        let busiest = group.iter().max_by_key(|&&site| run.accesses(site as usize))?;
        let site = &run.sites[*busiest as usize];
        let frame = frame_of(&run.source, site.location);
        Some(LineMeasures {
            file: frame.and_then(|frame| frame.file),
            line: frame.and_then(|frame| frame.line),
            function: run.source.function_name(site.location, frame),
            module: site.module,
            measures: measurer.measure(group),
        })
    })
}

/// A row for each function that has sites.
pub fn each_function(
    run: &Run,
    measurer: &mut impl Measure,
) -> impl Iterator<Item = FunctionMeasures> {
    let (groups, _) = group(run, |site| (site.module, run.source.function_at(site.location)));
    (0..groups.count()).map(move |number| function(run, measurer, groups.get(number)))
}

fn function(run: &Run, measurer: &mut impl Measure, group: &[u32]) -> FunctionMeasures {
    let site = &run.sites[group[0] as usize];
    FunctionMeasures {
        file: run.source.location(site.location).and_then(|location| location.function_file),
        function: run.source.function_name(site.location, None),
        module: site.module,
        measures: measurer.measure(group),
    }
}

/// A function's measured time is that of all its instructions, also where no site is near.
pub fn functions(run: &Run, measurer: &mut Measurer) -> Vec<FunctionMeasures> {
    let key = |module: ModuleId, location: LocationId| (module, run.source.function_at(location));
    let (groups, mut keys) = group(run, |site| key(site.module, site.location));
    let mut rows: Vec<_> = groups.iter().map(|group| function(run, measurer, group)).collect();
    if !measurer.is_time_measured() {
        return rows;
    }
    let mut timed = vec![(0u64, 0u64); rows.len()];
    for instruction in run.code.instructions.iter().filter(|i| i.time_ns > Some(0)) {
        let Some(location) = instruction.location else { continue };
        let (number, is_new) = keys.insert_full(key(instruction.module, location));
        if is_new {
            let function = run.source.function_name(location, None);
            let measures = Measures {
                counts: Some(Counts::default()),
                cost_ns: Some(0),
                ..Measures::default()
            };
            let file = run.source.location(location).and_then(|location| location.function_file);
            rows.push(FunctionMeasures { file, function, module: instruction.module, measures });
            timed.push((0, 0));
        }
        let (ns, samples) = &mut timed[number];
        *ns = ns.saturating_add(instruction.time_ns.unwrap_or(0));
        *samples += u64::from(instruction.time_samples);
    }
    for (group, (ns, _)) in groups.iter().zip(&mut timed) {
        *ns = (*ns as f64 + measurer.time_correction(group)) as u64;
    }
    for (FunctionMeasures { measures, .. }, (ns, samples)) in rows.iter_mut().zip(timed) {
        measures.time_ns = Some(ns);
        measures.cost_ns = measures.cost_ns.map(|cost| cost.min(ns));
        measures.detail.time_samples = Some(samples);
    }
    rows
}
