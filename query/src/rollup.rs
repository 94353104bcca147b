//! Groups the sites into lines and functions.

use crate::lists::Lists;
use crate::measures::Measurer;
use crate::run::Run;
use crate::wording::{finding_text, finding_title};
use memlens_store::rows::*;
use memlens_store::{Batch, Sink, SinkError};
use rustc_hash::FxHashMap;
use std::hash::Hash;

#[derive(PartialEq, Eq, Hash)]
enum Place {
    Line(Option<FileId>, Option<u32>),
    Function(ModuleId, Option<u32>),
}

/// The sites of each key, and the keys' numbers in order of first appearance.
fn group<K: Hash + Eq>(run: &Run, key: impl Fn(&Site) -> K) -> (Lists<u32>, FxHashMap<K, u32>) {
    let mut numbers = FxHashMap::default();
    let number = |site: &Site| {
        let next = numbers.len() as u32;
        *numbers.entry(key(site)).or_insert(next)
    };
    let keys: Vec<u32> = run.sites.iter().map(number).collect();
    (Lists::group(numbers.len(), keys.iter().copied().zip(0..)), numbers)
}

/// There can be a million, so they go out in batches.
pub fn sites(run: &Run, measurer: &mut Measurer, sink: &mut dyn Sink) -> Result<(), SinkError> {
    const BATCH: usize = 8192;
    let mut rows = Vec::new();
    for (first, sites) in (0..).step_by(BATCH).zip(run.sites.chunks(BATCH)) {
        rows.clear();
        rows.extend((first..).zip(sites).map(|(number, site)| SiteMeasures {
            site: site.id,
            measures: measurer.measure(&[number]),
        }));
        sink.accept(Batch::SiteMeasures(&rows))?;
    }
    Ok(())
}

/// `frame_of` picks the frame of an inline chain that is charged.
pub fn lines<'a>(
    run: &'a Run,
    measurer: &mut Measurer,
    frame_of: impl Fn(LocationId) -> Option<&'a Frame>,
) -> Vec<LineMeasures> {
    let (groups, _) = group(run, |site| match frame_of(site.location) {
        Some(frame) => Place::Line(frame.file, frame.line),
        None => Place::Function(site.module, run.source.function_at(site.location)),
    });
    let row = |group: &[u32]| {
        // A line may be compiled into several functions. The busiest names it.
        let busiest = group.iter().max_by_key(|&&site| run.accesses(site as usize))?;
        let site = &run.sites[*busiest as usize];
        let frame = frame_of(site.location);
        let outer = || run.source.location(site.location)?.function.clone();
        Some(LineMeasures {
            file: frame.and_then(|frame| frame.file),
            line: frame.and_then(|frame| frame.line),
            function: frame.and_then(|frame| frame.function.clone()).or_else(outer),
            module: site.module,
            measures: measurer.measure(group),
        })
    };
    groups.iter().filter_map(row).collect()
}

/// The words for each different finding.
pub fn finding_texts(lines: &[LineMeasures]) -> Vec<FindingText> {
    let mut texts: Vec<FindingText> = Vec::new();
    for finding in lines.iter().filter_map(|line| line.measures.detail.finding.as_ref()) {
        if texts.iter().all(|text| text.finding != *finding) {
            let (title, advice) = (finding_title(finding).into(), finding_text(finding));
            texts.push(FindingText { finding: finding.clone(), title, advice });
        }
    }
    texts
}

/// A function's measured time is that of all its instructions, also where no site is near.
pub fn functions(run: &Run, measurer: &mut Measurer) -> Vec<FunctionMeasures> {
    let key = |module: ModuleId, location: LocationId| (module, run.source.function_at(location));
    let name = |location: LocationId| run.source.location(location)?.function.clone();
    let (groups, mut numbers) = group(run, |site| key(site.module, site.location));
    let row = |group: &[u32]| {
        let site = &run.sites[group[0] as usize];
        FunctionMeasures {
            function: name(site.location),
            module: site.module,
            measures: measurer.measure(group),
        }
    };
    let mut rows: Vec<FunctionMeasures> = groups.iter().map(row).collect();
    if !measurer.is_time_measured() {
        return rows;
    }
    let mut timed = vec![(0u64, 0u64); rows.len()];
    for instruction in run.code.instructions.iter().filter(|i| i.time_ns > Some(0)) {
        let Some(location) = instruction.location else { continue };
        let number = *numbers.entry(key(instruction.module, location)).or_insert_with(|| {
            let measures = Measures { cost_ns: Some(0), ..Measures::default() };
            rows.push(FunctionMeasures {
                function: name(location),
                module: instruction.module,
                measures,
            });
            timed.push((0, 0));
            rows.len() as u32 - 1
        });
        let (ns, samples) = &mut timed[number as usize];
        *ns = ns.saturating_add(instruction.time_ns.unwrap_or(0));
        *samples += u64::from(instruction.time_samples);
    }
    for (FunctionMeasures { measures, .. }, (ns, samples)) in rows.iter_mut().zip(timed) {
        measures.time_ns = Some(ns);
        measures.cost_ns = measures.cost_ns.map(|cost| cost.min(ns));
        measures.detail.time_samples = Some(samples);
    }
    rows
}
