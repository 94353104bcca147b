//! The public views as a folder of Parquet.

use crate::render::tell;
use crate::sessions;
use anyhow::Result;
use memlens_report::wording::bytes;
use memlens_store::fleet::{Exported, Exporter};
use memlens_store::{Catalog, RunId};
use std::path::Path;

pub fn export(catalog: &Catalog, runs: &[RunId], folder: &Path) -> Result<()> {
    let exporter = Exporter::create(folder)?;
    for &run in runs {
        let open = || sessions::over_run(catalog.store(), &catalog.run(Some(&run.to_string()))?);
        let Some(session) = sessions::unless_removed(catalog.store(), run, open())? else {
            continue;
        };
        let Exported { id, bytes: written } = exporter.add(&session, run)?;
        let size = written.map_or("already there".into(), bytes);
        tell(&format!("run {run} is run {id} of {} ({size})", folder.display()));
    }
    Ok(())
}
