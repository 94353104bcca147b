//! tt-metal's profiler: device logs, its report, and the operators in its Tracy captures.

mod device_log;
mod executions;
mod operators;
mod report;

pub(super) use operators::Operators;

use super::tracy::FAMILY;
use super::{Format, Input, Reader, Result, Rows};

pub static DEVICE_LOG: Format = Format {
    name: "tt-metal-device",
    title: "tt-metal device logs",
    detect: |head| head.has_columns(&device_log::REQUIRED),
    reader: Reader::Together(&FAMILY),
};

pub static REPORT: Format = Format {
    name: "tt-metal-report",
    title: "tt-metal ops_perf_results",
    detect: |head| head.has_columns(&[report::NAME, report::KERNEL]),
    reader: Reader::Together(&FAMILY),
};

pub static DEVICE_REPORT: Format = Format {
    name: "tt-metal-device-report",
    title: "tt-metal cpp_device_perf_report",
    detect: |head| head.has_columns(&[report::ID, report::KERNEL]),
    reader: Reader::Together(&FAMILY),
};

pub(super) fn read(input: &mut Input, rows: &mut Rows<'_>, ops: &mut Operators) -> Result<()> {
    rows.info.source = "tt-metal".into();
    if input.is(&DEVICE_LOG) {
        device_log::read(input, rows, ops)
    } else {
        report::read(input, rows, ops)
    }
}
