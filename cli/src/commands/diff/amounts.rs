//! Changes in words, and the table of totals.

use crate::describe::{UNKNOWN, or_unknown};
use crate::render::{Fit, Heading, Table, number, string};
use memlens_report::diff::{Change, Profile, Total};
use memlens_report::wording::{bytes, count, duration};
use memlens_store::sql::Value;

pub const CHANGE_COLUMNS: [&str; 7] =
    ["measure", "before", "after", "change", "change_percent", "noise", "verdict"];

/// Words the values of one measure or metric.
pub struct Amounts<'a> {
    pub name: &'a str,
    pub unit: Option<&'a str>,
}

impl<'a> Amounts<'a> {
    pub fn of(total: &'a Total) -> Self {
        Self { name: &total.name, unit: total.unit.as_deref() }
    }

    pub fn known(&self, value: Option<f64>) -> String {
        or_unknown(value, |value| {
            let whole = value.abs().round() as u64;
            let size = match self.unit {
                _ if self.name.ends_with("_ns") => duration(whole),
                _ if self.name.ends_with("_bytes") => bytes(whole),
                None if value.fract() == 0.0 || whole >= 100 => count(whole),
                unit => {
                    format!("{} {}", (value.abs() * 1e3).round() / 1e3, unit.unwrap_or_default())
                }
            };
            format!("{}{}", if value < 0.0 { "-" } else { "" }, size.trim_end())
        })
    }

    /// In the order of [`headings`].
    pub fn cells(&self, change: &Change) -> Vec<String> {
        let noise = change.noise.filter(|_| change.difference().is_some());
        vec![
            self.known(change.before),
            self.known(change.after),
            or_unknown(change.difference(), |it| percentage(change.share(it))),
            or_unknown(noise, |noise| format!("±{}", self.known(Some(noise.round())))),
            change.verdict().as_str().into(),
        ]
    }
}

pub fn headings() -> Vec<Heading> {
    vec![
        Heading::new("A", Fit::Number),
        Heading::new("B", Fit::Number),
        Heading::new("change", Fit::Number),
        Heading::new("noise", Fit::Number).optional(1),
        Heading::new("verdict", Fit::Whole),
    ]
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

/// In the order of [`CHANGE_COLUMNS`].
pub fn change_values(name: &str, change: &Change) -> Vec<Value> {
    let rounded = |value: f64| (value * 1e6).round() / 1e6;
    let percent =
        change.difference().map(|it| change.share(it) * 100.0).filter(|it| it.is_finite());
    vec![
        string(Some(name)),
        number(change.before),
        number(change.after),
        number(change.difference().map(rounded)),
        number(percent.map(rounded)),
        number(change.noise.filter(|_| change.difference().is_some()).map(f64::round)),
        string(Some(change.verdict().as_str())),
    ]
}

pub fn total_values(total: &Total) -> Vec<Value> {
    change_values(&total.name, &total.change)
}

pub fn totals_table(totals: &[Total]) -> Table {
    let row = |it: &Total| [vec![it.name.clone()], Amounts::of(it).cells(&it.change)].concat();
    // A traced program's wall time is mostly the tracer's.
    let has_work =
        totals.iter().any(|total| total.name == "work" && total.change.difference().is_some());
    let shown = totals.iter().filter(|total| !(has_work && total.name == "wall_ns"));
    let headings = [vec![Heading::new("whole run", Fit::TrimEnd)], headings()].concat();
    Table { headings, rows: shown.map(row).collect() }.without_columns_of(UNKNOWN)
}

/// Says which figures are measured and which are modelled.
pub fn provenance(profiles: &[Profile; 2], totals: &[Total]) -> String {
    let of = |it: &Profile| crate::describe::provenance(it.lines.iter().map(|line| &line.measures));
    let mut sentences = Vec::from_iter(
        (!profiles[1].lines.is_empty()).then(|| format!("In B: {}", of(&profiles[1]))),
    );
    let has = |test: fn(&Total) -> bool| totals.iter().any(test);
    sentences.extend(
        has(|it| it.name == "work").then(|| "Work is accesses and misses at fixed prices.".into()),
    );
    let has_metrics =
        profiles[1].lines.is_empty() || has(|it| it.change.noise.is_none() && it.name != "wall_ns");
    sentences.extend(
        has_metrics.then(|| "Metrics are single measurements, whose noise is unknown.".into()),
    );
    sentences.join(" ")
}
