//! One run's figures for one document.

use crate::{
    definitions::{self, Definition},
    matching::Subject,
    settings::{Metric, RunName, Settings},
    tracking::Tracker,
    zones,
};
use memlens_rows::{Detail, Measures, Totals};
use memlens_store::{Catalog, IndexedFile, IndexedLine, Result, Run, Scope, Store, ZoneSummary};
use std::{cell::OnceCell, collections::BTreeMap};
use tower_lsp_server::ls_types::Range;

/// A file's rows, by recorded line from 0.
pub type Rows = BTreeMap<usize, IndexedLine>;

pub struct Figures {
    pub store: Store,
    pub run: Run,
    pub file: IndexedFile,
    pub rows: Rows,
    /// The recorded lines that reach the threshold, and those with findings that reach theirs.
    costly: Vec<usize>,
    notable: Vec<usize>,
    pub zones: Vec<ZoneSummary>,
    pub tracker: Tracker,
    pub baseline: Option<Baseline>,
    definitions: OnceCell<Vec<Definition>>,
}

/// An earlier run to compare with. Only a hover needs its rows, and reads one at a time.
pub struct Baseline {
    pub run: Run,
    file: IndexedFile,
    /// From its text to that of the later run.
    tracker: Tracker,
}

impl Baseline {
    /// The earlier figures of a line of the later run.
    pub fn measures(&self, catalog: &Catalog, line: usize) -> Option<Measures> {
        let number = self.tracker.origin(line)?.line as u32 + 1;
        let row = catalog.line(self.run.id, scope(&self.file), self.file.id, number).ok()??;
        Some(row.measures)
    }
}

/// A row, at its place in the document as it is now.
pub struct Placed<'a> {
    pub line: usize,
    pub is_stale: bool,
    pub row: &'a IndexedLine,
}

impl Figures {
    /// From the run that the settings name, or else the latest that has figures for the document.
    pub fn load(catalog: &Catalog, subject: &Subject<'_>) -> Result<Option<Self>> {
        let candidates = subject.candidates(catalog)?;
        let mut runs = runs_of(catalog, &candidates, subject.settings.run.as_ref())?;
        let of_run = |(run, files): &(Run, &[IndexedFile])| {
            Self::of_run(catalog, subject, run, files).transpose()
        };
        let Some(mut figures) = runs.iter().find_map(of_run).transpose()? else { return Ok(None) };

        runs = runs_of(catalog, &candidates, subject.settings.baseline.as_ref())?;
        if subject.settings.baseline.is_none() {
            runs.retain(|(run, _)| run.id < figures.run.id);
            runs.sort_by_key(|(run, _)| run.info.command != figures.run.info.command);
        }
        runs.retain(|(run, _)| run.id != figures.run.id);
        let as_recorded = Subject { text: figures.tracker.recorded(), ..*subject };
        for (run, files) in runs {
            if let Some((file, tracker)) = as_recorded.identify(catalog, &run, files)? {
                figures.baseline = Some(Baseline { run, file: file.clone(), tracker });
                break;
            }
        }
        Ok(Some(figures))
    }

    /// `None` if none of the `files` is the document, or the run has nothing for it.
    fn of_run(
        catalog: &Catalog,
        subject: &Subject<'_>,
        run: &Run,
        files: &[IndexedFile],
    ) -> Result<Option<Self>> {
        let Some((file, tracker)) = subject.identify(catalog, run, files)? else { return Ok(None) };
        let (rows, settings) = (rows_of(catalog, file)?, subject.settings);
        let mut zones = catalog.zones(run.id, file.id)?;
        zones.retain(|zone| file.has_text || zones::is_opened_in(zone, tracker.recorded()));
        let reaching = |threshold| {
            rows.iter().filter(move |(_, row)| {
                is_costly(&row.totals, run, settings, threshold)
                    || calls_much(row.total_cost_ns, run, settings, threshold)
                    || is_slowed_by_faults(row, run, threshold)
            })
        };
        let notable = reaching(settings.finding_threshold.unwrap_or(settings.threshold));
        let figures = Self {
            store: catalog.store().clone(),
            run: run.clone(),
            file: file.clone(),
            costly: reaching(settings.threshold).map(|(&line, _)| line).collect(),
            notable: notable.filter(|(_, row)| row.has_finding()).map(|(&line, _)| line).collect(),
            rows,
            zones,
            tracker,
            baseline: None,
            definitions: OnceCell::new(),
        };
        Ok(Some(figures).filter(|it| !it.rows.is_empty() || !it.zones.is_empty()))
    }

