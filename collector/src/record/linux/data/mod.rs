//! Objects and calling contexts: hooks and unwinding while the program runs, and rows afterwards.

mod allocators;
mod blocks;
mod calls;
mod contexts;
mod follower;
mod garbage;
mod mappings;
mod objects;
mod places;
mod seen_calls;
mod stacks;
mod tail_calls;
mod unwind;
mod workers;

pub use follower::Follower;

use memlens_rows::{
    AnalysisInput, Batch, BurstOrigins, Instruction, Sink, SinkError, Stat, StatCount,
};
use memlens_symbols::{ModuleSymbols, SourceMap};
use memlens_tracer::Trace;
use objects::Objects;
use places::{Places, SiteFacts};
use stacks::Stacks;
use tail_calls::Transfers;

/// Gathers what objects and contexts need while the other rows go by.
pub struct DataRows<'a> {
    trace: &'a Trace,
    /// By site.
    sites: Vec<Option<SiteFacts>>,
    transfers: Transfers,
}

impl<'a> DataRows<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, sites: vec![None; trace.instructions.len()], transfers: Transfers::default() }
    }

    pub fn add_sites(&mut self, instructions: &[Instruction]) {
        for each in instructions {
            self.transfers.add(each);
            if let Some((site, location)) = each.site.zip(each.location) {
                let (module, ip, executions) = (each.module, each.ip, each.executions);
                self.sites[site.index()] = Some(SiteFacts { module, ip, location, executions });
            }
        }
    }

    pub fn emit(
        self,
        modules: &[ModuleSymbols],
        sources: &mut SourceMap,
        sink: &mut dyn Sink,
    ) -> Result<(), SinkError> {
        let (trace, data) = (self.trace, &self.trace.data);
        let mut places = Places::new(modules, sources);
        let stacks = Stacks::of(trace, &self.sites, &self.transfers, &mut places);
        sink.accept(Batch::Calls(&stacks.calls))?;
        sink.accept(Batch::Contexts(&stacks.contexts))?;
        sink.accept(Batch::ContextSpans(&stacks.spans))?;
        sink.analyze(AnalysisInput::TimeSamples(&stacks.time_samples))?;
        sink.analyze(AnalysisInput::Expressions(&places.expressions(&self.sites)))?;

        let mut objects = Objects::new(data, &mut places);
        let fixed = objects.of_sites(&self.sites, &trace.instructions);
        for ((burst, attribution), calls) in
            trace.bursts.iter().zip(&trace.attributions).zip(stacks.burst_calls)
        {
            let (burst, objects) = (burst.id, objects.of_burst(&burst.accesses, attribution));
            sink.analyze(AnalysisInput::BurstOrigins(&BurstOrigins { burst, objects, calls }))?;
        }
        sink.accept(Batch::FileMappings(&mappings::of_bursts(trace)))?;
        sink.analyze(AnalysisInput::SiteObjects(&fixed))?;
        sink.accept(Batch::Objects(&objects.rows))?;
        let stat = Some(StatCount { name: Stat::IncompleteStacks, value: stacks.incomplete })
            .filter(|stat| stat.value > 0);
        sink.accept(Batch::Stats(stat.as_slice()))
    }
}
