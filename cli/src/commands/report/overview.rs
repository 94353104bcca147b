//! The plain report of a run that has no accesses: its zones, results and readings.

use super::{Frame, zones};
use crate::describe;
use crate::render::{Fit, Heading, Output, Table, number, string};
use anyhow::Result;
use memlens_report::wording::count;
use memlens_rows::Metric;
use memlens_store::{CounterSummary, RunFile, ZoneFilter};
use std::io;

const SUMMARY: [&str; 5] = ["first", "last", "min", "mean", "max"];

pub struct Overview {
    zones: zones::Report,
    results: Vec<Metric>,
    counters: Vec<CounterSummary>,
    marks: u64,
}

impl Overview {
    /// `None` if the run has none of these.
    pub fn read(file: &RunFile, source: &str, filter: ZoneFilter) -> Result<Option<Self>> {
        let operators = ZoneFilter { operators: true, ..filter.clone() };
        let leads_with_operators = ["tt-metal", "litert"].contains(&source);
        let operators =
            leads_with_operators.then(|| zones::Report::read(file, operators)).transpose()?;
        let zones = match operators.filter(|report| !report.is_empty()) {
            Some(report) => report,
            None => zones::Report::read(file, filter)?,
        };
        let (results, counters) = (file.results()?, file.counter_summaries()?);
        let marks = file.mark_count()?;
        let is_empty = zones.is_empty() && results.is_empty() && counters.is_empty() && marks == 0;
        Ok((!is_empty).then_some(Self { zones, results, counters, marks }))
    }

    pub fn write(&self, frame: &Frame<'_>) -> Result<()> {
        frame.output.write(|output| {
            match (self.zones.is_empty(), output.format.is_data()) {
                (false, _) => self.zones.write(frame, output)?,
                (true, false) => output.prose(&describe::title(frame.run))?,
                (true, true) => self.data(output)?,
            }
            if !output.format.is_data() {
                self.tables(frame.limit, output)?;
            }
            frame.notes.iter().try_for_each(|note| output.note(note))
        })
    }

    /// A file holds one kind of row: the readings, or else the results.
    fn data(&self, output: &mut Output) -> io::Result<()> {
        if self.counters.is_empty() {
            let row = |it: &Metric| {
                vec![string(Some(&it.name)), number(Some(it.value)), string(it.unit.as_ref())]
            };
            return output.data(&["name", "value", "unit"], self.results.iter().map(row));
        }
        let row = |it: &CounterSummary| {
            let names =
                [string(Some(&it.name)), string(it.unit.as_ref()), number(Some(it.readings))];
            names.into_iter().chain(it.values.map(|value| number(Some(value)))).collect()
        };
        output.data(
            &[&["name", "unit", "readings"][..], &SUMMARY].concat(),
            self.counters.iter().map(row),
        )
    }

    fn tables(&self, limit: usize, output: &mut Output) -> io::Result<()> {
        let [results, counters] = tables(&self.results, &self.counters);
        for (mut table, view) in [(results, "metrics"), (counters, "counters")] {
            let more = table.rows.split_off(table.rows.len().min(limit)).len() as u64;
            if !table.rows.is_empty() {
                io::Write::write_all(output, b"\n")?;
                output.table(table)?;
            }
            if more > 0 {
                output.note(&format!("{} more {view}; --limit 0 prints all.", count(more)))?;
            }
        }
        if self.marks > 0 {
            let marks = describe::counted(self.marks, "mark");
            output.note(&format!("`memlens sql 'from marks'` lists the run's {marks}."))?;
        }
        Ok(())
    }
}

pub fn tables(results: &[Metric], counters: &[CounterSummary]) -> [Table; 2] {
    let unit = |unit: &Option<String>| unit.clone().unwrap_or_default();
    let result = |it: &Metric| vec![figure(it.value), unit(&it.unit), it.name.clone()];
    let results = Table {
        headings: vec![
            Heading::new("value", Fit::Number),
            Heading::new("unit", Fit::TrimEnd),
            Heading::new("result", Fit::TrimEnd),
        ],
        rows: results.iter().map(result).collect(),
    };
    let counter = |it: &CounterSummary| {
        it.values
            .map(figure)
            .into_iter()
            .chain([unit(&it.unit), count(it.readings), it.name.clone()])
            .collect()
    };
    let headings = SUMMARY.map(|title| Heading::new(title, Fit::Number)).into_iter().chain([
        Heading::new("unit", Fit::TrimEnd),
        Heading::new("readings", Fit::Number).optional(1),
        Heading::new("counter", Fit::TrimEnd),
    ]);
    let counters =
        Table { headings: headings.collect(), rows: counters.iter().map(counter).collect() };

    [results, counters]
}

/// Four digits, or all those before the point.
fn figure(value: f64) -> String {
    let decimals = if value.fract() == 0.0 {
        0.0
    } else {
        (3.0 - value.abs().log10().floor()).clamp(0.0, 9.0)
    };
    format!("{value:.*}", decimals as usize)
}
