//! Objects and calling contexts: hooks and unwinding while the program runs, and rows afterwards.

mod allocators;
mod blocks;
mod contexts;
mod follower;
mod kept;
mod mappings;
mod objects;
mod places;
mod unwind;

pub use follower::Follower;

use contexts::Contexts;
use kept::{Sampled, SiteFacts};
use memlens_rows::{
    AnalysisInput, Batch, BurstObjects, Instruction, Sink, SinkError, Stat, StatCount,
};
use memlens_symbols::{ModuleSymbols, SourceMap};
use memlens_tracer::{self as tracer, Data};
use objects::Objects;
use places::Places;

/// Gathers what objects and contexts need while the other rows go by.
pub struct DataRows {
    bursts: Vec<Sampled>,
    /// By site.
    sites: Vec<Option<SiteFacts>>,
}

impl DataRows {
    pub fn new(bursts: &[tracer::Burst], instructions: usize) -> Self {
        let keep = |burst: &tracer::Burst| Sampled {
            accesses: burst.accesses.iter().map(|access| (access.site, access.address)).collect(),
            attribution: burst.attribution.read(burst.accesses.len()),
        };
        Self { bursts: bursts.iter().map(keep).collect(), sites: vec![None; instructions] }
    }

    pub fn add_sites(&mut self, instructions: &[Instruction]) {
        for each in instructions {
            if let Some((site, location)) = each.site.zip(each.location) {
                let (module, ip, executions) = (each.module.0, each.ip, each.executions);
                self.sites[site.index()] = Some(SiteFacts { module, ip, location, executions });
            }
        }
    }

    pub fn emit(
        self,
        data: &Data,
        code: &[tracer::Instruction],
        modules: &[ModuleSymbols],
        sources: &mut SourceMap,
        sink: &mut dyn Sink,
    ) -> Result<(), SinkError> {
        let mut places = Places::new(modules, sources);
        let (contexts, spans, rootless) =
            Contexts::of(&self.bursts, &self.sites, data, &mut places);
        sink.accept(Batch::Contexts(&contexts))?;
        sink.accept(Batch::ContextSpans(&spans))?;
        sink.analyze(AnalysisInput::Expressions(&places.expressions(&self.sites)))?;

        let mut objects = Objects::new(data, &mut places);
        let fixed = objects.of_sites(&self.sites, code);
        for (burst, sampled) in (0..).zip(&self.bursts) {
            let objects = objects.of_burst(sampled);
            sink.analyze(AnalysisInput::BurstObjects(&[BurstObjects { burst, objects }]))?;
        }
        sink.accept(Batch::FileMappings(&mappings::of_bursts(&self.bursts, data)))?;
        sink.analyze(AnalysisInput::SiteObjects(&fixed))?;
        sink.accept(Batch::Objects(&objects.rows))?;
        let stat =
            (rootless > 0).then_some(StatCount { name: Stat::IncompleteStacks, value: rootless });
        sink.accept(Batch::Stats(stat.as_slice()))
    }
}
