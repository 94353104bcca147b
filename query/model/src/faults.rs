//! Charges measured page faults to lines and functions.

use crate::source::Source;
use memlens_rows::FaultGroup;
use memlens_rows::*;
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// The faults of each place in the code.
#[derive(Default)]
pub struct Faults(BTreeMap<LocationId, Tally>);

#[derive(Default, Clone)]
struct Tally {
    totals: FaultTotals,
    /// The major and the minor faults in each file.
    files: BTreeMap<Text, (u64, u64)>,
}

impl Tally {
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

#[derive(PartialEq, Eq, Hash, PartialOrd, Ord)]
enum Place {
    Line(FileId, u32),
    Function(ModuleId, Option<String>),
}

/// The measures of code whose accesses nobody counted.
fn uncounted() -> Measures {
    Measures { detail: Detail { unknown_counts: true, ..Detail::default() }, ..Measures::default() }
}

impl Faults {
    pub fn add(&mut self, faults: &[Fault]) {
        for fault in faults {
            let Fault { location, ref path, major, duration_ns, .. } = *fault;
            self.add_group(&FaultGroup {
                location,
                path: path.clone(),
                major: major == Some(true),
                count: 1,
                duration_ns,
            });
        }
    }

    pub fn add_group(&mut self, group: &FaultGroup) {
        let Some(location) = group.location else { return };
        let tally = self.0.entry(location).or_default();
        let (count, time) = (group.count, group.duration_ns.unwrap_or(0));
        let part = match group.major {
            true => FaultTotals { major: count, major_ns: time, ..FaultTotals::default() },
            false => FaultTotals { minor: count, minor_ns: time, ..FaultTotals::default() },
        };
        tally.totals.add(&part);
        if let Some(path) = &group.path {
            let counts = tally.files.entry(path.clone()).or_default();
            *counts = (counts.0 + part.major, counts.1 + part.minor);
        }
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn any(&self, test: impl Fn(LocationId) -> bool) -> bool {
        self.0.keys().any(|&location| test(location))
    }

    /// Each place's faults, and one of its locations.
    fn by_place<'a>(
        &self,
        source: &'a Source,
        place: impl Fn(&Location) -> Place,
    ) -> BTreeMap<Place, (&'a Location, Tally)> {
        let mut places = BTreeMap::new();
        for (&id, tally) in &self.0 {
            if let Some(location) = source.location(id) {
                places
                    .entry(place(location))
                    .or_insert((location, Tally::default()))
                    .1
                    .merge(tally);
            }
        }
        places
    }

    /// `frame_of` picks the frame of an inline chain that is charged. A line that has only faults
    /// gets a row of its own.
    pub fn charge_lines<'a>(
        &self,
        source: &'a Source,
        rows: &mut Vec<LineMeasures>,
        frame_of: impl Fn(LocationId) -> Option<&'a Frame>,
    ) {
        if self.0.is_empty() {
            return;
        }
        let place = |line: Option<(FileId, u32)>, module, function: &Option<String>| match line {
            Some((file, line)) => Place::Line(file, line),
            None => Place::Function(module, function.clone()),
        };
        let line_of = |location: &Location| {
            frame_of(location.id).and_then(|frame| frame.file.zip(frame.line))
        };
        let places = self.by_place(source, |location| {
            place(line_of(location), location.module, &source.function_name(location.id, None))
        });
        let known = rows.iter().map(|row| place(row.file.zip(row.line), row.module, &row.function));
        let known: FxHashMap<_, _> = known.zip(0..).collect();
        for (place, (location, tally)) in places {
            let index = known.get(&place).copied().unwrap_or_else(|| {
                let ((file, line), function) = (
                    line_of(location).unzip(),
                    source.function_name(location.id, frame_of(location.id)),
                );
                rows.push(LineMeasures {
                    file,
                    line,
                    function,
                    module: location.module,
                    measures: uncounted(),
                });
                rows.len() - 1
            });
            rows[index].measures.detail.faults = Some(tally.finish());
        }
    }

    pub fn charge_functions(&self, source: &Source, rows: &mut Vec<FunctionMeasures>) {
        if self.0.is_empty() {
            return;
        }
        let places = self.by_place(source, |location| {
            Place::Function(location.module, source.function_name(location.id, None))
        });
        let known = rows.iter().map(|row| Place::Function(row.module, row.function.clone()));
        let known: FxHashMap<_, _> = known.zip(0..).collect();
        for (place, (&Location { module, ref function, .. }, tally)) in places {
            let index = known.get(&place).copied().unwrap_or_else(|| {
                rows.push(FunctionMeasures {
                    function: function.as_deref().map(String::from),
                    module,
                    measures: uncounted(),
                });
                rows.len() - 1
            });
            rows[index].measures.detail.faults = Some(tally.finish());
        }
    }
}