    pub fn costly(&self) -> impl Iterator<Item = Placed<'_>> {
        self.costly.iter().filter_map(|&line| self.place(line))
    }

    pub fn costly_within(&self, range: Range) -> impl Iterator<Item = Placed<'_>> {
        let lines = range.start.line as usize..=range.end.line as usize;
        let is_within = move |line: &&usize| {
            self.tracker.position(**line).is_some_and(|(now, _)| lines.contains(&now))
        };
        self.costly.iter().filter(is_within).filter_map(|&line| self.place(line))
    }

    /// The lines whose findings are worth a diagnostic.
    pub fn notable(&self) -> impl Iterator<Item = Placed<'_>> {
        self.notable.iter().filter_map(|&line| self.place(line))
    }

    fn place(&self, recorded_line: usize) -> Option<Placed<'_>> {
        let (line, is_stale) = self.tracker.position(recorded_line)?;
        Some(Placed { line, is_stale, row: self.rows.get(&recorded_line)? })
    }

    /// Each zone after its present line, and whether that is stale.
    pub fn placed_zones(&self) -> impl Iterator<Item = (usize, bool, &ZoneSummary)> {
        self.zones.iter().filter_map(|zone| {
            let (line, is_stale) = self.tracker.position(zone.line.checked_sub(1)? as usize)?;
            Some((line, is_stale, zone))
        })
    }

    pub fn definitions(&self) -> &[Definition] {
        self.definitions.get_or_init(|| definitions::find(&self.rows, self.tracker.recorded()))
    }
}

/// The user's own lines carry the library code inlined into them; a library's lines, their own.
fn scope(file: &IndexedFile) -> Scope {
    if file.is_project { Scope::Project } else { Scope::Innermost }
}

fn rows_of(catalog: &Catalog, file: &IndexedFile) -> Result<Rows> {
    let rows = catalog.indexed_lines(file.run, scope(file), file.id)?;
    // A line without accesses may still call, allocate or fault.
    let has_news = |row: &IndexedLine| {
        row.totals.accesses() > 0
            || row.totals.cost_ns > Some(0)
            || row.total_cost_ns.is_some()
            || {
                let Detail { allocation, faults, total, observer, .. } = &row.measures().detail;
                allocation.is_some() || faults.is_some() || total.is_some() || observer.is_some()
            }
    };
    Ok(rows.into_iter().filter(has_news).map(|row| (row.line as usize - 1, row)).collect())
}

/// What lines are ranked by. A run too short to have costs is ranked by its accesses.
pub fn weight(totals: &Totals, run: &Run, settings: &Settings) -> u64 {
    let time = |totals: &Totals| totals.cost_ns.unwrap_or(0).saturating_add(totals.other_ns);
    match (settings.metric, time(&run.totals)) {
        (Metric::Cost, 1..) => time(totals),
        _ => totals.accesses(),
    }
}

/// Like [`weight`], but with all that the line calls.
pub fn whole_weight(row: &IndexedLine, run: &Run, settings: &Settings) -> u64 {
    weight(
        &Totals { cost_ns: row.total_cost_ns.or(row.totals.cost_ns), ..row.totals },
        run,
        settings,
    )
}

/// `threshold` is a percentage of the run's total.
pub fn is_costly(totals: &Totals, run: &Run, settings: &Settings, threshold: f64) -> bool {
    let [part, whole] = [totals, &run.totals].map(|totals| weight(totals, run, settings) as f64);
    (totals.accesses() > 0 || part > 0.0) && part * 100.0 >= whole * threshold
}

/// Whether a total cost reaches the threshold.
pub fn calls_much(
    total_cost_ns: Option<u64>,
    run: &Run,
    settings: &Settings,
    threshold: f64,
) -> bool {
    let reaches = |(total, whole): (u64, u64)| total as f64 * 100.0 >= whole as f64 * threshold;
    settings.metric == Metric::Cost && total_cost_ns.zip(run.totals.cost_ns).is_some_and(reaches)
}

fn is_slowed_by_faults(row: &IndexedLine, run: &Run, threshold: f64) -> bool {
    let whole = run.totals.fault_time_ns as f64 + run.totals.cost_ns.unwrap_or(0) as f64;
    let time = || row.measures().detail.faults.as_ref().map(|faults| faults.time_ns() as f64);
    run.totals.fault_time_ns > 0 && time().is_some_and(|time| time * 100.0 >= whole * threshold)
}

/// Groups candidates by run, and keeps only the named run if there is a name.
fn runs_of<'a>(
    catalog: &Catalog,
    candidates: &'a [IndexedFile],
    name: Option<&RunName>,
) -> Result<Vec<(Run, &'a [IndexedFile])>> {
    let wanted = name.map(|name| catalog.resolve(Some(&name.to_string()))).transpose()?;
    let mut runs = Vec::new();
    for files in candidates.chunk_by(|a, b| a.run == b.run) {
        if wanted.is_none_or(|wanted| wanted == files[0].run) {
            runs.extend(catalog.run_by_id(files[0].run)?.map(|run| (run, files)));
        }
    }
    Ok(runs)
}
