//! The measures of a profile: a run with no bursts and no code, of which the model has nothing to
//! say. Leaving it out and sending the rows in batches keeps a large one in little memory.

use crate::columns::columns;
use crate::faults::Faults;
use crate::measures::Measure;
use crate::observed::Observed;
use crate::rollup::{self, BATCH, scopes_differ};
use crate::run::Run;
use crate::source::Source;
use memlens_rows::*;

struct Observing<'a> {
    run: &'a Run,
    observed: &'a Observed,
}

impl Measure for Observing<'_> {
    fn measure(&mut self, group: &[u32]) -> Measures {
        let sites = || group.iter().map(|&site| &self.run.sites[site as usize]);
        let counts = Some(sites().map(Site::counts).sum());
        let mut counted = Measures { counts, ..Measures::default() };
        counted.detail.estimated_counts = sites().any(|site| site.basis != Basis::Exact);
        self.observed.refine(self.run, group, counted)
    }
}

pub fn send_profile(
    run: &Run,
    observed: &Observed,
    faults: &Faults,
    sink: &mut dyn Sink,
) -> Result<(), SinkError> {
    let (source, measurer) = (&run.source, &mut Observing { run, observed });
    rollup::sites(run, measurer, sink)?;
    sink.accept(Batch::Columns(&columns(run, measurer)))?;
    // Faults add rows for the places that have none, and so must see all rows at once.
    let size = if faults.is_empty() { BATCH } else { usize::MAX };
    let differs = scopes_differ(run, faults);
    in_batches(rollup::lines(run, measurer, Source::innermost_frame), size, |rows| {
        faults.charge_lines(source, rows, Source::innermost_frame);
        sink.accept(Batch::Lines(rows))?;
        if differs { Ok(()) } else { sink.accept(Batch::ProjectLines(rows)) }
    })?;
    if differs {
        in_batches(rollup::lines(run, measurer, Source::project_frame), size, |rows| {
            faults.charge_lines(source, rows, Source::project_frame);
            sink.accept(Batch::ProjectLines(rows))
        })?;
    }
    in_batches(rollup::each_function(run, measurer), size, |rows| {
        faults.charge_functions(source, rows);
        sink.accept(Batch::Functions(rows))
    })?;
    sink.accept(Batch::ContextMeasures(&observed.contexts(run)))
}

fn in_batches<T>(
    mut rows: impl Iterator<Item = T>,
    size: usize,
    mut send: impl FnMut(&mut Vec<T>) -> Result<(), SinkError>,
) -> Result<(), SinkError> {
    loop {
        let mut batch: Vec<T> = rows.by_ref().take(size).collect();
        let is_last = batch.len() < size;
        send(&mut batch)?;
        if is_last {
            return Ok(());
        }
    }
}
