//! The options that narrow a report to some threads or to a span of time.

use crate::arguments;
use crate::describe::file_name;
use anyhow::{Result, ensure};
use memlens_report::pictures::Selection;
use memlens_report::wording::duration;
use memlens_rows::Thread;
use memlens_store::{Catalog, Filter, Run, RunFile, RunId, Store, ZoneFilter};
use std::time::Duration;

type Spans = Vec<std::ops::Range<u64>>;

#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "Filters (figures become estimates)")]
pub struct Args {
    /// Only the threads with this id or name; repeatable
    #[arg(long = "thread", value_name = "ID_OR_NAME")]
    threads: Vec<String>,
    /// Only the processes with this id or program name; repeatable
    #[arg(long = "process", visible_alias = "pid", value_name = "ID_OR_NAME")]
    processes: Vec<String>,
    /// Only the time in this phase; Decode also means Decode_0, Decode_1 and so on; repeatable
    #[arg(long = "phase", value_name = "NAME")]
    phases: Vec<String>,
    /// Only from this time after the run's start, such as 1.5 (seconds) or 200ms
    #[arg(long, value_name = "TIME", value_parser = arguments::duration)]
    from: Option<Duration>,
    /// Only before this time
    #[arg(long, value_name = "TIME", value_parser = arguments::duration)]
    to: Option<Duration>,
}

impl Args {
    /// Exits as clap does for the mistakes that it finds itself.
    pub fn check_usage(&self) {
        if self.to.is_some_and(|to| to <= self.from.unwrap_or_default()) {
            let message = "--to must be later than --from; both count from the run's start\n";
            clap::Error::raw(clap::error::ErrorKind::ValueValidation, message).exit();
        }
    }

    pub fn resolve(&self, catalog: &Catalog, run: RunId) -> Result<Filter> {
        let threads = catalog.threads(run)?;
        let ids = |wanted: &[String], kind: &str, key: fn(&Thread) -> (u32, Option<&str>)| {
            let mut ids = Vec::new();
            for wanted in wanted {
                let is_wanted = |&(id, name): &(u32, Option<&str>)| {
                    wanted.parse() == Ok(id)
                        || name.is_some_and(|name| name == wanted || file_name(name) == wanted)
                };
                let before = ids.len();
                ids.extend(threads.iter().map(key).filter(is_wanted).map(|(id, _)| id));
                ensure!(
                    ids.len() > before,
                    "run {run} has no {kind} `{wanted}`. List them with `memlens report --by {kind}`"
                );
            }
            Ok(ids)
        };
        Ok(Filter {
            threads: ids(&self.threads, "thread", |row| (row.thread, row.name.as_deref()))?,
            pids: ids(&self.processes, "process", |row| (row.pid, row.process.as_deref()))?,
            from_ns: self.from.map(nanoseconds),
            to_ns: self.to.map(nanoseconds),
            spans: Vec::new(),
        })
    }

    /// All that the filter keeps of a run, and the filter in words.
    pub fn select(&self, catalog: &Catalog, run: &Run) -> Result<(Selection, Option<String>)> {
        let (_, spans) = self.phases(catalog.store(), run.id)?;
        let zones = self.for_zones(false, false, spans.clone());
        let (filter, zones) = if catalog.threads(run.id)?.is_empty() && zones.is_ok() {
            // The threads of such a run are only the tracks of its zones.
            let (from_ns, to_ns) = (self.from.map(nanoseconds), self.to.map(nanoseconds));
            let zones = zones?;
            let file = RunFile::open(catalog.store(), run.id)?;
            for wanted in &self.threads {
                let only = ZoneFilter { tracks: vec![wanted.clone()], ..ZoneFilter::default() };
                ensure!(
                    !file.zone_totals(&only)?.is_empty(),
                    "run {} has no thread `{wanted}`. List its tracks with `memlens sql 'select distinct track from zones'`",
                    run.id
                );
            }
            (Filter { from_ns, to_ns, spans, ..Filter::default() }, Some(zones))
        } else {
            (Filter { spans, ..self.resolve(catalog, run.id)? }, zones.ok())
        };
        let has_accesses = run.totals != Default::default();
        let words = if has_accesses { self.describe() } else { self.describe_for_zones() };
        let selection = Selection::read(catalog, run.id, filter, zones)?;
        Ok((selection, words))
    }

    pub fn is_only_phases(&self) -> bool {
        self.threads.is_empty() && self.processes.is_empty() && self.from.or(self.to).is_none()
    }

    /// The names of the phases that are asked for, and their time. An exact name wins over a like one.
    pub fn phases(&self, store: &Store, run: RunId) -> Result<(Vec<String>, Spans)> {
        const MOST_LISTED: usize = 20;
        if self.phases.is_empty() {
            return Ok(Default::default());
        }
        let file = RunFile::open(store, run)?;
        let known: Vec<_> = file.phases()?.into_iter().map(|phase| phase.name).collect();
        let mut names = Vec::new();
        for wanted in &self.phases {
            let is_like = |name: &&String| {
                let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
                name.eq_ignore_ascii_case(wanted) || stem.eq_ignore_ascii_case(wanted)
            };
            let before = names.len();
            match known.contains(wanted) {
                true => names.push(wanted.clone()),
                false => names.extend(known.iter().filter(is_like).cloned()),
            }
            let listed = if known.is_empty() {
                "none".into()
            } else {
                known[..known.len().min(MOST_LISTED)].join(", ")
            };
            ensure!(names.len() > before, "run {run} has no phase `{wanted}`. It has {listed}");
        }
        let mut spans = Spans::new();
        for (_, span) in file.phase_spans()?.into_iter().filter(|(name, _)| names.contains(name)) {
            match spans.last_mut().filter(|last| span.start <= last.end) {
                Some(last) => last.end = last.end.max(span.end),
                None => spans.push(span),
            }
        }
        // No spans at all would mean the whole run.
        spans.extend(spans.is_empty().then_some(0..0));
        Ok((names, spans))
    }

    pub fn for_zones(&self, operators: bool, each_call: bool, spans: Spans) -> Result<ZoneFilter> {
        ensure!(self.processes.is_empty(), "zones do not know their process; use --thread");
        let (from_ns, to_ns) = (self.from.map(nanoseconds), self.to.map(nanoseconds));
        Ok(ZoneFilter { operators, each_call, tracks: self.threads.clone(), from_ns, to_ns, spans })
    }

    pub fn describe_for_zones(&self) -> Option<String> {
        self.parts().map(|parts| format!("Only {parts}, by where each zone begins."))
    }

    pub fn describe(&self) -> Option<String> {
        let scaled = "each row's accesses are scaled by its share of samples there";
        self.parts().map(|parts| format!("Only {parts}: {scaled}."))
    }

    fn parts(&self) -> Option<String> {
        let named =
            [("phase", &self.phases), ("process", &self.processes), ("thread", &self.threads)];
        let named = named.into_iter().filter(|(_, names)| !names.is_empty());
        let mut parts: Vec<_> =
            named.map(|(kind, names)| format!("{kind} {}", names.join(" or "))).collect();
        parts.extend(self.from.map(|time| format!("from {}", duration(nanoseconds(time)))));
        parts.extend(self.to.map(|time| format!("before {}", duration(nanoseconds(time)))));
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

fn nanoseconds(time: Duration) -> u64 {
    time.as_nanos() as u64
}
