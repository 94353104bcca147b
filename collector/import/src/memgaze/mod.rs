//! MemGaze's address traces, with the side files that give classes, source lines and call paths.

mod call_paths;
mod classes;
mod row;
mod samples;
mod side_files;
mod sites;
mod structure;
#[cfg(test)]
mod tests;
mod trace;

use super::{Family, Format, Input, Reader, Result, Rows};
use call_paths::CallPaths;
use classes::Classes;
pub(super) use {row::Row, row::Touch, samples::Samples, side_files::SideFiles};

pub static TRACE: Format = Format {
    name: "memgaze",
    title: "MemGaze .trace, ldlat text or MemCAMera trace",
    detect: row::is_trace,
    reader: Reader::Together(&FAMILY),
};

pub static CLASSES: Format = Format {
    name: "binanlys",
    title: "MemGaze .binanlys, with its trace",
    detect: classes::detect,
    reader: Reader::Together(&FAMILY),
};

pub static CALL_PATHS: Format = Format {
    name: "callpath",
    title: "MemGaze .callpath, with its trace",
    detect: call_paths::detect,
    reader: Reader::Together(&FAMILY),
};

pub static STRUCTURE: Format = Format {
    name: "hpcstruct",
    title: "HPCToolkit .hpcstruct, with a MemGaze trace",
    detect: structure::detect,
    reader: Reader::Together(&FAMILY),
};

static FAMILY: Family = Family { name: "memgaze", read };

fn read(inputs: &mut [Input], rows: &mut Rows<'_>) -> Result<()> {
    let Some((trace, given)) = inputs.split_first_mut() else { return Ok(()) };
    if !trace.is(&TRACE) {
        let cause = "it only describes a trace. Import the trace, and this file is found beside it";
        return Err(trace.error(cause));
    }
    rows.info.command = vec![trace.name.clone()];
    let side_files = SideFiles::new(trace);
    let sites = trace::read(trace, begin(&side_files, given, rows)?, rows)?;
    let mut found = side_files.file(STRUCTURE.name);
    let structure = given.iter_mut().find(|input| input.is(&STRUCTURE));
    sites.describe(trace, structure.or(found.as_mut()), rows)
}

/// A trace that has no rows yet. A side file that is given goes before one that is found.
pub(super) fn begin(
    side_files: &SideFiles,
    given: &mut [Input],
    rows: &mut Rows<'_>,
) -> Result<Samples> {
    let mut samples = Samples::default();
    samples.period = side_files.period();
    let [mut classes, mut paths] =
        [&CLASSES, &CALL_PATHS].map(|format| side_files.file(format.name));
    if let Some(input) = given.iter_mut().find(|input| input.is(&CLASSES)).or(classes.as_mut()) {
        samples.sites.classes = Classes::read(input, rows)?;
    }
    if let Some(input) = given.iter_mut().find(|input| input.is(&CALL_PATHS)).or(paths.as_mut()) {
        samples.paths = CallPaths::read(input, rows)?;
    }
    Ok(samples)
}
