//! `ops_perf_results.csv`, and the report of devices alone from which newer releases make it.

use super::operators::{Figures, Operators, operator_zone};
use crate::text::{Column, Csv, is_sum_name, json_number, scaled};
use crate::{BadRow, Input, Result, Rows};
use memlens_rows::Mark;
use rustc_hash::FxHashMap;
use serde_json::Value;

pub const NAME: &str = "OP CODE";
pub const ID: &str = "GLOBAL CALL COUNT";
pub const KERNEL: &str = "DEVICE KERNEL DURATION [ns]";
const START: &str = "HOST START TS";
const HOST: &str = "HOST DURATION [ns]";

/// The columns that the raw logs give too, with the same names in `args`.
const SHARED: [(&str, &str); 12] = [
    (ID, "id"),
    ("DEVICE ID", "device"),
    (HOST, "host_ns"),
    ("CORE COUNT", "cores"),
    (KERNEL, "device_kernel_ns"),
    ("DEVICE FW DURATION [ns]", "device_fw_ns"),
    ("DEVICE BRISC KERNEL DURATION [ns]", "brisc_kernel_ns"),
    ("DEVICE NCRISC KERNEL DURATION [ns]", "ncrisc_kernel_ns"),
    ("DEVICE TRISC0 KERNEL DURATION [ns]", "trisc0_kernel_ns"),
    ("DEVICE TRISC1 KERNEL DURATION [ns]", "trisc1_kernel_ns"),
    ("DEVICE TRISC2 KERNEL DURATION [ns]", "trisc2_kernel_ns"),
    ("DEVICE ERISC KERNEL DURATION [ns]", "erisc_kernel_ns"),
];

pub fn read(input: &mut Input, rows: &mut Rows<'_>, ops: &mut Operators) -> Result<()> {
    if ops.is_reported {
        return Ok(());
    }
    let mut csv = Csv::open(input, &[KERNEL])?;
    let header = csv.header.clone();
    let [name, kind, start] = [NAME, "OP TYPE", START].map(|name| header.column(name));
    let shared = SHARED.map(|(name, key)| (header.column(name), key));
    let is_taken =
        |at| shared.iter().any(|it| it.0.index == at) || [name.index, start.index].contains(&at);
    let others: Vec<_> = (header.names.iter().enumerate())
        .map(|(at, name)| Column { index: Some(at), name })
        .filter(|column| !is_taken(column.index))
        .collect();
    ops.is_reported = name.index.is_some();

    let mut executions = FxHashMap::<_, u64>::default();
    csv.each_record(rows, |record, rows| {
        record.require_whole()?;
        let (name, kind) = (record.text(name), record.text(kind));
        if kind.is_empty() && is_sum_name(&name) {
            return Err(BadRow::Sum.into());
        }
        // An empty cell is unknown, and is left out.
        let mut args = Figures::new();
        for (column, key) in shared {
            let value = record.optional(column, |text| scaled(text, 0))?;
            args.extend(value.map(|value| (key.to_owned(), value.into())));
        }
        // A row of units or remarks names no call.
        if !name.contains(char::is_alphanumeric) && !args.contains_key("id") {
            return Err(BadRow::other(format!("it has no {NAME} and no {ID}")).into());
        }
        let start_ns = record.optional(start, |time| scaled(time, 0))?;
        let [id, device, host_ns] = ["id", "device", "host_ns"].map(|key| args.get(key)?.as_u64());
        if !ops.is_reported {
            let (id, device) = (id.unwrap_or(0), device.unwrap_or(0));
            args.retain(|key, _| key != "id" && key != "device");
            let order = executions.entry((id, device)).or_default();
            ops.execution((id, device, *order), args, rows);
            *order += 1;
            return Ok(());
        }
        let name = rows.text(&name);
        if kind == "signpost" {
            rows.mark(Mark { kind: "signpost".into(), name, track: None, time_ns: start_ns })?;
            return Ok(());
        }
        let cells = others.iter().map(|&column| (column.name, record.text(column)));
        for (name, text) in cells.filter(|(_, text)| !text.is_empty()) {
            args.insert(name.into(), json_number(&text).unwrap_or_else(|| text.into()));
        }
        let args = Value::Object(args).to_string();
        Ok(rows.zone(operator_zone(name, device, (start_ns, host_ns), args))?)
    })
}
