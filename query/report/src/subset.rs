//! The threads, processes, phases and span of time that a report is narrowed to.

use crate::error::{Error, Result};
use crate::pictures::Selection;
use crate::wording::{duration, file_name};
use itertools::Itertools;
use memlens_rows::{Phase, Thread, union};
use memlens_store::{Catalog, Filter, Run, RunFile, RunId, ZoneFilter};
use std::ops::Range;

const MOST_LISTED_PHASES: usize = 20;

/// As the user names it. The default is the whole run.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Subset {
    /// By id or by name, as are the processes.
    pub threads: Vec<String>,
    pub processes: Vec<String>,
    pub phases: Vec<String>,
    pub from_ns: Option<u64>,
    pub to_ns: Option<u64>,
}

impl Subset {
    pub fn is_only_phases(&self) -> bool {
        self.threads.is_empty()
            && self.processes.is_empty()
            && self.from_ns.or(self.to_ns).is_none()
    }

    pub fn of_accesses(&self, catalog: &Catalog, run: RunId) -> Result<Filter> {
        let (spans, threads) = (self.spans(catalog, run)?, catalog.threads(run)?);
        let ids = |wanted: &[String], kind, key: fn(&Thread) -> (u32, Option<&str>)| {
            let mut ids = Vec::new();
            for wanted in wanted {
                let is_wanted = |&(id, name): &(u32, Option<&str>)| {
                    wanted.parse() == Ok(id)
                        || name.is_some_and(|name| name == wanted || file_name(name) == wanted)
                };
                let before = ids.len();
                ids.extend(threads.iter().map(key).filter(is_wanted).map(|(id, _)| id));
                if ids.len() == before {
                    return Err(Error::NoTask { run, kind, wanted: wanted.clone() });
                }
            }
            Ok(ids)
        };
        Ok(Filter {
            threads: ids(&self.threads, "thread", |row| (row.thread, row.name.as_deref()))?,
            pids: ids(&self.processes, "process", |row| (row.pid, row.process.as_deref()))?,
            from_ns: self.from_ns,
            to_ns: self.to_ns,
            spans,
        })
    }

    pub fn of_zones(&self, catalog: &Catalog, run: RunId) -> Result<ZoneFilter> {
        let (spans, Self { from_ns, to_ns, .. }) = (self.spans(catalog, run)?, self.clone());
        if !self.processes.is_empty() {
            return Err(Error::ZonesByProcess);
        }
        Ok(ZoneFilter { tracks: self.threads.clone(), from_ns, to_ns, spans, ..Default::default() })
    }

    /// All that it keeps of a run, and itself in words.
    pub fn select(&self, catalog: &Catalog, run: &Run) -> Result<(Selection, Option<String>)> {
        let zones =
            self.processes.is_empty().then(|| self.of_zones(catalog, run.id)).transpose()?;
        let filter = if zones.is_some() && catalog.threads(run.id)?.is_empty() {
            // The threads of such a run are only the tracks of its zones.
            let file = RunFile::open(catalog.store(), run.id)?;
            for wanted in &self.threads {
                let only = ZoneFilter { tracks: vec![wanted.clone()], ..ZoneFilter::default() };
                if file.zone_totals(&only)?.is_empty() {
                    return Err(Error::NoTrack { run: run.id, wanted: wanted.clone() });
                }
            }
            Self { threads: Vec::new(), ..self.clone() }.of_accesses(catalog, run.id)?
        } else {
            self.of_accesses(catalog, run.id)?
        };
        let has_accesses = run.totals != Default::default();
        let words = if has_accesses { self.describe() } else { self.describe_for_zones() };
        Ok((Selection::read(catalog, run.id, filter, zones)?, words))
    }

    /// The names of the phases that are asked for. An exact name wins over a like one.
    pub fn phase_names(&self, file: &RunFile, run: RunId) -> Result<Vec<String>> {
        let known: Vec<_> = file.table::<Phase>()?.into_iter().map(|phase| phase.name).collect();
        let mut names = Vec::new();
        for wanted in &self.phases {
            let is_like = |name: &&String| {
                let stem = name.trim_end_matches(|c: char| c.is_ascii_digit() || c == '_');
                name.eq_ignore_ascii_case(wanted) || stem.eq_ignore_ascii_case(wanted)
            };
            if known.contains(wanted) {
                names.push(wanted.clone());
            } else if known.iter().any(|name| is_like(&name)) {
                names.extend(known.iter().filter(is_like).cloned());
            } else {
                let listed = known.iter().take(MOST_LISTED_PHASES).join(", ");
                let known = if known.is_empty() { "none".into() } else { listed };
                return Err(Error::NoPhase { run, wanted: wanted.clone(), known });
            }
        }
        Ok(names)
    }

    /// The time of those phases.
    fn spans(&self, catalog: &Catalog, run: RunId) -> Result<Vec<Range<u64>>> {
        if self.phases.is_empty() {
            return Ok(Vec::new());
        }
        let file = RunFile::open(catalog.store(), run)?;
        let names = self.phase_names(&file, run)?;
        let named = file.phase_spans()?.into_iter().filter(|(name, _)| names.contains(name));
        let mut spans = union(named.map(|(_, span)| span).collect());
        // No spans at all would mean the whole run.
        spans.extend(spans.is_empty().then_some(0..0));
        Ok(spans)
    }

    pub fn describe_for_zones(&self) -> Option<String> {
        self.parts().map(|parts| format!("Only {parts}, by where each zone begins."))
    }

    pub fn describe(&self) -> Option<String> {
        let scaled = "each row has the share of its samples that lie there";
        self.parts().map(|parts| format!("Only {parts}: {scaled}."))
    }

    fn parts(&self) -> Option<String> {
        let named =
            [("phase", &self.phases), ("process", &self.processes), ("thread", &self.threads)];
        let named = named.into_iter().filter(|(_, names)| !names.is_empty());
        let mut parts: Vec<_> =
            named.map(|(kind, names)| format!("{kind} {}", names.join(" or "))).collect();
        parts.extend(self.from_ns.map(|ns| format!("from {}", duration(ns))));
        parts.extend(self.to_ns.map(|ns| format!("before {}", duration(ns))));
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}
