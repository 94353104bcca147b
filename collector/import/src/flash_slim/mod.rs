//! What Flash-SLiM and LiteRT's benchmark write about a run.

mod generation;
mod litert;
mod litert_zones;
mod phases;
mod power;
mod summary;

use super::{Family, Format, Head, Input, Reader, Result, Rows};
use memlens_rows::{Zone, ZoneKind};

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
    for input in inputs {
        let import = match input {
            _ if input.is(&LITERT) => litert_zones::import,
            _ if input.is(&OPERATORS) => summary::import_operators,
            _ if input.is(&PHASES) => phases::import,
            _ if input.is(&POWER) => power::import,
            _ => generation::import,
        };
        import(input, rows)?;
    }
    Ok(())
}

/// A zone that has none inside it.
fn leaf_zone(kind: ZoneKind, name: &str, duration_ns: u64) -> Zone {
    let (duration_ns, self_ns) = (Some(duration_ns), Some(duration_ns));
    Zone { kind, name: name.into(), duration_ns, self_ns, ..Zone::default() }
}
