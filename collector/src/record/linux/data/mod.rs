//! Objects and calling contexts: hooks and unwinding while the program runs, and rows afterwards.

mod allocators;
mod blocks;
mod contexts;
mod follower;
mod mappings;
mod objects;
mod places;
mod unwind;

pub use follower::Follower;

use contexts::Contexts;
use memlens_rows::{
    AnalysisInput, Batch, BurstObjects, Instruction, Sink, SinkError, Stat, StatCount,
};
use memlens_symbols::{ModuleSymbols, SourceMap};
use memlens_tracer::Trace;
use objects::Objects;
use places::{Places, SiteFacts};

/// Gathers what objects and contexts need while the other rows go by.
pub struct DataRows<'a> {
    trace: &'a Trace,
    /// By site.
    sites: Vec<Option<SiteFacts>>,
}

impl<'a> DataRows<'a> {
    pub fn new(trace: &'a Trace) -> Self {
        Self { trace, sites: vec![None; trace.instructions.len()] }
    }

    pub fn add_sites(&mut self, instructions: &[Instruction]) {
        for each in instructions {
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
        let (contexts, spans, rootless) = Contexts::of(trace, &self.sites, &mut places);
        sink.accept(Batch::Contexts(&contexts))?;
        sink.accept(Batch::ContextSpans(&spans))?;
        sink.analyze(AnalysisInput::Expressions(&places.expressions(&self.sites)))?;

        let mut objects = Objects::new(data, &mut places);
        let fixed = objects.of_sites(&self.sites, &trace.instructions);
        for (burst, attribution) in trace.bursts.iter().zip(&trace.attributions) {
            let (burst, objects) = (burst.id, objects.of_burst(&burst.accesses, attribution));
            sink.analyze(AnalysisInput::BurstObjects(&[BurstObjects { burst, objects }]))?;
        }
        sink.accept(Batch::FileMappings(&mappings::of_bursts(trace)))?;
        sink.analyze(AnalysisInput::SiteObjects(&fixed))?;
        sink.accept(Batch::Objects(&objects.rows))?;
        let stat =
            (rootless > 0).then_some(StatCount { name: Stat::IncompleteStacks, value: rootless });
        sink.accept(Batch::Stats(stat.as_slice()))
    }
}
