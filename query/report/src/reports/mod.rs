//! The reports, and the choice among them. Each is a function that returns a [`Sheet`].

pub mod annotate;
pub mod callers;
pub mod code;
mod contexts;
pub mod costliest;
pub mod diff;
pub mod fleet;
pub mod footprint;
pub mod loads;
pub mod machine;
pub mod model;
pub mod objects;
pub mod overview;
pub mod phases;
mod request;
pub mod runs;
pub mod scores;
pub mod summary;
pub mod tasks;
pub mod zones;

pub use request::{By, Request};

use crate::error::{Error, Result};
use crate::sheet::{Note, Sheet};
use crate::slice::Slice;
use crate::subset::Subset;
use crate::wording::{duration, modelled_for, warnings};
use costliest::Costliest;
use memlens_model::repricing::Repricing;
use memlens_rows::{Machine, Totals, ZoneKind};
use memlens_store::{Filter, RunFile, Scope, ZoneFilter};

/// `each_call` gives zones and operators a row for each call.
pub fn of_run<'a>(
    request: &Request<'a>,
    by: By,
    subset: &Subset,
    each_call: bool,
) -> Result<Sheet<'a>> {
    let Request { catalog, run, .. } = *request;
    let file = || RunFile::open(catalog.store(), run.id);
    let accesses = || subset.of_accesses(catalog, run.id);
    let of_zones = Request { only: subset.describe_for_zones(), ..request.clone() };
    let sheet = match by {
        By::Line if run.totals == Totals::default() && catalog.functions(run.id)?.is_empty() => {
            let overview = overview::sheet(&of_zones, &file()?, subset.of_zones(catalog, run.id)?)?;
            overview.map_or_else(|| of_code(request, by, subset, None), Ok)?
        }
        By::Line | By::Function => of_code(request, by, subset, None)?,
        By::Object => objects::sheet(request, &file()?, &accesses()?)?,
        By::Context => contexts::sheet(request, &file()?, &accesses()?)?,
        By::Caller => {
            let filter = accesses()?;
            callers::sheet(
                request,
                &file()?,
                &Slice::read(catalog, run.id, filter.clone())?,
                &filter,
            )?
        }
        By::Thread | By::Process => {
            let slice = Slice::read(catalog, run.id, accesses()?)?;
            tasks::sheet(request, &slice, by).caveats(slice.unplaced_note(&run.totals))
        }
        By::Phase if !subset.is_only_phases() => return Err(Error::PartsOfPhases),
        By::Phase => {
            let costliest = Costliest::read(catalog, run, ZoneKind::Phase)?;
            phases::sheet(request, &file()?, subset, costliest)?
        }
        By::Zone | By::Op => {
            let (operators, filter) = (by == By::Op, subset.of_zones(catalog, run.id)?);
            zones::Zones::read(&file()?, ZoneFilter { operators, each_call, ..filter })?
                .sheet(&of_zones)
        }
    };
    Ok(sheet.caveats(warnings(&catalog.stats(run.id)?)))
}

/// The lines or functions, priced for a `machine` that the file `name` describes.
pub fn on_machine<'a>(
    request: &Request<'a>,
    by: By,
    subset: &Subset,
    machine: Machine,
    name: &str,
) -> Result<Sheet<'a>> {
    let Request { catalog, run, .. } = *request;
    let mut label = modelled_for(&machine, name);
    if let Some(cost) = run.totals.cost_ns {
        label += &format!(" As recorded, the whole run's memory cost is {}.", duration(cost));
    }
    let repricing = crate::stored::repricing(catalog, run.id, machine)?;
    let only = request.only.as_ref().map_or(label.clone(), |only| format!("{label} {only}"));
    let request = Request { only: Some(only), ..request.clone() };
    let mut sheet = of_code(&request, by, subset, Some(&repricing))?;
    sheet.notes.push(Note::for_data(label));
    Ok(sheet.caveats(warnings(&catalog.stats(run.id)?)))
}

fn of_code<'a>(
    request: &Request<'a>,
    by: By,
    subset: &Subset,
    repricing: Option<&Repricing>,
) -> Result<Sheet<'a>> {
    let Request { catalog, run, .. } = *request;
    let filter = subset.of_accesses(catalog, run.id)?;
    let slice = (!filter.is_all()).then(|| Slice::read(catalog, run.id, filter)).transpose()?;
    let slice = slice.as_ref();
    let sheet = if by == By::Line {
        let all = || catalog.lines(run.id, Scope::Project);
        let mut rows = slice.map_or_else(all, |slice| Ok(slice.lines()))?;
        if let Some(repricing) = repricing {
            repricing.lines(&mut rows);
            match slice {
                Some(slice) => slice.charge(&mut rows),
                None => Slice::read(catalog, run.id, Filter::default())?.charge(&mut rows),
            }
        }
        code::lines(request, rows)?
    } else {
        let mut rows = slice.map_or_else(|| catalog.functions(run.id), |it| Ok(it.functions()))?;
        repricing.inspect(|repricing| repricing.functions(&mut rows));
        code::functions(request, rows)?
    };
    Ok(sheet.caveats(slice.and_then(|slice| slice.unplaced_note(&run.totals))))
}
