//! Makes the table of cells, which shares each site's figures among its samples.
//!
//! `cells` sums the bursts, and `timed_callers` corrects them by the clock. `objects`, `contexts`
//! and `lines` then add the cells up, each in its own way.

mod cells;
mod contexts;
mod extent;
mod lines;
mod narrowed;
mod objects;
mod timed_callers;

pub(crate) use cells::SiteCell;
pub use narrowed::{contexts_inside, objects_inside};

use crate::callers;
use crate::cell_table::CellTable;
use crate::chains::Chains;
use crate::measures::Measurer;
use crate::misses::Chances;
use crate::parallel::join;
use crate::replay::waits;
use crate::run::{Run, TimedCaller};
use crate::samples::Samples;
use crate::source::Source;
use memlens_rows::*;
use objects::Use;
use rustc_hash::FxHashMap;

const CELLS_AT_ONCE: usize = 16 << 10;

#[derive(Default)]
pub(crate) struct Attribution {
    pub calls: Vec<Call>,
    pub origins: FxHashMap<u32, BurstOrigins>,
    pub time_samples: Vec<TimeSample>,
    objects: Vec<Object>,
    /// The last of them, if that was added for the accesses that nothing is known of.
    unsampled: Option<Object>,
    contexts: Vec<Context>,
    spans: FxHashMap<u32, Vec<ContextSpan>>,
    site_objects: FxHashMap<SiteId, ObjectId>,
    expressions: FxHashMap<LocationId, Vec<Expression>>,
    pub table: CellTable,
    /// Sorted by site, object and context.
    pub cells: Vec<SiteCell>,
}

