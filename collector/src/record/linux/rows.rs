//! Turns a finished trace into batches of rows.

use super::data::DataRows;
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
use memlens_rows::{
    AnalysisInput, Basis, Batch, Instruction, LocationId, ModuleAddress, ModuleId,
    ReportedMeasures, Sink, SinkError, Site, SiteId, StatCount,
};
use memlens_symbols::assembly::formatter;
use memlens_symbols::{ModuleSymbols, SourceMap};
use memlens_tracer::{self as tracer, CodePlace, Trace, describe};
use std::sync::mpsc::{channel, sync_channel};

/// Small enough that a batch is still in the cache when the sinks read it.
const INSTRUCTIONS_PER_BATCH: usize = 4096;
const ACCESSES_PER_BATCH: usize = 1 << 15;
/// How far the decoder may run ahead.
const BATCHES_AHEAD: usize = 16;

pub fn emit(
    trace: &Trace,
    modules: &[ModuleSymbols],
    mut sources: SourceMap,
    basis: Basis,
    sink: &mut dyn Sink,
) -> Result<(), SinkError> {
    let module_rows: Vec<_> =
        modules.iter().zip(0..).map(|(symbols, id)| symbols.row(ModuleId(id))).collect();
    sink.accept(Batch::Modules(&module_rows))?;
    if trace.has_counts {
        emit_accesses(trace, modules, &mut sources, basis, sink)?;
    } else {
        emit_times(&trace.instructions, modules, &mut sources, sink)?;
    }
    let (files, locations, mut stats) = sources.finish();
    sink.accept(Batch::Files(&files))?;
    sink.accept(Batch::Locations(&locations))?;

    let are_granted = || memlens_os::procfs::huge_page_policy().is_some_and(|it| it != "never");
    if !trace.huge_pages.is_empty() && are_granted() {
        sink.accept(Batch::HugePages(&trace.huge_pages))?;
    }
    if let Some(bytes) = trace.resident_bytes {
        sink.analyze(AnalysisInput::ResidentBytes(bytes))?;
    }
    sink.accept(Batch::Threads(&trace.threads))?;
    let counted = trace.stats.iter().filter(|(_, value)| **value > 0);
    stats.extend(counted.map(|(&name, &value)| StatCount { name, value }));
    sink.accept(Batch::Stats(&stats))
}

/// As from a profiler that only samples time.
fn emit_times(
    code: &[tracer::Instruction],
    modules: &[ModuleSymbols],
    sources: &mut SourceMap,
    sink: &mut dyn Sink,
) -> Result<(), SinkError> {
    let rows = |(each, id): (&tracer::Instruction, u32)| {
        let (id, CodePlace { module, offset }) = (SiteId(id), each.place);
        let symbols = &modules[module.index()];
        let ip = symbols.address_of(offset);
        let (location, instruction) = (sources.locate(module, symbols, ip), String::new());
        let (time_ns, time_samples) = (Some(each.time_ns as u64), each.time_samples.into());
        (
            Site {
                id,
                module,
                ip,
                instruction,
                location,
                loads: 0,
                stores: 0,
                basis: Basis::Sampled,
            },
            ReportedMeasures { site: id, time_ns, time_samples, ..ReportedMeasures::default() },
        )
    };
    let (sites, tallies): (Vec<_>, Vec<_>) =
        code.iter().filter(|each| each.time_samples > 0).zip(0..).map(rows).unzip();
    sink.accept(Batch::Sites(&sites))?;
    sink.analyze(AnalysisInput::Reported(&tallies))
}

fn emit_accesses(
    trace: &Trace,
    modules: &[ModuleSymbols],
    sources: &mut SourceMap,
    basis: Basis,
    sink: &mut dyn Sink,
) -> Result<(), SinkError> {
    let (code, mut data) = (&trace.instructions, DataRows::new(trace));
    std::thread::scope(|scope| {
        let (to_sinks, decoded) = sync_channel(BATCHES_AHEAD);
        let (to_decoder, spent) = channel();
        std::thread::Builder::new().name("decoder".into()).spawn_scoped(scope, move || {
            let mut lifter = Lifter::new(trace, basis);
            for places in executed(code, modules).chunks(INSTRUCTIONS_PER_BATCH) {
                let mut batch = spent.try_recv().unwrap_or_default();
                lifter.fill(&mut batch, places);
                if to_sinks.send(batch).is_err() {
                    break;
                }
            }
        })?;
        let longest = trace.bursts.iter().map(|burst| burst.accesses.len()).fold(1, usize::max);
        for bursts in trace.bursts.chunks(ACCESSES_PER_BATCH.div_ceil(longest)) {
            sink.accept(Batch::Bursts(bursts))?;
        }
        for mut batch in decoded {
            locate(&mut batch, modules, sources);
            data.add_sites(&batch.instructions);
            sink.accept(Batch::Sites(&batch.sites))?;
            sink.analyze(AnalysisInput::Instructions(&batch.instructions))?;
            let _ = to_decoder.send(batch);
        }
        Ok::<_, SinkError>(())
    })?;
    data.emit(modules, sources, sink)
}

