//! A plan's predictions beside the alternatives.

pub mod chunks;
pub mod reads;

use crate::sheet::Kind::{Bytes, Number, Word};
use crate::sheet::{Cell, Note, Sheet, Table, both, data, people};
use crate::wording::bytes;
use memlens_plan::streaming::Score;

#[derive(Default)]
pub struct Comparison {
    pub heading: Vec<String>,
    pub rows: Vec<(&'static str, Score)>,
    /// The row that is the plan.
    pub chosen: &'static str,
    pub notes: Vec<String>,
    /// Why a checked plan is invalid.
    pub problems: Vec<String>,
}

/// What storage delivers, and where that figure is from.
pub struct Bandwidth {
    pub bytes_per_second: f64,
    pub origin: String,
}

impl Bandwidth {
    pub fn new(bytes_per_second: f64, origin: impl Into<String>) -> Self {
        Self { bytes_per_second, origin: origin.into() }
    }
}

/// `… · memory 400 MiB · bandwidth 1.000 GB/s (given)`
fn setting_text(subject: String, memory: Option<u64>, bandwidth: &Bandwidth) -> String {
    let memory = memory.map(|memory| format!(" · memory {}", bytes(memory))).unwrap_or_default();
    let (rate, origin) = (bandwidth.bytes_per_second / 1e9, &bandwidth.origin);
    format!("{subject}{memory} · bandwidth {rate:.3} GB/s ({origin})")
}

pub fn sheet(comparison: &Comparison) -> Sheet<'_> {
    let Comparison { heading, rows, chosen, notes, .. } = comparison;
    let time = |name, title| both(name, title, Number);
    let ms = |time: Option<f64>| {
        time.map(|ms| Cell::worded((ms * 1e3).round() / 1e3, format!("{ms:.2} ms")))
    };
    let table = Table::of(rows)
        .with(both("plan", "plan", Word), move |&&(name, _)| {
            Cell::worded(name, format!("{name}{}", if name == *chosen { " (chosen)" } else { "" }))
        })
        .with(data("chosen"), move |row| row.0 == *chosen)
        .with(time("prefill_stall_ms", "prefill stall"), move |row| ms(row.1.prefill_stall_ms))
        .with(time("prefill_ms", "prefill").optional(2), move |row| ms(row.1.prefill_ms))
        .with(time("token_stall_ms", "stall/token"), move |row| ms(row.1.token_stall_ms))
        .with(time("token_ms", "time/token"), move |row| ms(row.1.token_ms))
        .with(both("token_bytes", "bytes/token", Bytes), |row| row.1.token_bytes)
        .with(both("resident_bytes", "resident", Bytes).optional(1), |row| row.1.resident_bytes)
        .with(data("prefill_groups"), |row| row.1.groups.map(|groups| groups[0]))
        .with(data("decode_groups"), |row| row.1.groups.map(|groups| groups[1]))
        .with(people("groups", Number).optional(0), |row| {
            row.1.groups.map(|[prefill, decode]| format!("{prefill}+{decode}"))
        });
    let mut sheet = Sheet::new(heading.clone(), table.finish());
    sheet.notes.extend(heading.iter().map(Note::for_data));
    sheet.caveats(notes)
}
