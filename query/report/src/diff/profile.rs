//! What is compared of a run.

use memlens_rows::{FileId, Measures, Metric, ModuleId, Stat};
use memlens_store::{Catalog, Result, Run, RunFile, Scope};
use rustc_hash::FxHashMap;
use std::collections::BTreeMap;

#[derive(Debug, Clone, Default)]
pub struct Source {
    pub path: String,
    /// Empty if the run did not keep the text.
    pub lines: Vec<String>,
}

/// A line, or a function.
#[derive(Debug, Clone, Default)]
pub struct Entry {
    /// A position among the profile's sources, and a line from 1.
    pub place: Option<(usize, u32)>,
    pub function: Option<String>,
    pub module: String,
    /// Of a function: the path of the file that defines it.
    pub file: Option<String>,
    pub measures: Measures,
}

#[derive(Debug, Clone, Default)]
pub struct Profile {
    pub sources: Vec<Source>,
    pub lines: Vec<Entry>,
    pub functions: Vec<Entry>,
    /// Lines share data, so this is less than their sum.
    pub footprint_bytes: Option<u64>,
    /// The run's results, and its `wall_ns`.
    pub metrics: Vec<Metric>,
    pub stats: BTreeMap<Stat, u64>,
}

impl Profile {
    pub fn read(catalog: &Catalog, run: &Run) -> Result<Self> {
        let (mut sources, mut positions) = (Vec::new(), FxHashMap::<FileId, usize>::default());
        for file in catalog.files(run.id)? {
            let text = catalog.source_text(run.id, file.id)?.unwrap_or_default();
            let lines = text.trim_start_matches('\u{feff}').lines().map(Into::into).collect();
            positions.insert(file.id, sources.len());
            sources.push(Source { path: file.path, lines });
        }
        let modules: FxHashMap<ModuleId, String> =
            catalog.modules(run.id)?.into_iter().map(|it| (it.id, it.path)).collect();
        let entry = |place, function, module, measures| {
            let module = modules.get(&module).cloned().unwrap_or_default();
            Entry { place, function, module, file: None, measures }
        };
        let lines = catalog.lines(run.id, Scope::Project)?.into_iter().map(|it| {
            let source = it.file.and_then(|file| positions.get(&file).copied());
            entry(source.zip(it.line), it.function, it.module, it.measures)
        });
        let functions = Vec::from_iter(catalog.functions(run.id)?.into_iter().map(|it| {
            let file = it.file.and_then(|file| Some(sources[*positions.get(&file)?].path.clone()));
            Entry { file, ..entry(None, it.function, it.module, it.measures) }
        }));
        let file = RunFile::open(catalog.store(), run.id)?;
        let mut metrics = file.table::<Metric>()?;
        metrics.retain(|metric| metric.value.is_finite());
        metrics.extend(run.info.wall_ns.map(|ns| Metric {
            name: "wall_ns".into(),
            value: ns as f64,
            unit: Some("ns".into()),
        }));
        let mut stats = BTreeMap::<_, u64>::new();
        for stat in catalog.stats(run.id)? {
            let sum = stats.entry(stat.name).or_default();
            *sum = sum.saturating_add(stat.value);
        }
        Ok(Self {
            stats,
            sources,
            lines: lines.collect(),
            functions,
            footprint_bytes: file.footprint_bytes()?,
            metrics,
        })
    }

    /// Sampled faults add to time and work, which is no change if the other run knows of none.
    pub fn drop_faults_unknown_to(&mut self, other: &Self) {
        let mut details = self.lines.iter().map(|line| &line.measures.detail);
        let is_sampled = details.any(|it| it.time_samples.is_some() && !it.estimated_counts);
        if is_sampled && other.lines.iter().all(|line| line.measures.page_faults.is_none()) {
            self.lines
                .iter_mut()
                .chain(&mut self.functions)
                .for_each(|it| drop_faults(&mut it.measures));
        }
    }

    /// Whether its lines know the cost of the library code that they call.
    pub fn has_library_costs(&self) -> bool {
        self.lines.iter().any(|line| line.measures.detail.library_cost_ns.is_some())
    }

    /// The source text of a line, if the run kept it.
    pub fn text(&self, entry: &Entry) -> Option<&str> {
        let (source, line) = entry.place?;
        self.sources[source].lines.get((line as usize).checked_sub(1)?).map(String::as_str)
    }
}

fn drop_faults(row: &mut Measures) {
    let fault_ns = row.page_faults.take().and(row.detail.fault_ns).unwrap_or(0);
    row.time_ns = row.time_ns.map(|ns| ns.saturating_sub(fault_ns));
    row.detail.charged.iter_mut().chain(&mut row.detail.total).for_each(|it| drop_faults(it));
}
