//! The sink that gathers a run's rows, and in the end turns them into measures.

use crate::Machine;
use crate::evidence::Evidence;
use crate::measures::Measurer;
use crate::misses::Simulator;
use crate::rollup;
use crate::run::Run;
use crate::samples::Samples;
use crate::source::Source;
use memlens_store::rows::*;
use memlens_store::{Batch, Sink, SinkError};

/// Takes a run's rows, and in the end gives the measures of its sites, lines and functions.
pub struct Analysis {
    machine: Machine,
    files: Vec<SourceFile>,
    locations: Vec<Location>,
    sites: Vec<Site>,
    instructions: Vec<Instruction>,
    bursts: Vec<Burst>,
    /// Set once a complete stream has begun to arrive.
    simulator: Option<Simulator>,
}

impl Analysis {
    /// A machine that is not [plausible](Machine::is_plausible) gives way to a typical one.
    pub fn new(machine: Machine) -> Self {
        Self {
            machine: if machine.is_plausible() { machine } else { Machine::default() },
            files: Vec::new(),
            locations: Vec::new(),
            sites: Vec::new(),
            instructions: Vec::new(),
            bursts: Vec::new(),
            simulator: None,
        }
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Emits site measures, lines, project lines, functions and stats.
    pub fn finish(self, sink: &mut dyn Sink) -> Result<(), SinkError> {
        let source = Source::new(self.files, self.locations);
        let run = Run::new(self.machine, source, self.sites, self.instructions);
        let samples = Samples::new(&run, self.bursts);
        let (misses, footprints) = self.simulator.map(|simulator| simulator.finish(&run)).unzip();
        let evidence = Evidence::gather(&run, &samples, misses);
        let measurer = &mut Measurer::new(&evidence, footprints);

        sink.accept(Batch::SiteMeasures(&rollup::sites(&run, measurer)))?;
        let lines = rollup::lines(&run, measurer, |at| run.source.innermost_frame(at));
        sink.accept(Batch::Lines(&lines))?;
        let lines = rollup::lines(&run, measurer, |at| run.source.project_frame(at));
        sink.accept(Batch::ProjectLines(&lines))?;
        sink.accept(Batch::Functions(&rollup::functions(&run, measurer)))?;
        sink.accept(Batch::Stats(&stats(&evidence)))
    }
}

fn stats(evidence: &Evidence) -> Vec<Stat> {
    let unknown = (0..evidence.misses.len()).filter(|&site| evidence.misses[site].is_none());
    let accesses =
        unknown.clone().fold(0u64, |sum, s| sum.saturating_add(evidence.run.accesses(s)));
    [
        ("sites_without_samples", unknown.count() as u64),
        ("accesses_without_samples", accesses),
        ("accesses_of_unknown_sites", evidence.samples.strays),
    ]
    .map(|(name, value)| Stat { name: name.to_owned(), value })
    .into()
}

impl Sink for Analysis {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        match batch {
            Batch::Files(files) => self.files.extend(files.iter().map(|file| SourceFile {
                path: file.path.clone(),
                text: None,
                ..*file
            })),
            Batch::Locations(locations) => self.locations.extend_from_slice(locations),
            Batch::Sites(sites) => self
                .sites
                .extend(sites.iter().map(|site| Site { instruction: String::new(), ..*site })),
            Batch::Instructions(instructions) => self.instructions.extend_from_slice(instructions),
            Batch::Bursts(bursts) => self.bursts.extend_from_slice(bursts),
            Batch::Stream { pid, thread, accesses } => self
                .simulator
                .get_or_insert_with(|| Simulator::new(&self.machine))
                .feed(pid, thread, accesses),
            _ => {}
        }
        Ok(())
    }
}
