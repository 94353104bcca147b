//! The costliest lines of each phase or operator.

use crate::error::Result;
use crate::slice::Slice;
use crate::wording::{UNKNOWN, count, duration, fault_lines, file_and_line};
use itertools::Itertools;
use memlens_rows::names::short_name;
use memlens_rows::{LineMeasures, Measures, ZoneKind};
use memlens_store::{Catalog, Filter, Run, RunFile};
use std::collections::HashMap;

const LINES_PER_ROW: usize = 3;
/// So many rows have their costliest lines printed under the table.
const EXPLAINED_ROWS: usize = 6;

/// By name: each line's place, and its figures in words.
#[derive(Default)]
pub struct Costliest(HashMap<String, Vec<(String, String)>>);

impl Costliest {
    pub(super) fn read(catalog: &Catalog, run: &Run, kind: ZoneKind) -> Result<Self> {
        if run.totals == Default::default() {
            return Ok(Self::default());
        }
        let files: HashMap<_, _> =
            catalog.files(run.id)?.into_iter().map(|file| (file.id, file.path)).collect();
        let describe = |row: LineMeasures| {
            let path = row.file.and_then(|file| files.get(&file)).map(String::as_str);
            let place = file_and_line(path, row.line).or(row.function.as_deref().map(short_name));
            (place.unwrap_or(UNKNOWN.into()), figures(&row.measures))
        };
        let file = RunFile::open(catalog.store(), run.id)?;
        let slice = Slice::read(catalog, run.id, Filter::default())?;
        let zones = slice.costliest_lines(&file, kind, LINES_PER_ROW)?.into_iter();
        Ok(Self(zones.map(|it| (it.0, it.1.into_iter().map(describe).collect())).collect()))
    }

    pub(super) fn first(&self, name: &str) -> Option<String> {
        Some(self.0.get(name)?.first()?.0.clone())
    }

    /// One for each of the first few names that have lines.
    pub(super) fn paragraphs<'a>(&self, names: impl Iterator<Item = &'a String>) -> Vec<String> {
        let paragraph = |name: &String| {
            let lines = self.0.get(name).filter(|lines| !lines.is_empty())?.iter();
            let lines = lines.map(|(place, figures)| format!("{place} ({figures})")).join(", ");
            Some(format!("Costliest in {name}: {lines}."))
        };
        names.filter_map(paragraph).take(EXPLAINED_ROWS).collect()
    }
}

fn figures(line: &Measures) -> String {
    let cost = line.cost_ns.filter(|&ns| ns > 0).map(|ns| format!("memory cost {}", duration(ns)));
    let faults = line.detail.faults.as_ref().and_then(|it| fault_lines(it).into_iter().next());
    let figures = cost.into_iter().chain(faults).reduce(|cost, faults| format!("{cost}; {faults}"));
    figures.unwrap_or_else(|| format!("{} accesses", count(line.accesses())))
}
