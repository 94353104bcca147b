//! Turns a finished trace into batches of rows.

use crate::semantics::describe;
use crate::symbols::{ModuleSymbols, SourceMap};
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
use memlens_store::rows::{
    Access, AccessKind, Basis, Burst, Instruction, ModuleId, Site, SiteId, Stat, Thread,
};
use memlens_store::{Batch, Sink, SinkError};
use memlens_tracer::{self as tracer, Trace};

const INSTRUCTIONS_PER_BATCH: usize = 8192;
const ACCESSES_PER_BATCH: usize = 1 << 17;

pub fn access(access: &tracer::Access) -> Access {
    let kind = match access.kind {
        tracer::AccessKind::Load => AccessKind::Load,
        tracer::AccessKind::Store => AccessKind::Store,
        tracer::AccessKind::Prefetch => AccessKind::Prefetch,
    };
    Access {
        addr: access.address,
        site: SiteId(access.site),
        size: access.size,
        kind,
        operand: access.operand,
    }
}

pub fn emit(
    mut trace: Trace,
    modules: &[ModuleSymbols],
    basis: Basis,
    sink: &mut dyn Sink,
) -> Result<(), SinkError> {
    emit_bursts(std::mem::take(&mut trace.bursts), sink)?;
    let module_rows: Vec<_> =
        modules.iter().zip(0..).map(|(symbols, id)| symbols.row(ModuleId(id))).collect();
    sink.accept(Batch::Modules(&module_rows))?;
    let mut sources = SourceMap::default();
    emit_code(&trace.instructions, modules, basis, &mut sources, sink)?;
    let (files, locations, mut stats) = sources.finish();
    sink.accept(Batch::Files(&files))?;
    sink.accept(Batch::Locations(&locations))?;

    let thread = |thread: tracer::Thread| Thread {
        pid: thread.pid,
        thread: thread.thread,
        process: thread.process,
        name: thread.name,
        loads: Some(thread.loads),
        stores: Some(thread.stores),
        time_ns: thread.time_ns.map(|time| time as u64),
    };
    sink.accept(Batch::Threads(&trace.threads.drain(..).map(thread).collect::<Vec<_>>()))?;
    let counted = trace.stats.iter().filter(|(_, value)| **value > 0);
    stats.extend(counted.map(|(name, &value)| Stat { name: name.to_string(), value }));
    sink.accept(Batch::Stats(&stats))
}

fn emit_bursts(bursts: Vec<tracer::Burst>, sink: &mut dyn Sink) -> Result<(), SinkError> {
    let (mut batch, mut size) = (Vec::new(), 0);
    for (burst, id) in bursts.into_iter().zip(0..) {
        size += burst.accesses.len();
        let tracer::Burst { pid, thread, time, weight, accesses } = burst;
        let accesses = accesses.into_iter().map(|each| access(&each)).collect();
        batch.push(Burst {
            id,
            pid,
            thread,
            cpu: None,
            time_ns: Some(time.as_nanos() as u64),
            weight,
            accesses,
        });
        if size >= ACCESSES_PER_BATCH {
            sink.accept(Batch::Bursts(&batch))?;
            (batch, size) = (Vec::new(), 0);
        }
    }
    sink.accept(Batch::Bursts(&batch))
}

fn emit_code(
    all: &[tracer::Instruction],
    modules: &[ModuleSymbols],
    basis: Basis,
    sources: &mut SourceMap,
    sink: &mut dyn Sink,
) -> Result<(), SinkError> {
    let timed = all.iter().any(|instruction| instruction.time_samples > 0);
    let ran =
        all.iter().zip(0..).filter(|(each, _)| each.executions > 0 || each.loads + each.stores > 0);
    let place = |each: &tracer::Instruction| modules[each.module as usize].address_of(each.offset);
    let mut order: Vec<(u32, u64, u32)> =
        ran.map(|(each, index)| (each.module, place(each), index)).collect();
    order.sort_unstable();
    let mut formatter = formatter();
    let (mut sites, mut instructions) = (Vec::new(), Vec::new());
    for batch in order.chunks(INSTRUCTIONS_PER_BATCH) {
        for &(module, ip, index) in batch {
            let (each, module) = (&all[index as usize], ModuleId(module));
            let decoded = Decoder::with_ip(64, each.bytes(), ip, DecoderOptions::NONE).decode();
            let location = (each.is_site || each.time_samples > 0)
                .then(|| sources.locate(module, &modules[module.index()], ip));
            if let Some(location) = location.filter(|_| each.is_site) {
                let mut instruction = String::with_capacity(32);
                formatter.format(&decoded, &mut instruction);
                let (loads, stores) = (each.loads, each.stores);
                sites.push(Site {
                    id: SiteId(index),
                    module,
                    ip,
                    instruction,
                    location,
                    loads,
                    stores,
                    basis,
                });
            }
            instructions.push(Instruction {
                module,
                ip,
                length: decoded.len() as u8,
                executions: each.executions,
                time_ns: timed.then_some(each.time_ns as u64),
                time_samples: each.time_samples,
                site: each.is_site.then_some(SiteId(index)),
                location,
                semantics: describe(&decoded),
            });
        }
        sink.accept(Batch::Sites(&sites))?;
        sink.accept(Batch::Instructions(&instructions))?;
        sites.clear();
        instructions.clear();
    }
    Ok(())
}

/// Close to `objdump -M intel`.
fn formatter() -> IntelFormatter {
    let mut formatter = IntelFormatter::new();
    let options = formatter.options_mut();
    options.set_hex_prefix("0x");
    options.set_hex_suffix("");
    options.set_uppercase_hex(false);
    options.set_branch_leading_zeros(false);
    options.set_space_after_operand_separator(true);
    formatter
}
