//! The part of a run that belongs to some threads or to a span of time.
//!
//! Each figure of a row is scaled by the share that the cells inside the filter have of it. Time
//! is that of the timer samples inside.

mod code;
mod tasks;
#[cfg(test)]
mod tests;
mod zones;

pub use tasks::Task;

use crate::wording::percent;
use memlens_model::callers::{CallerMeasures, blank, bottom_up, charge_lines};
use memlens_model::cell_table::CellTable;
use memlens_model::faults::Faults;
use memlens_model::numbering::NumberedSet;
use memlens_model::place::Place;
use memlens_model::source::Source;
use memlens_rows::*;
use memlens_store::{Catalog, Filter, Result, RunFile, RunId, Scope, ThreadCell};
use rustc_hash::FxHashMap;

/// The rows that a slice is cut from.
struct Whole {
    source: Source,
    lines: Vec<LineMeasures>,
    functions: Vec<FunctionMeasures>,
    threads: Vec<Thread>,
    objects: Vec<Object>,
    table: CellTable,
    time_samples: Vec<TimeSample>,
}

pub struct Slice {
    whole: Whole,
    filter: Filter,
    faults: Faults,
    /// With their measured time.
    inside: Vec<Cell>,
    /// For the first of those: the process and the thread.
    threads: Vec<Option<(u32, u32)>>,
    places: NumberedSet<Place>,
    /// By part: the numbers of its line and of its function.
    places_of_parts: Vec<Option<[usize; 2]>>,
    /// By place: the sum of its cells that have a thread. Its others go the way of these.
    sampled: Vec<Amount>,
}

fn is_inside(sample: &TimeSample, filter: &Filter) -> bool {
    filter.has_thread(sample.pid, sample.thread) && filter.has_time(Some(sample.time_ns))
}

fn measured_inside(
    table: &CellTable,
    cells: &[ThreadCell],
    samples: &[TimeSample],
    filter: &Filter,
) -> Vec<Cell> {
    let inside = cells.iter().filter(|it| it.is_inside).map(|it| it.cell).collect();
    table.measured(inside, samples.iter().filter(|sample| is_inside(sample, filter)))
}

/// What lies inside the filter, by object and by context.
pub fn shares(file: &RunFile, filter: &Filter) -> Result<Vec<BurstShare>> {
    if !file.has_cells()? {
        return file.burst_shares(filter);
    }
    let (source, samples) = (Source::new(Vec::new(), Vec::new()), file.table()?);
    let table = CellTable::new(&source, Vec::new(), file.site_parts()?, &samples);
    let share = |cell: Cell| BurstShare {
        object: cell.object,
        context: cell.context,
        amount: table.amount(&cell),
    };
    Ok(measured_inside(&table, &file.cells(filter)?, &samples, filter)
        .into_iter()
        .map(share)
        .collect())
}

impl Slice {
    pub fn read(catalog: &Catalog, run: RunId, filter: Filter) -> Result<Self> {
        let file = RunFile::open(catalog.store(), run)?;
        let source = crate::stored::source(catalog.files(run)?, file.locations()?);
        let (mut calls, time_samples) = (file.table::<Call>()?, file.table()?);
        calls.sort_by_key(|call| call.id);
        let whole = Whole {
            table: CellTable::new(&source, calls, file.site_parts()?, &time_samples),
            lines: catalog.lines(run, Scope::Project)?,
            functions: catalog.functions(run)?,
            threads: catalog.threads(run)?,
            objects: Vec::from_iter(file.objects()?.into_iter().map(|row| row.0)),
            source,
            time_samples,
        };
        let mut faults = Faults::default();
        file.fault_groups(&filter)?.iter().for_each(|group| faults.add_group(group));
        Ok(Self::new(whole, &file.cells(&filter)?, faults, filter))
    }

    fn new(whole: Whole, cells: &[ThreadCell], faults: Faults, filter: Filter) -> Self {
        let Whole { source, table, time_samples, .. } = &whole;
        let (mut places, mut of_locations) = (NumberedSet::default(), FxHashMap::default());
        let places_of_parts = Vec::from_iter(table.parts.iter().map(|part| {
            *of_locations.entry(part.location).or_insert_with(|| {
                let own = Place::of_location(source.location(part.location)?, source);
                Some(own.map(|place| places.insert_full(place).0))
            })
        }));
        let mut sampled = vec![Amount::default(); places.len()];
        let with_threads = cells.iter().filter(|it| it.thread.is_some()).map(|it| it.cell);
        for cell in table.measured(with_threads.collect(), time_samples.iter()) {
            let own = places_of_parts[cell.part as usize].into_iter().flatten();
            own.for_each(|place: usize| sampled[place] += table.amount(&cell));
        }
        let inside = measured_inside(table, cells, time_samples, &filter);
        let is_kept =
            |it: &&ThreadCell| it.is_inside && (it.cell.part as usize) < table.parts.len();
        let threads = cells.iter().filter(is_kept).map(|it| it.thread).collect();
        Self { whole, filter, faults, inside, threads, places, places_of_parts, sampled }
    }

    /// Works out again what the lines' callees cost, from the lines' own figures.
    pub fn charge(&self, lines: &mut Vec<LineMeasures>) {
        let Whole { table, source, objects, .. } = &self.whole;
        charge_lines(table, source, objects, self.inside.iter(), lines);
    }

    /// `None` if the run has no stacks of call sites.
    pub fn callers(&self) -> Option<Vec<CallerMeasures>> {
        let Whole { table, source, lines, .. } = &self.whole;
        let like = blank(lines.iter().map(|row| &row.measures));
        table.has_stacks().then(|| bottom_up(table, source, &self.inside, &like))
    }

    /// By place: what its line's cells are multiplied by, to add up to the line.
    fn factors_of_lines(&self) -> Vec<Amount> {
        let mut factors = vec![Amount::default(); self.places.len()];
        for row in &self.whole.lines {
            if let Some(place) = self.places.get_index_of(&Place::of_line(row)) {
                factors[place] = Amount::of(&row.measures).over(self.sampled[place]);
            }
        }
        factors
    }

    /// A cell's part of its line's figures.
    fn amount(&self, cell: &Cell, factors: &[Amount]) -> Amount {
        let places = self.places_of_parts.get(cell.part as usize).copied().flatten();
        places.map_or_else(Amount::default, |[line, _]| {
            self.whole.table.amount(cell).times(factors[line])
        })
    }

    /// The sum of the lines that no burst reached, which belong to no thread and no time.
    fn unplaced(&self) -> Totals {
        let samples = |row| {
            self.places.get_index_of(&Place::of_line(row)).map(|place| self.sampled[place].samples)
        };
        let rows = self.whole.lines.iter().filter(|row| samples(row).unwrap_or(0) == 0);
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
}
