//! What Flash-SLiM and LiteRT's benchmark write about a run.

mod generation;
pub mod litert;
mod litert_zones;
mod phases;
mod power;
pub mod summary;

use super::{Family, Format, Head, Input, Reader, Result, Rows};

static FAMILY: Family = Family { name: "flash-slim", read };

pub static LITERT: Format = Format {
    name: "litert",
    title: "LiteRT benchmark profiles, raw or repaired",
    detect: |head| head.lines().any(|line| litert::header(line).is_some()),
    reader: Reader::Together(&FAMILY),
};

pub static OPERATORS: Format = Format {
    name: "flash-slim-ops",
    title: "Flash-SLiM operator profiles",
    detect: |head| first_summed(head).is_some_and(|row| row.key().is_some()),
    reader: Reader::Together(&FAMILY),
};

pub static PHASES: Format = Format {
    name: "flash-slim-phases",
    title: "Flash-SLiM phase reports",
    detect: |head| first_summed(head).is_some(),
    reader: Reader::Together(&FAMILY),
};

pub static POWER: Format = Format {
    name: "flash-slim-power",
    title: "Flash-SLiM power logs",
    detect: |head| power::UNITS.iter().any(|(name, _)| head.has_columns(&[power::TIME, name])),
    reader: Reader::Together(&FAMILY),
};

pub static GENERATION: Format = Format {
    name: "flash-slim-log",
    title: "Flash-SLiM text generation logs",
    detect: |head| head.lines().any(|line| generation::metric(line).is_some()),
    reader: Reader::Together(&FAMILY),
};

fn first_summed(head: &Head<'_>) -> Option<summary::Summed> {
    let mut table = head.lines().skip_while(|line| !summary::is_header(line)).skip(1);
    summary::Summed::parse(table.next()?)
}

fn read(inputs: &mut [Input], rows: &mut Rows<'_>) -> Result<()> {
    if inputs.iter().all(|input| input.is(&LITERT)) {
        rows.info.source = LITERT.name.into();
    }
    inputs.iter_mut().try_for_each(|input| match () {
        () if input.is(&LITERT) => litert_zones::send(&litert::read(input, rows)?, rows),
        () if input.is(&OPERATORS) => summary::import_operators(input, rows),
        () if input.is(&PHASES) => phases::import(input, rows),
        () if input.is(&POWER) => power::import(input, rows),
        () => generation::import(input, rows),
    })
}

/// The run lasts at least until `end_ns`.
fn extend_run(rows: &mut Rows<'_>, end_ns: i64) {
    rows.info.wall_ns = rows.info.wall_ns.max(end_ns.try_into().ok());
}
