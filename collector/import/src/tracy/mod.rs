//! Tracy's captures, saved or live, and what its `csvexport` makes of them.

mod csv;
mod csv_row;
mod file;
pub mod live;
mod lz4;
mod output;

use super::tt_metal::{Operators, device_log, report};
use super::{Family, Format, Input, Reader, Result, Rows};

/// tt-metal profiles with Tracy, so its files belong here too.
static FAMILY: Family = Family { name: "tracy", read };

pub(crate) static CAPTURE: Format = Format {
    name: "tracy",
    title: "Tracy captures (.tracy), from 0.10",
    detect: |head| file::is_capture(head.bytes),
    reader: Reader::Together(&FAMILY),
};

pub(crate) static ZONES: Format = Format {
    name: "tracy-zones",
    title: "Tracy csvexport -u, also of Tenstorrent's fork",
    detect: |head| head.has_columns(&csv::ZONES),
    reader: Reader::Together(&FAMILY),
};

pub(crate) static TOTALS: Format = Format {
    name: "tracy-totals",
    title: "Tracy csvexport, by default and with -e",
    detect: |head| head.has_columns(&csv::TOTALS),
    reader: Reader::Together(&FAMILY),
};

pub(crate) static GPU_ZONES: Format = Format {
    name: "tracy-gpu",
    title: "Tracy csvexport -g",
    detect: |head| head.has_columns(&csv::GPU_ZONES),
    reader: Reader::Together(&FAMILY),
};

pub(crate) static MESSAGES: Format = Format {
    name: "tracy-messages",
    title: "Tracy csvexport -m, and tt-metal's op data",
    detect: |head| head.has_columns(&csv::MESSAGES) || csv::has_no_messages(head),
    reader: Reader::Together(&FAMILY),
};

pub(crate) static TT_DEVICE_LOG: Format = Format {
    name: "tt-metal-device",
    title: "tt-metal device logs",
    detect: |head| head.has_columns(&device_log::REQUIRED),
    reader: Reader::Together(&FAMILY),
};

pub(crate) static TT_REPORT: Format = Format {
    name: "tt-metal-report",
    title: "tt-metal ops_perf_results",
    detect: |head| head.has_columns(&[report::NAME, report::KERNEL]),
    reader: Reader::Together(&FAMILY),
};

pub(crate) static TT_DEVICE_REPORT: Format = Format {
    name: "tt-metal-device-report",
    title: "tt-metal cpp_device_perf_report",
    detect: |head| head.has_columns(&[report::ID, report::KERNEL]),
    reader: Reader::Together(&FAMILY),
};

fn read(inputs: &mut [Input], rows: &mut Rows<'_>) -> Result<()> {
    let name_of = |format| inputs.iter().find(|input| input.is(format)).map(|it| it.name.clone());
    let (capture, zones) = (name_of(&CAPTURE), name_of(&ZONES));
    let mut operators = Operators::default();
    for input in inputs {
        let is_any = |formats: &[&Format]| formats.iter().any(|format| input.is(format));
        let fuller = capture.as_ref().filter(|_| is_any(&[&ZONES, &TOTALS, &GPU_ZONES, &MESSAGES]));
        let fuller = fuller.or(zones.as_ref().filter(|_| input.is(&TOTALS)));
        if let Some(fuller) = fuller {
            let name = &input.name;
            rows.warn(format!("{name} is taken to repeat {fuller}; if not, import it separately"));
            continue;
        }
        if is_any(&[&TT_DEVICE_LOG, &TT_REPORT, &TT_DEVICE_REPORT]) {
            rows.info.source = "tt-metal".into();
        }
        match input {
            _ if input.is(&CAPTURE) => file::read(input, rows, &mut operators),
            _ if input.is(&ZONES) => csv::zones(input, rows, &mut operators),
            _ if input.is(&TOTALS) => csv::totals(input, rows),
            _ if input.is(&GPU_ZONES) => csv::gpu_zones(input, rows),
            _ if input.is(&MESSAGES) => csv::messages(input, rows, &mut operators),
            _ if input.is(&TT_DEVICE_LOG) => device_log::read(input, rows, &mut operators),
            _ => report::read(input, rows, &mut operators),
        }?;
    }
    operators.send(rows)
}
