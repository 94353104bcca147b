//! Shares each site's counts and cost among the objects and the calling contexts of its samples.
//!
//! `cells` sums the bursts and takes the sites' measures. `objects`, `contexts` and `lines` then
//! add the cells up, each in its own way.

mod cells;
mod contexts;
mod lines;
mod narrowed;
mod objects;

pub use narrowed::{contexts_inside, objects_inside};

use crate::measures::Measurer;
use crate::run::{Run, SiteNumbers};
use crate::source::Source;
use cells::Cell;
use memlens_rows::*;
use rustc_hash::FxHashMap;

/// What is needed of a site's measures.
#[derive(Clone, Copy, Default)]
struct SiteFigures {
    cost_ns: Option<u64>,
    time_ns: Option<u64>,
    footprint_bytes: Option<u64>,
}

#[derive(Default)]
pub(crate) struct Attribution {
    objects: Vec<Object>,
    contexts: Vec<Context>,
    burst_objects: FxHashMap<u32, Vec<ObjectId>>,
    spans: FxHashMap<u32, Vec<ContextSpan>>,
    site_objects: FxHashMap<SiteId, ObjectId>,
    expressions: FxHashMap<LocationId, Vec<Expression>>,
    /// Sorted by site, object and context.
    cells: Vec<Cell>,
    /// By site, which is the order in which their measures come.
    outcomes: Vec<SiteFigures>,
}

impl Attribution {
    pub(crate) fn is_empty(&self) -> bool {
        self.objects.is_empty() && self.contexts.is_empty()
    }

    /// Comes before the bursts are given away.
    pub(crate) fn sum_bursts(&mut self, bursts: &[Burst], numbers: &SiteNumbers) {
        // Rows are found by their ids, which need be neither dense nor in order.
        self.objects = by_id(std::mem::take(&mut self.objects), |row| row.id.index());
        self.contexts = by_id(std::mem::take(&mut self.contexts), |row| row.id.index());
        if !self.is_empty() {
            self.cells = cells::sum(self, bursts, numbers);
        }
        (self.burst_objects, self.spans) = Default::default();
    }

    /// Comes after the sites' measures. Emits the measures of objects and contexts, and adds the
    /// data to `lines` and, where they differ from those, to `project_lines`.
    pub(crate) fn finish(
        mut self,
        run: &Run,
        measurer: &mut Measurer,
        lines: &mut [LineMeasures],
        project_lines: Option<&mut Vec<LineMeasures>>,
        sink: &mut dyn Sink,
    ) -> Result<(), SinkError> {
        cells::share_out(&mut self, run);
        let mut footprints = Vec::new();
        if !self.objects.is_empty() {
            let uses = objects::uses(&mut self, run, sink)?;
            let measures = objects::measures(&self, &uses, measurer);
            lines::describe(&self, run, &uses, &measures, lines, Source::innermost_frame);
            if let Some(lines) = project_lines {
                lines::describe(&self, run, &uses, &measures, lines, Source::project_frame);
            }
            sink.accept(Batch::ObjectMeasures(&measures))?;
            footprints = measures.iter().map(|row| row.footprint_bytes).collect();
        }
        sink.accept(Batch::ContextMeasures(&contexts::measures(&self, &footprints)))?;
        sink.accept(Batch::BurstShares(&cells::burst_shares(&self.cells)))
    }

    fn outcome(&self, site: u32) -> SiteFigures {
        self.outcomes.get(site as usize).copied().unwrap_or_default()
    }

    fn bytes_of(&self, object: Option<ObjectId>) -> Option<u64> {
        self.objects[object?.index()].bytes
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
            Batch::Contexts(rows) => self.contexts.extend_from_slice(rows),
            Batch::ContextSpans(rows) => {
                rows.iter().for_each(|row| self.spans.entry(row.burst).or_default().push(*row))
            }
            Batch::SiteMeasures(rows) if !self.is_empty() => {
                self.outcomes.extend(rows.iter().map(|row| {
                    let Measures { cost_ns, time_ns, footprint_bytes, .. } = row.measures;
                    SiteFigures { cost_ns, time_ns, footprint_bytes }
                }));
            }
            _ => {}
        }
        Ok(())
    }

    fn analyze(&mut self, input: AnalysisInput<'_>) -> Result<(), SinkError> {
        match input {
            AnalysisInput::BurstObjects(rows) => {
                self.burst_objects.extend(rows.iter().map(|row| (row.burst, row.objects.clone())))
            }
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
