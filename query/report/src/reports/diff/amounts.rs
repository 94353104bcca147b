//! Changes in words, and the table of totals.

use crate::diff::{Profile, Total};
use crate::sheet::Kind::{Number, Text, Word};
use crate::sheet::{Builder, Cell, Table, both, data, people};
use crate::wording::{self, UNKNOWN, bytes, count, duration};

/// A value of a measure or a metric.
pub fn amount(of: &Total, value: Option<f64>) -> String {
    let Some(value) = value else { return UNKNOWN.into() };
    let whole = value.abs().round() as u64;
    let size = match of.unit.as_deref() {
        _ if of.name.ends_with("_ns") => duration(whole),
        _ if of.name.ends_with("_bytes") => bytes(whole),
        None if value.fract() == 0.0 || whole >= 100 => count(whole),
        unit => format!("{} {}", (value.abs() * 1e3).round() / 1e3, unit.unwrap_or_default()),
    };
    format!("{}{}", if value < 0.0 { "-" } else { "" }, size.trim_end())
}

pub fn percentage(share: f64) -> String {
    match share.abs() * 100.0 {
        0.0 => "0 %".into(),
        f64::INFINITY => "new".into(),
        ..0.05 => "<0.1 %".into(),
        ..99.95 => format!("{:+.1} %", share * 100.0),
        _ => format!("{:+.0} %", share * 100.0),
    }
}

/// Adds the columns that say how a figure changed.
pub fn with_change<'a, R: 'a>(table: Builder<'a, R>, of: fn(&R) -> &Total) -> Builder<'a, R> {
    let rounded = |value: f64| (value * 1e6).round() / 1e6;
    let side = move |row: &R, value| Cell::worded(value, amount(of(row), value));
    table
        .with(data("measure"), move |row| of(row).name.clone())
        .with(both("before", "A", Number), move |row| side(row, of(row).change.before))
        .with(both("after", "B", Number), move |row| side(row, of(row).change.after))
        .with(data("change"), move |row| of(row).change.difference().map(rounded))
        .with(both("change_percent", "change", Number), move |row| {
            let share = of(row).change.share(of(row).change.difference()?);
            Some(Cell::worded(share.is_finite().then(|| rounded(share * 100.0)), percentage(share)))
        })
        .with(both("noise", "noise", Number).optional(1), move |row| {
            let noise = of(row).change.difference().and(of(row).change.noise)?.round();
            Some(Cell::worded(noise, format!("±{}", amount(of(row), Some(noise)))))
        })
        .with(both("verdict", "verdict", Word), move |row| of(row).change.verdict().as_str())
}

pub fn totals_table(totals: Vec<Total>) -> Table<'static> {
    let table = Table::of(totals).with(people("whole run", Text), |total| total.name.clone());
    with_change(table, |total| total).hide_empty_columns(true).finish()
}

/// Says which figures are measured and which are modelled.
pub fn provenance(later: &Profile, totals: &[Total]) -> String {
    let mut sentences = Vec::new();
    if !later.lines.is_empty() {
        let rows = later.lines.iter().map(|line| &line.measures);
        sentences.push(format!("In B: {}", wording::provenance(rows)));
    }
    if totals.iter().any(|total| total.name == "work") {
        sentences.push("Work is accesses and misses at fixed prices.".into());
    }
    let is_metric = |total: &Total| total.change.noise.is_none() && total.name != "wall_ns";
    if later.lines.is_empty() || totals.iter().any(is_metric) {
        sentences.push("Metrics are single measurements, whose noise is unknown.".into());
    }
    sentences.join(" ")
}
