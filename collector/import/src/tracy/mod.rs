//! Tracy's captures, saved or live, and what its `csvexport` makes of them.

mod csv;
mod csv_row;
mod file;
pub mod live;
mod lz4;
mod output;

use super::tt_metal::{self, Operators};
use super::{Family, Format, Input, Reader, Result, Rows};

/// tt-metal profiles with Tracy, so its files belong here too.
pub(super) static FAMILY: Family = Family { name: "tracy", read };

pub static CAPTURE: Format = Format {
    name: "tracy",
    title: "Tracy captures (.tracy), from 0.10",
    detect: |head| file::is_capture(head.bytes),
    reader: Reader::Together(&FAMILY),
};

pub static ZONES: Format = Format {
    name: "tracy-zones",
    title: "Tracy csvexport -u, also of Tenstorrent's fork",
    detect: |head| head.has_columns(&csv::ZONES),
    reader: Reader::Together(&FAMILY),
};

pub static TOTALS: Format = Format {
    name: "tracy-totals",
    title: "Tracy csvexport, by default and with -e",
    detect: |head| head.has_columns(&csv::TOTALS),
    reader: Reader::Together(&FAMILY),
};

pub static GPU_ZONES: Format = Format {
    name: "tracy-gpu",
    title: "Tracy csvexport -g",
    detect: |head| head.has_columns(&csv::GPU_ZONES),
    reader: Reader::Together(&FAMILY),
};

pub static MESSAGES: Format = Format {
    name: "tracy-messages",
    title: "Tracy csvexport -m, and tt-metal's op data",
    detect: |head| head.has_columns(&csv::MESSAGES) || csv::has_no_messages(head),
    reader: Reader::Together(&FAMILY),
};

fn read(inputs: &mut [Input], rows: &mut Rows<'_>) -> Result<()> {
    let name_of = |format| inputs.iter().find(|input| input.is(format)).map(|it| it.name.clone());
    let (capture, zones) = (name_of(&CAPTURE), name_of(&ZONES));
    let mut operators = Operators::default();
    for input in inputs {
        let fuller = match () {
            () if input.is(&TOTALS) => capture.as_ref().or(zones.as_ref()),
            () if [&ZONES, &GPU_ZONES, &MESSAGES].iter().any(|csv| input.is(csv)) => {
                capture.as_ref()
            }
            () => None,
        };
        if let Some(fuller) = fuller {
            let name = &input.name;
            rows.warn(format!("{name} is taken to repeat {fuller}; if not, import it separately"));
            continue;
        }
        match () {
            () if input.is(&CAPTURE) => file::read(input, rows, &mut operators),
            () if input.is(&ZONES) => csv::zones(input, rows, &mut operators),
            () if input.is(&TOTALS) => csv::totals(input, rows),
            () if input.is(&GPU_ZONES) => csv::gpu_zones(input, rows),
            () if input.is(&MESSAGES) => csv::messages(input, rows, &mut operators),
            () => tt_metal::read(input, rows, &mut operators),
        }?;
    }
    operators.send(rows)
}
