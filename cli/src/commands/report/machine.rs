//! `report --machine`

use super::{By, Frame, code};
use anyhow::{Context, Result, anyhow};
use memlens_model::repricing::Repricing;
use memlens_report::slice::Slice;
use memlens_report::wording::{duration, modelled_for};
use memlens_rows::Machine;
use memlens_store::{Catalog, Filter, Run, Scope};
use std::io::Read;
use std::path::Path;

const MAX_BYTES: u64 = 1 << 20;

pub fn write(
    path: &Path,
    by: By,
    mut frame: Frame<'_>,
    catalog: &Catalog,
    filter: Filter,
) -> Result<()> {
    if !matches!(by, By::Line | By::Function) {
        let message = "--machine prices --by line and --by function\n";
        clap::Error::raw(clap::error::ErrorKind::ArgumentConflict, message).exit();
    }
    let id = frame.run.id;
    let (repricing, label) = reprice(path, catalog, frame.run)?;
    match frame.output.format.is_data() {
        true => frame.notes.insert(0, label),
        false => {
            frame.only =
                Some(frame.only.iter().fold(label, |label, only| format!("{label} {only}")))
        }
    }
    let slice = (!filter.is_all()).then(|| Slice::read(catalog, id, filter)).transpose()?;
    if by == By::Line {
        let mut rows =
            slice.map_or_else(|| catalog.lines(id, Scope::Project), |s| Ok(s.lines()))?;
        repricing.lines(&mut rows);
        return code::lines(frame, catalog, rows);
    }
    let mut rows = slice.map_or_else(|| catalog.functions(id), |slice| Ok(slice.functions()))?;
    repricing.functions(&mut rows);
    code::functions(frame, catalog, rows)
}

/// Also gives the label for the report.
fn reprice(path: &Path, catalog: &Catalog, run: &Run) -> Result<(Repricing, String)> {
    let name = path.display();
    let mut text = String::new();
    (std::fs::File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_string(&mut text)))
        .with_context(|| format!("cannot read --machine {name}"))?;
    let machine = Machine::of_run(&run.info).overlaid(&text).map_err(|cause| {
        anyhow!(
            "--machine {name}: {cause}. `memlens calibrate --show --format json` prints an example"
        )
    })?;
    let mut label = modelled_for(&machine, &name.to_string());
    if let Some(cost) = run.totals.cost_ns {
        label += &format!(" As recorded, the whole run's memory cost is {}.", duration(cost));
    }
    let repricing = memlens_report::stored::repricing(catalog, run.id, machine)?;
    let repricing = repricing.with_context(|| {
        format!("run {} has no bursts of addresses to model another machine from", run.id)
    })?;
    Ok((repricing, label))
}
