//! Where an importer puts its rows, and what it has to say about those that it could not read.

use super::{ImportError, Result};
use memlens_os::clock::unix_ns;
use memlens_rows::*;
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;
use std::time::SystemTime;

/// So many zones stay in the second-level cache between their making and their conversion. The
/// store compresses whenever its rows pause, and sees no pause between such batches.
pub const BATCH_ROWS: usize = 4096;
/// A batch is sent early once its rows' own text is this long.
const BATCH_TEXT_BYTES: usize = 512 << 10;
/// Further bad rows are only counted.
const NAMED_BAD_ROWS: u64 = 10;
/// A cause may quote a field of any length.
const MAX_CAUSE_CHARS: usize = 200;
const MAX_WARNINGS: usize = 100;
const MAX_SHARED_TEXT_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// The program that was traced, for its symbols.
    pub binary: Option<PathBuf>,
}

#[derive(Debug, Clone)]
pub struct Imported {
    pub info: RunInfo,
    pub warnings: Vec<String>,
    /// How many rows of each kind there were, by the noun for one.
    pub counts: BTreeMap<&'static str, u64>,
    /// There are sites, and the importer brought no measures of its own.
    pub needs_analysis: bool,
}

pub struct Rows<'a> {
    pub options: &'a Options,
    /// Begins with the format as `source`, the files as `command`, and the present time.
    pub info: RunInfo,
    store: &'a mut dyn Sink,
    analysis: &'a mut dyn Sink,
    /// Those beyond `waiting_zones` have been sent, and are kept to be overwritten.
    zones: Vec<Zone>,
    waiting_zones: usize,
    marks: Vec<Mark>,
    counters: Vec<Counter>,
    waiting_text_bytes: usize,
    texts: FxHashSet<Text>,
    text_bytes: usize,
    /// By [`Stat`], so that importers can count in their innermost loops.
    stats: Vec<Option<StatCount>>,
    warnings: Vec<String>,
    counts: BTreeMap<&'static str, u64>,
    has_rows: bool,
    has_sites: bool,
    has_measures: bool,
}

impl<'a> Rows<'a> {
    pub fn new(options: &'a Options, store: &'a mut dyn Sink, analysis: &'a mut dyn Sink) -> Self {
        Self {
            options,
            info: RunInfo { started_unix_ns: unix_ns(SystemTime::now()), ..RunInfo::default() },
            store,
            analysis,
            zones: Vec::new(),
            waiting_zones: 0,
            marks: Vec::new(),
            counters: Vec::new(),
            waiting_text_bytes: 0,
            texts: FxHashSet::default(),
            text_bytes: 0,
            stats: vec![None; Stat::Unknown as usize + 1],
            warnings: Vec::new(),
            counts: BTreeMap::new(),
            has_rows: false,
            has_sites: false,
            has_measures: false,
        }
    }

    /// To the store and the analysis.
    pub fn send(&mut self, batch: Batch<'_>) -> Result<()> {
        self.store_only(batch)?;
        self.analyze_only(batch)
    }

    /// The analysis keeps its bursts in memory, so a large trace stores all and analyzes a sample.
    pub(crate) fn store_only(&mut self, batch: Batch<'_>) -> Result<()> {
        self.note(batch);
        self.store.accept(batch).map_err(ImportError::Sink)
    }

    pub(crate) fn analyze_only(&mut self, batch: Batch<'_>) -> Result<()> {
        self.analysis.accept(batch).map_err(ImportError::Sink)
    }

    pub(crate) fn analyze(&mut self, input: AnalysisInput<'_>) -> Result<()> {
        self.analysis.analyze(input).map_err(ImportError::Sink)
    }

    #[inline]
    pub(crate) fn zone(&mut self, zone: Zone) -> Result<()> {
        self.zone_in_place(|slot| *slot = zone)
    }

    /// `fill` gets an earlier zone, and must set all its fields.
    #[inline]
    pub(super) fn zone_in_place(&mut self, fill: impl FnOnce(&mut Zone)) -> Result<()> {
        if self.waiting_zones == self.zones.len() {
            self.zones.push(Zone::default());
        }
        let zone = &mut self.zones[self.waiting_zones];
        fill(zone);
        self.waiting_text_bytes += zone.name.len() + zone.args.as_deref().map_or(0, str::len);
        self.waiting_zones += 1;
        self.flush_if_full(self.waiting_zones)
    }

    pub(crate) fn mark(&mut self, mark: Mark) -> Result<()> {
        self.waiting_text_bytes += mark.name.len();
        self.marks.push(mark);
        self.flush_if_full(self.marks.len())
    }

    pub(crate) fn counter(&mut self, counter: Counter) -> Result<()> {
        self.waiting_text_bytes += counter.name.len();
        self.counters.push(counter);
        self.flush_if_full(self.counters.len())
    }

    pub(crate) fn metric(&mut self, name: &str, value: f64, unit: Option<&str>) -> Result<()> {
        let metric = Metric { name: name.into(), value, unit: unit.map(Into::into) };
        self.store_only(Batch::Metrics(&[metric]))
    }

