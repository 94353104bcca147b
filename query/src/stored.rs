//! A finished run, read back for another analysis.

use crate::Machine;
use crate::huge_pages;
use crate::run::Run;
use crate::source::Source;
use memlens_store::rows::*;
use memlens_store::{Catalog, IndexedFile, Result, RunFile, RunId, StoredBursts};

/// Beyond this many sampled accesses, an even selection of the bursts is read.
const MOST_ACCESSES: u64 = 8 << 20;

pub struct Stored {
    /// With the machine that it was priced for, and only its hot code.
    pub run: Run,
    pub bursts: StoredBursts,
    /// The trace's own, or else by the sites' patterns.
    pub classes: Vec<SiteClass>,
    /// Whether the trace came with classes.
    pub is_classed: bool,
    pub file: RunFile,
}

impl Stored {
    pub fn read(catalog: &Catalog, id: RunId) -> Result<Self> {
        let file = RunFile::open(catalog.store(), id)?;
        let without_text = |IndexedFile { id, path, is_project, .. }| SourceFile {
            id,
            path,
            is_project,
            text: None,
        };
        let files = catalog.files(id)?.into_iter().map(without_text).collect();
        let source = Source::new(files, file.locations()?);
        let machine = Machine::of_run(&file.info()?);
        let mut classes = file.site_classes()?;
        let is_classed = !classes.is_empty();
        if !is_classed {
            classes.extend(file.site_patterns()?.into_iter().map(|(site, pattern)| {
                let class = match pattern {
                    Pattern::Constant => LoadClass::Constant,
                    Pattern::Strided => LoadClass::Strided,
                    Pattern::Indirect | Pattern::Chase => LoadClass::Indirect,
                };
                SiteClass { site, class, skipped: 0 }
            }));
        }
        let mut run = Run::new(machine, source, file.sites()?, file.hot_code()?).classed(&classes);
        let bursts = file.bursts(MOST_ACCESSES)?;
        run.huge_shares =
            huge_pages::shares(&file.huge_pages()?, &bursts.bursts, &run.numbers, run.sites.len());
        Ok(Self { run, bursts, classes, is_classed, file })
    }
}