impl Attribution {
    pub(crate) fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.contexts.is_empty()
    }

    /// The timer samples that have stacks, as the costs need them.
    pub(crate) fn timed_callers(&self, run: &Run, chains: &Chains) -> Vec<TimedCaller> {
        let timed = |sample: &TimeSample| {
            let instruction = sample.context.and(run.code.find(sample.instruction))?;
            let group =
                run.split.group_under(chains, run.source.function_at(sample.location), sample.call);
            Some(TimedCaller { instruction, group, cpu_ns: sample.cpu_ns })
        };
        self.time_samples.iter().filter_map(timed).collect()
    }

    /// `weights` are by event.
    pub(crate) fn sum_bursts(
        &mut self,
        run: &Run,
        samples: &Samples,
        weights: Vec<f32>,
        chances: Vec<Chances>,
    ) {
        let waits = waits(run, samples, &chances);
        // The cells can then have its memory.
        drop(chances);
        // Rows are found by their ids, which need be neither dense nor in order.
        self.objects = by_id(std::mem::take(&mut self.objects), |row| row.id.index());
        self.contexts = by_id(std::mem::take(&mut self.contexts), |row| row.id.index());
        self.cells = cells::of_bursts(self, samples, &weights, &waits);
        (self.origins, self.spans) = Default::default();
    }

    /// Turns the sums into shares of the sites.
    pub(crate) fn make_table(&mut self, run: &Run, measurer: &Measurer, chains: Chains) {
        let mut cells = std::mem::take(&mut self.cells);
        for sample in &mut self.time_samples {
            sample.stretch = run.code.find(sample.instruction).map(|at| measurer.stretch_at(at));
        }
        let parts = cells::parts(run, measurer, &mut cells);
        let added =
            timed_callers::correct(&mut cells, &parts, &self.time_samples, &chains, &run.source);
        cells::merge(&mut cells, added);
        let measured: f64 =
            run.code.instructions.iter().filter_map(|it| it.time_ns).map(|ns| ns as f64).sum();
        let scale = measured / self.time_samples.iter().map(|it| it.cpu_ns).sum::<f64>().max(1.0);
        self.time_samples.iter_mut().for_each(|sample| sample.cpu_ns *= scale);
        let parts = parts.into_iter().map(|(_, part)| part).collect();
        (self.table, self.cells) = (CellTable::of_chains(chains, parts, &self.time_samples), cells);
    }

    /// Gives every cell an object, if the run has any.
    pub(crate) fn uses(&mut self, run: &Run, measurer: &mut Measurer) -> Vec<Use> {
        if self.objects.is_empty() { Vec::new() } else { objects::uses(self, run, measurer) }
    }

    /// Emits the table and the measures of objects and contexts. Adds their data to both kinds of
    /// line, and their callers and callees to the project's.
    pub(crate) fn finish(
        &self,
        run: &Run,
        uses: &[Use],
        measurer: &mut Measurer,
        [lines, project_lines]: [&mut Vec<LineMeasures>; 2],
        sink: &mut dyn Sink,
    ) -> Result<(), SinkError> {
        let whole = Totals::of(lines.iter().map(|row| &row.measures));
        let ((objects, contexts), users) = join(
            || {
                let objects = objects::measures(self, uses, run, measurer);
                let footprints = Vec::from_iter(objects.iter().map(|row| row.footprint_bytes));
                (objects, contexts::measures(self, &footprints, &whole, measurer))
            },
            || {
                self.send_table(sink)?;
                let cells = self.cells.iter().map(|cell| &cell.row);
                callers::charge_lines(
                    &self.table,
                    &run.source,
                    &self.objects,
                    cells,
                    project_lines,
                );
                Ok::<_, SinkError>(lines::users_by_object(self, run, uses))
            },
        );
        sink.accept(Batch::Objects(self.unsampled.as_slice()))?;
        sink.accept(Batch::ObjectMeasures(&objects))?;
        sink.accept(Batch::ContextMeasures(&contexts))?;
        let users = users?;
        let describe = |rows: &mut Vec<_>, frame_of| {
            lines::describe(self, run, (uses, &users), &objects, rows, frame_of)
        };
        join(
            || describe(lines, Source::innermost_frame),
            || describe(project_lines, Source::project_frame),
        );
        Ok(())
    }

    fn send_table(&self, sink: &mut dyn Sink) -> Result<(), SinkError> {
        sink.accept(Batch::SiteParts(&self.table.parts))?;
        let is_needed = |cell: &Cell| {
            cell.moment != Moment::Unknown || self.table.amount(cell).waited_ns() > 0.0
        };
        let mut rows = Vec::new();
        for cells in self.cells.chunks(CELLS_AT_ONCE) {
            rows.clear();
            rows.extend(cells.iter().map(|cell| cell.row).filter(is_needed));
            sink.accept(Batch::Cells(&rows))?;
        }
        sink.accept(Batch::TimeSamples(&self.time_samples))
    }

    fn total(&self, cells: &[SiteCell]) -> Amount {
        cells.iter().map(|cell| self.table.amount(&cell.row)).sum()
    }

    /// The part of a site's footprint, `whole`, that some of its cells account for, all of one object.
    fn footprint(
        &self,
        part: &[SiteCell],
        of_site: &[SiteCell],
        whole: Option<u64>,
    ) -> Option<f64> {
        let (whole, extent) = (whole?.saturating_mul(LINE_BYTES) as f64, cells::extent(part)?);
        let bytes = part[0].row.object.and_then(|object| self.objects[object.index()].bytes);
        let bytes = bytes.map_or(whole, |bytes| whole.min(bytes.saturating_add(LINE_BYTES) as f64));
        let sampled = |cells: &[SiteCell]| {
            cells.iter().filter(|cell| cell.row.samples > 0).take(part.len() + 1).count()
        };
        if sampled(part) == sampled(of_site) {
            return Some(bytes);
        }
        Some(
            bytes.min(self.total(part).accesses().max(1.0) * LINE_BYTES as f64).min(extent.limit()),
        )
    }
}

fn by_id<T: Default + Clone>(rows: Vec<T>, index: impl Fn(&T) -> usize) -> Vec<T> {
    let mut placed = vec![T::default(); rows.iter().map(|row| index(row) + 1).max().unwrap_or(0)];
    for row in rows {
        let at = index(&row);
        placed[at] = row;
    }
    placed
}

impl Sink for Attribution {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        match batch {
            Batch::Objects(rows) => self.objects.extend_from_slice(rows),
            Batch::Calls(rows) => self.calls.extend_from_slice(rows),
            Batch::Contexts(rows) => self.contexts.extend_from_slice(rows),
            Batch::ContextSpans(rows) => {
                rows.iter().for_each(|row| self.spans.entry(row.burst).or_default().push(*row))
            }
            _ => {}
        }
        Ok(())
    }

    fn analyze(&mut self, input: AnalysisInput<'_>) -> Result<(), SinkError> {
        match input {
            AnalysisInput::BurstOrigins(row) => _ = self.origins.insert(row.burst, row.clone()),
            AnalysisInput::TimeSamples(rows) => self.time_samples.extend_from_slice(rows),
            AnalysisInput::SiteObjects(rows) => {
                self.site_objects.extend(rows.iter().map(|row| (row.site, row.object)))
            }
            AnalysisInput::Expressions(rows) => self
                .expressions
                .extend(rows.iter().map(|row| (row.location, row.expressions.clone()))),
            _ => {}
        }
        Ok(())
    }
}
