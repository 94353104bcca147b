//! The part of a run that belongs to some threads or to a span of time.
//!
//! Counts and timer samples are kept for the run as a whole. Only sampled accesses know their
//! thread and time, so each row is scaled by the weighted share of its samples inside the filter.

use crate::wording::percent;
use memlens_model::faults::Faults;
use memlens_model::place::Place;
use memlens_model::source::Source;
use memlens_rows::*;
use memlens_store::{Catalog, Filter, Result, RunFile, RunId, Scope, SiteSamples};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

/// A thread, or a whole process if `thread` is `None`.
#[derive(Debug, Clone, PartialEq)]
pub struct Task {
    pub pid: u32,
    pub thread: Option<u32>,
    pub process: Option<String>,
    pub name: Option<String>,
    pub totals: Totals,
    /// Whether the loads and stores are the collector's own, and not shares of samples.
    pub is_counted: bool,
}

pub struct Slice {
    filter: Filter,
    lines: Vec<LineMeasures>,
    functions: Vec<FunctionMeasures>,
    threads: Vec<Thread>,
    samples: FxHashMap<Place, Vec<SiteSamples>>,
    source: Source,
    faults: Faults,
}

impl Slice {
    pub fn read(catalog: &Catalog, run: RunId, filter: Filter) -> Result<Self> {
        let file = RunFile::open(catalog.store(), run)?;
        let source = crate::stored::source(catalog.files(run)?, file.locations()?);
        let sites: FxHashMap<_, _> =
            file.sites()?.into_iter().map(|site| (site.id, site)).collect();
        let mut samples: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for row in file.site_samples(&filter)? {
            for place in
                sites.get(&row.site).into_iter().flat_map(|site| Place::of_site(site, &source))
            {
                samples.entry(place).or_default().push(row.clone());
            }
        }
        let mut faults = Faults::default();
        file.fault_groups(&filter)?.iter().for_each(|group| faults.add_group(group));
        Ok(Self {
            source,
            faults,
            filter,
            lines: catalog.lines(run, Scope::Project)?,
            functions: catalog.functions(run)?,
            threads: catalog.threads(run)?,
            samples,
        })
    }

    /// The project lines with a sample inside the filter.
    pub fn lines(&self) -> Vec<LineMeasures> {
        let part = |row: &LineMeasures| {
            let measures = self.inside(&Place::of_line(row), &row.measures)?;
            Some(LineMeasures { measures, ..row.clone() })
        };
        let mut lines = self.lines.iter().filter_map(part).collect();
        self.faults.charge_lines(&self.source, &mut lines, Source::project_frame);
        lines
    }

    /// For each name among the zones of one kind, the lines that cost most during them.
    pub fn costliest_lines(
        &self,
        file: &RunFile,
        kind: ZoneKind,
        most: usize,
    ) -> Result<Vec<(String, Vec<LineMeasures>)>> {
        let of_site = |site: Site| (site.id, Place::of_site(&site, &self.source));
        let places: FxHashMap<_, _> = file.sites()?.into_iter().map(of_site).collect();
        let mut zones: BTreeMap<String, (FxHashMap<&Place, SampleWeight>, Faults)> =
            BTreeMap::new();
        for (name, samples) in file.samples_by_zone(kind)? {
            if let Some([line, _]) = places.get(&samples.site) {
                zones.entry(name).or_default().0.entry(line).or_default().add(&samples);
            }
        }
        for (name, group) in file.faults_by_zone(kind)? {
            zones.entry(name).or_default().1.add_group(&group);
        }
        let rows: FxHashMap<_, _> =
            self.lines.iter().map(|row| (Place::of_line(row), row)).collect();
        let part = |(place, weight): (&Place, SampleWeight)| {
            let (row, whole) =
                (*rows.get(place)?, SampleWeight::of(self.samples.get(place)?.iter()));
            let measures = scale(&row.measures, weight, whole);
            (measures.accesses() > 0).then(|| LineMeasures { measures, ..row.clone() })
        };
        let costliest = zones.into_iter().map(|(name, (weights, faults))| {
            let mut lines: Vec<_> = weights.into_iter().filter_map(part).collect();
            faults.charge_lines(&self.source, &mut lines, Source::project_frame);
            lines.sort_by_cached_key(|row| {
                let totals = Totals::of([&row.measures]);
                let time = totals.cost_ns.unwrap_or(0).saturating_add(totals.fault_time_ns);
                std::cmp::Reverse((time, totals.accesses(), row.file, row.line))
            });
            lines.truncate(most);
            (name, lines)
        });
        Ok(costliest.collect())
    }

