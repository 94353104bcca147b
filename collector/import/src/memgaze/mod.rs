//! MemGaze's address traces, with the side files that give classes, source lines and call paths.

mod beside;
mod call_paths;
mod classes;
mod row;
mod samples;
mod sites;
mod structure;
#[cfg(test)]
mod tests;
mod trace;

use super::{Family, Format, Input, Reader, Result, Rows};
pub(super) use {
    beside::Beside,
    call_paths::CallPaths,
    classes::Classes,
    row::{Row, Touch},
    samples::Samples,
    sites::Sites,
};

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
    let [mut trace, mut classes, mut paths, mut structure] = [None, None, None, None];
    for input in inputs {
        let slot = match input {
            _ if input.is(&CLASSES) => &mut classes,
            _ if input.is(&CALL_PATHS) => &mut paths,
            _ if input.is(&STRUCTURE) => &mut structure,
            _ => &mut trace,
        };
        *slot = Some(input);
    }
    let Some(trace) = trace else {
        let cause = "it only describes a trace. Import the trace, and this file is found beside it";
        return classes.or(paths).or(structure).map_or(Ok(()), |input| Err(input.error(cause)));
    };
    rows.info.command = vec![trace.name.clone()];
    let beside = Beside::new(trace);
    let [mut own_classes, mut own_paths, mut own_structure] =
        [&CLASSES, &CALL_PATHS, &STRUCTURE].map(|format| beside.file(format.name));
    let classes = classes.or(own_classes.as_mut()).map(|input| Classes::read(input, rows));
    let paths = paths.or(own_paths.as_mut()).map(|input| CallPaths::read(input, rows));
    let (classes, paths) = (classes.transpose()?, paths.transpose()?.unwrap_or_default());
    let sites = trace::read(trace, classes.unwrap_or_default(), paths, beside.period(), rows)?;
    sites.describe(trace, structure.or(own_structure.as_mut()), rows)
}
