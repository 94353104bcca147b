//! The rows of a finished run that another analysis starts from.

use crate::huge_pages;
use crate::run::Run;
use crate::source::Source;
use memlens_rows::*;

pub struct Stored {
    /// The one that it was priced for.
    pub machine: Machine,
    pub source: Source,
    pub sites: Vec<Site>,
    pub hot_code: Vec<Instruction>,
    /// The trace's own, or else by the sites' patterns.
    pub classes: Vec<SiteClass>,
    pub bursts: Vec<Burst>,
    pub huge_pages: Vec<HugePages>,
}

impl Stored {
    pub(crate) fn into_run(self) -> (Run, Vec<Burst>) {
        let mut run =
            Run::new(self.machine, self.source, self.sites, self.hot_code).classed(&self.classes);
        run.huge_shares =
            huge_pages::shares(&self.huge_pages, &self.bursts, &run.numbers, run.sites.len());
        (run, self.bursts)
    }
}