/// An instruction's module, its address there, and its index in the trace.
type Executed = (ModuleId, ModuleAddress, u32);

/// The instructions that ran, in order.
fn executed(all: &[tracer::Instruction], modules: &[ModuleSymbols]) -> Vec<Executed> {
    let ip = |each: &tracer::Instruction| {
        modules[each.place.module.index()].address_of(each.place.offset)
    };
    let follows = |a: &tracer::Instruction, b: &tracer::Instruction| {
        a.place.plus(a.bytes().len() as u64) == b.place
    };
    // Neighbours are translated together, so sorting their stretches does nearly all the work.
    let mut next = 0;
    let number = |stretch: &[tracer::Instruction]| {
        let first = next;
        next += stretch.len() as u32;
        (stretch[0].place.module, ip(&stretch[0]), first..next)
    };
    let mut stretches: Vec<_> = all.chunk_by(follows).map(number).collect();
    stretches.sort_unstable_by_key(|(module, ip, _)| (*module, *ip));
    let mut places = Vec::with_capacity(all.len());
    for index in stretches.into_iter().flat_map(|(_, _, indices)| indices) {
        let each = &all[index as usize];
        if each.executions > 0 || each.loads + each.stores > 0 {
            places.push((each.place.module, ip(each), index));
        }
    }
    // Stretches overlap where code was replaced, or entered in the middle of an instruction. A
    // merge sort is quick on what is nearly in order.
    places.sort();
    places
}

/// Goes back and forth between the threads, so that its memory and its texts are allocated once.
#[derive(Default)]
struct CodeBatch {
    instructions: Vec<Instruction>,
    /// One for each instruction that has a site, in the same order.
    sites: Vec<Site>,
}

/// Decodes instructions into rows that lack only their locations.
struct Lifter<'a> {
    all: &'a [tracer::Instruction],
    basis: Basis,
    is_timed: bool,
    has_faults: bool,
    formatter: IntelFormatter,
    spare_texts: Vec<String>,
}

impl<'a> Lifter<'a> {
    fn new(trace: &'a tracer::Trace, basis: Basis) -> Self {
        let (all, has_faults) = (&trace.instructions[..], trace.has_fault_samples);
        let is_timed = all.iter().any(|instruction| instruction.time_samples > 0);
        Self { all, basis, is_timed, has_faults, formatter: formatter(), spare_texts: Vec::new() }
    }

    fn fill(&mut self, batch: &mut CodeBatch, places: &[Executed]) {
        batch.instructions.clear();
        batch.instructions.reserve(places.len());
        self.spare_texts.extend(batch.sites.drain(..).map(|site| site.instruction));
        for &(module, ip, index) in places {
            let each = &self.all[index as usize];
            let decoded = Decoder::with_ip(64, each.bytes(), ip.0, DecoderOptions::NONE).decode();
            if each.is_site {
                let mut instruction =
                    self.spare_texts.pop().unwrap_or_else(|| String::with_capacity(40));
                instruction.clear();
                self.formatter.format(&decoded, &mut instruction);
                batch.sites.push(Site {
                    id: SiteId(index),
                    module,
                    ip,
                    instruction,
                    location: LocationId::default(),
                    loads: each.loads,
                    stores: each.stores,
                    basis: self.basis,
                });
            }
            batch.instructions.push(Instruction {
                module,
                ip,
                length: decoded.len() as u8,
                executions: each.executions,
                time_ns: self.is_timed.then_some(each.time_ns as u64),
                time_samples: each.time_samples,
                added: each.added / each.executions.max(1) as f32,
                page_faults: self.has_faults.then_some(each.page_faults),
                site: each.is_site.then_some(SiteId(index)),
                location: None,
                semantics: describe(&decoded),
            });
        }
    }
}

fn locate(batch: &mut CodeBatch, modules: &[ModuleSymbols], sources: &mut SourceMap) {
    let mut sites = batch.sites.iter_mut();
    for each in &mut batch.instructions {
        if each.site.is_some() || each.time_samples > 0 {
            let location = sources.locate(each.module, &modules[each.module.index()], each.ip);
            each.location = Some(location);
            if let Some(site) = each.site.and_then(|_| sites.next()) {
                site.location = location;
            }
        }
    }
}