    /// Shares one copy among the rows that repeat a text.
    pub fn text(&mut self, text: &str) -> Text {
        if let Some(shared) = self.texts.get(text) {
            return shared.clone();
        }
        if self.text_bytes > MAX_SHARED_TEXT_BYTES {
            self.texts.clear();
            self.text_bytes = 0;
        }
        let shared = Text::from(text);
        self.text_bytes += text.len() + size_of::<Text>();
        self.texts.insert(shared.clone());
        shared
    }

    /// Adds to a row of `stats`.
    #[inline]
    pub fn count(&mut self, stat: Stat, amount: u64) {
        if amount > 0 {
            let value = self.counted(stat).saturating_add(amount);
            self.stats[stat as usize] = Some(StatCount { name: stat, value });
        }
    }

    #[inline]
    pub(super) fn counted(&self, stat: Stat) -> u64 {
        self.stats[stat as usize].map_or(0, |count| count.value)
    }

    pub fn warn(&mut self, warning: impl Display) {
        if self.warnings.len() < MAX_WARNINGS {
            self.warnings.push(warning.to_string());
        }
    }

    /// For a row that is left out.
    pub(crate) fn bad_row(&mut self, place: impl Display, cause: impl Display) {
        self.count(Stat::BadRows, 1);
        if self.counted(Stat::BadRows) <= NAMED_BAD_ROWS {
            let cause: String = cause.to_string().chars().take(MAX_CAUSE_CHARS).collect();
            self.warn(format_args!("{place}: {cause}; the row is left out"));
        }
    }

    /// For a file that ends inside a record.
    pub(crate) fn cut_off(&mut self, place: impl Display) {
        self.count(Stat::CutOffFiles, 1);
        self.warn(format_args!("{place}: the file is cut off; the whole records before are kept"));
    }

    /// The run lasts at least until then.
    pub(crate) fn extend_run(&mut self, end_ns: i64) {
        self.info.wall_ns = self.info.wall_ns.max(end_ns.try_into().ok());
    }

    pub(super) fn require_some(&mut self, files: &str) -> Result<()> {
        self.flush()?;
        match self.warnings.first() {
            _ if self.has_rows => Ok(()),
            Some(warning) => Err(ImportError::at(files, format!("nothing to import ({warning})"))),
            None => Err(ImportError::at(files, "nothing to import: it has no records")),
        }
    }

    pub fn finish(mut self) -> Result<Imported> {
        self.flush()?;
        let bad = self.counted(Stat::BadRows);
        if bad > NAMED_BAD_ROWS {
            self.warnings.push(format!("{bad} bad rows were left out in all"));
        }
        let stats: Vec<_> = self.stats.iter().flatten().copied().collect();
        self.store_only(Batch::Stats(&stats))?;
        Ok(Imported {
            info: self.info,
            warnings: self.warnings,
            counts: self.counts,
            needs_analysis: self.has_sites && !self.has_measures,
        })
    }

    #[inline]
    fn flush_if_full(&mut self, rows: usize) -> Result<()> {
        let is_full = rows >= BATCH_ROWS || self.waiting_text_bytes >= BATCH_TEXT_BYTES;
        if is_full { self.flush() } else { Ok(()) }
    }

    fn flush(&mut self) -> Result<()> {
        self.waiting_text_bytes = 0;
        if self.waiting_zones > 0 {
            let mut zones = std::mem::take(&mut self.zones);
            zones.truncate(std::mem::take(&mut self.waiting_zones));
            self.store_only(Batch::Zones(&zones))?;
            self.zones = zones;
        }
        let marks = std::mem::take(&mut self.marks);
        if !marks.is_empty() {
            self.store_only(Batch::Marks(&marks))?;
        }
        let counters = std::mem::take(&mut self.counters);
        if counters.is_empty() { Ok(()) } else { self.store_only(Batch::Counters(&counters)) }
    }

    fn note(&mut self, batch: Batch<'_>) {
        let (noun, rows) = match batch {
            Batch::Zones(rows) => ("zone", rows.len()),
            Batch::Marks(rows) => ("mark", rows.len()),
            Batch::Counters(rows) => ("reading", rows.len()),
            Batch::Metrics(rows) => ("metric", rows.len()),
            Batch::Phases(rows) => ("phase", rows.len()),
            Batch::Tensors(rows) => ("tensor", rows.len()),
            Batch::Faults(rows) => ("fault", rows.len()),
            Batch::HardwareSamples(rows) => ("sample", rows.len()),
            Batch::Objects(rows) => ("object", rows.len()),
            Batch::Io(rows) => ("transfer", rows.len()),
            Batch::Sites(rows) => {
                self.has_sites |= !rows.is_empty();
                ("site", rows.len())
            }
            Batch::Lines(rows) | Batch::ProjectLines(rows) => {
                self.has_measures = true;
                self.has_rows |= !rows.is_empty();
                return;
            }
            Batch::Modules(_) | Batch::Files(_) | Batch::Locations(_) => return,
            Batch::Stats(_) | Batch::Threads(_) | Batch::Functions([]) | Batch::Bursts([]) => {
                return;
            }
            _ => return self.has_rows = true,
        };
        if rows > 0 {
            self.has_rows = true;
            *self.counts.entry(noun).or_default() += rows as u64;
        }
    }
}