    pub fn functions(&self) -> Vec<FunctionMeasures> {
        let part = |row: &FunctionMeasures| {
            let place = Place::Function(row.module, row.function.clone());
            Some(FunctionMeasures { measures: self.inside(&place, &row.measures)?, ..row.clone() })
        };
        let mut functions = self.functions.iter().filter_map(part).collect();
        self.faults.charge_functions(&self.source, &mut functions);
        functions
    }

    /// The sum of the lines that no burst reached, which belong to no thread and no time.
    fn unplaced(&self) -> Totals {
        let rows = self.lines.iter().filter(|row| !self.samples.contains_key(&Place::of_line(row)));
        Totals::of(rows.map(|row| &row.measures))
    }

    /// Warns of those, if they have more than a hundredth of the run's accesses.
    pub fn unplaced_note(&self, whole: &Totals) -> Option<String> {
        let unplaced = self.unplaced().accesses();
        (unplaced > whole.accesses() / 100).then(|| {
            format!(
                "{} of the run's accesses are on lines that no burst sampled, so no thread or time is \
                 known for them. Record with a smaller --period to place more.",
                percent(unplaced, whole.accesses())
            )
        })
    }

    pub fn threads(&self) -> Vec<Task> {
        let mut parts: BTreeMap<(u32, u32), Vec<Measures>> = BTreeMap::new();
        for row in &self.lines {
            let Some(samples) = self.samples.get(&Place::of_line(row)) else { continue };
            let mut by_thread: BTreeMap<_, SampleWeight> = BTreeMap::new();
            for sample in samples.iter().filter(|sample| sample.inside) {
                by_thread.entry((sample.pid, sample.thread)).or_default().add(sample);
            }
            let whole = SampleWeight::of(samples.iter());
            for (thread, part) in by_thread {
                parts.entry(thread).or_default().push(scale(&row.measures, part, whole));
            }
        }
        let all_times = self.filter.has_all_times();
        let mut described: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for thread in &self.threads {
            described.entry((thread.pid, thread.thread)).or_default().push(thread);
            if all_times && self.filter.has_thread(thread.pid, thread.thread) {
                parts.entry((thread.pid, thread.thread)).or_default();
            }
        }
        let task = |((pid, thread), parts): ((u32, u32), Vec<Measures>)| {
            // A thread that calls exec may have a row for each of its programs.
            let rows = described.remove(&(pid, thread)).unwrap_or_default();
            let own = |field: fn(&Thread) -> Option<u64>| -> Option<u64> {
                (all_times && !rows.is_empty()).then(|| rows.iter().map(|row| field(row)).sum())?
            };
            let mut totals = Totals::of(&parts);
            let counts = own(|row| row.loads).zip(own(|row| row.stores));
            (totals.loads, totals.stores) = counts.unwrap_or((totals.loads, totals.stores));
            totals.time_ns = own(|row| row.time_ns).or(totals.time_ns);
            Task {
                pid,
                thread: Some(thread),
                process: rows.last().and_then(|row| row.process.clone()),
                name: rows.last().and_then(|row| row.name.clone()),
                totals,
                is_counted: counts.is_some(),
            }
        };
        parts.into_iter().map(task).collect()
    }

    pub fn processes(&self) -> Vec<Task> {
        let threads = self.threads();
        let process = |threads: &[Task]| Task {
            thread: None,
            name: None,
            totals: threads.iter().map(|thread| thread.totals).sum(),
            is_counted: threads.iter().all(|thread| thread.is_counted),
            ..threads[0].clone()
        };
        threads.chunk_by(|a, b| a.pid == b.pid).map(process).collect()
    }

    fn inside(&self, place: &Place, measures: &Measures) -> Option<Measures> {
        let samples = self.samples.get(place)?;
        let part = SampleWeight::of(samples.iter().filter(|sample| sample.inside));
        let scaled = scale(measures, part, SampleWeight::of(samples.iter()));
        (scaled.accesses() > 0).then_some(scaled)
    }
}

#[derive(Debug, Clone, Copy, Default)]
struct SampleWeight {
    samples: u64,
    weight: f64,
}

