//! Charges measured page faults to lines and functions.

use crate::place::{Place, function_row, line_row};
use crate::source::{FrameOf, Source};
use memlens_rows::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The faults of each place in the code.
#[derive(Default)]
pub struct Faults(BTreeMap<LocationId, FaultSums>);

#[derive(Default, Clone)]
struct FaultSums {
    totals: FaultTotals,
    /// The major and the minor faults in each file.
    files: BTreeMap<Text, (u64, u64)>,
}

impl FaultSums {
    fn merge(&mut self, other: &Self) {
        self.totals.add(&other.totals);
        for (path, (major, minor)) in &other.files {
            let counts = self.files.entry(path.clone()).or_default();
            *counts = (counts.0 + major, counts.1 + minor);
        }
    }

    fn finish(self) -> Box<FaultTotals> {
        let FaultTotals { major, minor, .. } = self.totals;
        let most = self.files.into_iter().max_by_key(|(_, counts)| *counts);
        // A file that has few of the faults does not explain them.
        let explains = |(_, counts): &(Text, (u64, u64))| {
            if major > 0 { 4 * counts.0 >= major } else { 2 * counts.1 >= minor }
        };
        Box::new(FaultTotals {
            path: most.filter(explains).map(|(path, _)| path.to_string()),
            ..self.totals
        })
    }
}

impl Faults {
    pub fn add(&mut self, faults: &[Fault]) {
        for fault in faults {
            let Fault { location, ref path, major, duration_ns, .. } = *fault;
            let (path, major) = (path.clone(), major == Some(true));
            self.add_group(&FaultGroup { location, path, major, count: 1, duration_ns });
        }
    }

    pub fn add_group(&mut self, group: &FaultGroup) {
        let Some(location) = group.location else { return };
        let sums = self.0.entry(location).or_default();
        let (count, time) = (group.count, group.duration_ns.unwrap_or(0));
        let part = if group.major {
            FaultTotals { major: count, major_ns: time, ..FaultTotals::default() }
        } else {
            FaultTotals { minor: count, minor_ns: time, ..FaultTotals::default() }
        };
        sums.totals.add(&part);
        if let Some(path) = &group.path {
            let counts = sums.files.entry(path.clone()).or_default();
            *counts = (counts.0 + part.major, counts.1 + part.minor);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn any(&self, test: impl Fn(LocationId) -> bool) -> bool {
        self.0.keys().any(|&location| test(location))
    }

    /// A line that has only faults gets a row of its own.
    pub fn charge_lines(&self, source: &Source, rows: &mut Vec<LineMeasures>, frame_of: FrameOf) {
        let row_at = |location: &Location| line_row(source, location, frame_of);
        self.charge(source, rows, row_at, Place::of_line, |row| &mut row.measures);
    }

    pub fn charge_functions(&self, source: &Source, rows: &mut Vec<FunctionMeasures>) {
        self.charge(source, rows, function_row, Place::of_function, |row| &mut row.measures);
    }

    /// `row_at` makes a location's row, which is added unless `rows` has one for its place.
    fn charge<Row>(
        &self,
        source: &Source,
        rows: &mut Vec<Row>,
        row_at: impl Fn(&Location) -> Row,
        place_of: fn(&Row) -> Place,
        measures_of: fn(&mut Row) -> &mut Measures,
    ) {
        if self.is_empty() {
            return;
        }
        let mut places = BTreeMap::new();
        for (&id, sums) in &self.0 {
            let Some(location) = source.location(id) else { continue };
            let place = places.entry(place_of(&row_at(location)));
            place.or_insert((location, FaultSums::default())).1.merge(sums);
        }
        let known: FxHashMap<_, _> = rows.iter().map(place_of).zip(0..).collect();
        for (place, (location, sums)) in places {
            let index = known.get(&place).copied().unwrap_or_else(|| {
                rows.push(row_at(location));
                rows.len() - 1
            });
            measures_of(&mut rows[index]).detail.faults = Some(sums.finish());
        }
    }
}
