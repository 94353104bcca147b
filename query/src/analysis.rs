//! The sink that gathers a run's rows, and the order in which the analyses then work on them.

use crate::Machine;
use memlens_store::rows::*;
use memlens_store::{Batch, Sink, SinkError};

/// Takes a run's rows, and in the end gives the measures of its sites, lines and functions.
pub struct Analysis {
    machine: Machine,
    sites: Vec<Site>,
}

impl Analysis {
    pub fn new(machine: Machine) -> Self {
        Self { machine, sites: Vec::new() }
    }

    pub fn machine(&self) -> &Machine {
        &self.machine
    }

    /// Emits site measures, lines, project lines, functions and stats.
    pub fn finish(self, sink: &mut dyn Sink) -> Result<(), SinkError> {
        let counts = |site: &Site| SiteMeasures {
            site: site.id,
            measures: Measures { loads: site.loads, stores: site.stores, ..Measures::default() },
        };
        sink.accept(Batch::SiteMeasures(&self.sites.iter().map(counts).collect::<Vec<_>>()))
    }
}

impl Sink for Analysis {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        if let Batch::Sites(sites) = batch {
            self.sites.extend_from_slice(sites);
        }
        Ok(())
    }
}
