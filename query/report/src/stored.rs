//! Reads a finished run back for another analysis.

use crate::error::{Error, Result};
use memlens_model::Stored;
use memlens_model::locality::{Extras, Locality};
use memlens_model::repricing::Repricing;
use memlens_model::source::Source;
use memlens_rows::*;
use memlens_store::{Catalog, IndexedFile, RunFile, RunId, StoredBursts};

/// Beyond this many sampled accesses, an even selection of the bursts is read.
const MOST_ACCESSES: u64 = 8 << 20;

/// The analyses of a finished run need no source text.
pub fn source(files: impl IntoIterator<Item = IndexedFile>, locations: Vec<Location>) -> Source {
    let without_text =
        |IndexedFile { id, path, is_project, .. }| SourceFile { id, path, is_project, text: None };
    Source::new(files.into_iter().map(without_text).collect(), locations)
}

/// Also returns in how many bursts one was read.
fn read(catalog: &Catalog, id: RunId, file: &RunFile) -> Result<(Stored, u64)> {
    let mut classes = file.table::<SiteClass>()?;
    if classes.is_empty() {
        classes.extend(file.site_patterns()?.into_iter().map(|(site, pattern)| {
            let class = match pattern {
                Pattern::Constant => LoadClass::Constant,
                Pattern::Strided => LoadClass::Strided,
                Pattern::Indirect | Pattern::Chase => LoadClass::Indirect,
            };
            SiteClass { site, class, skipped: 0 }
        }));
    }
    let StoredBursts { bursts, one_in } = file.bursts(MOST_ACCESSES)?;
    let stored = Stored {
        machine: Machine::of_run(&file.info()?),
        source: source(catalog.files(id)?, file.locations()?),
        sites: file.sites()?,
        hot_code: file.table()?,
        classes,
        bursts,
        huge_pages: file.table()?,
    };
    Ok((stored, one_in))
}

pub fn repricing(catalog: &Catalog, id: RunId, machine: Machine) -> Result<Repricing> {
    let file = RunFile::open(catalog.store(), id)?;
    Repricing::new(read(catalog, id, &file)?.0, machine).ok_or(Error::NoBursts(id))
}

/// Only the accesses of `functions` are asked about, if any are named.
pub fn locality(catalog: &Catalog, id: RunId, functions: &[String]) -> Result<Locality> {
    let file = RunFile::open(catalog.store(), id)?;
    let (stored, one_in) = read(catalog, id, &file)?;
    let extras = Extras {
        functions: catalog.functions(id)?,
        contexts: file.contexts()?,
        context_spans: file.context_spans()?,
        footprint_bytes: file.footprint_bytes()?,
        stats: catalog.stats(id)?,
        is_classed: !file.table::<SiteClass>()?.is_empty(),
        one_in,
    };
    Locality::new(stored, extras, functions)?.ok_or(Error::NoAddresses(id))
}