impl SampleWeight {
    fn of<'a>(samples: impl Iterator<Item = &'a SiteSamples>) -> Self {
        let mut sum = Self::default();
        samples.for_each(|sample| sum.add(sample));
        sum
    }

    fn add(&mut self, sample: &SiteSamples) {
        self.samples += sample.samples;
        self.weight += sample.weight;
    }
}

fn scale(measures: &Measures, part: SampleWeight, whole: SampleWeight) -> Measures {
    // Bursts kept for a rare site weigh nothing, but may be all that is known of it.
    let share = if whole.weight > 0.0 {
        part.weight / whole.weight
    } else {
        part.samples as f64 / whole.samples as f64
    };
    let scaled = |value: u64| (value as f64 * share).round() as u64;
    let mut detail = measures.detail.clone();
    detail.estimated_counts = true;
    detail.time_samples = detail.time_samples.map(scaled);
    detail.fault_ns = detail.fault_ns.map(scaled);
    detail.cost_interval_ns = None;
    detail.faults = None;
    detail.event = detail.event.map(|(name, value)| (name, scaled(value)));
    Measures {
        counts: measures
            .counts
            .map(|it| Counts { loads: scaled(it.loads), stores: scaled(it.stores) }),
        // Half of the accesses may touch all of the data, or half of it.
        footprint_bytes: measures.footprint_bytes.filter(|_| part.samples == whole.samples),
        time_ns: measures.time_ns.map(scaled),
        cost_ns: measures.cost_ns.map(scaled),
        samples: part.samples,
        basis: if measures.basis == Basis::Hardware { Basis::Hardware } else { Basis::Sampled },
        detail,
        ..*measures
    }
    .with_additive(|of| of(measures).map(scaled))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Line 1 has 1,000 loads: a quarter by weight in thread 10, the rest in thread 11, which is
    /// inside the filter. Line 2 has no samples.
    fn slice(filter: Filter, weights: [f64; 2]) -> Slice {
        let line = |line, loads| LineMeasures {
            file: Some(FileId(0)),
            line: Some(line),
            function: None,
            module: ModuleId(0),
            measures: Measures {
                counts: Some(Counts { loads, stores: 0 }),
                cost_ns: Some(loads * 8),
                footprint_bytes: Some(64),
                basis: Basis::Exact,
                ..Measures::default()
            },
        };
        let sample = |thread, weight| SiteSamples {
            site: SiteId(0),
            pid: 10,
            thread,
            inside: filter.has_thread(10, thread),
            samples: 5,
            weight,
        };
        let samples = vec![sample(10, weights[0]), sample(11, weights[1])];
        let counted =
            Thread { pid: 10, thread: 10, loads: Some(257), stores: Some(0), ..Thread::default() };
        Slice {
            filter,
            lines: vec![line(1, 1000), line(2, 7)],
            functions: Vec::new(),
            threads: vec![counted],
            source: Source::new(Vec::new(), Vec::new()),
            faults: Faults::default(),
            samples: [(Place::Line(FileId(0), 1), samples)].into_iter().collect(),
        }
    }

    fn second_thread() -> Filter {
        Filter { threads: vec![11], ..Filter::default() }
    }

    #[test]
    fn a_line_is_scaled_by_weight_not_by_number_of_samples() {
        let slice = slice(second_thread(), [10.0, 30.0]);
        let [LineMeasures { measures, .. }] = &slice.lines()[..] else { panic!("one line") };
        assert_eq!((measures.accesses(), measures.cost_ns, measures.samples), (750, Some(6000), 5));
        assert_eq!((measures.basis, measures.footprint_bytes), (Basis::Sampled, None));
        assert_eq!(slice.unplaced().loads, 7);
    }

    #[test]
    fn weightless_samples_place_a_rare_line() {
        assert_eq!(slice(second_thread(), [0.0, 0.0]).lines()[0].measures.accesses(), 500);
    }

    #[test]
    fn threads_keep_their_own_counts_and_share_the_cost() {
        let slice = slice(Filter::default(), [10.0, 30.0]);
        let figures = |task: &Task| (task.totals.loads, task.totals.cost_ns, task.is_counted);
        let threads: Vec<_> = slice.threads().iter().map(figures).collect();
        assert_eq!(threads, [(257, Some(2000), true), (750, Some(6000), false)]);
        let processes: Vec<_> = slice.processes().iter().map(figures).collect();
        assert_eq!(processes, [(1007, Some(8000), false)]);
    }
}
