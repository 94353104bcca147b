//! The options that narrow a report to some threads or to a span of time.

use crate::arguments;
use crate::describe::file_name;
use anyhow::{Result, ensure};
use memlens_query::wording::duration;
use memlens_store::rows::Thread;
use memlens_store::{Catalog, Filter, RunId, ZoneFilter};
use std::time::Duration;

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
        })
    }

    pub fn for_zones(&self, operators: bool, each_call: bool) -> Result<ZoneFilter> {
        ensure!(self.processes.is_empty(), "zones do not know their process; use --thread");
        let (from_ns, to_ns) = (self.from.map(nanoseconds), self.to.map(nanoseconds));
        Ok(ZoneFilter { operators, each_call, tracks: self.threads.clone(), from_ns, to_ns })
    }

    pub fn describe_for_zones(&self) -> Option<String> {
        self.parts().map(|parts| format!("Only {parts}, by where each zone begins."))
    }

    pub fn describe(&self) -> Option<String> {
        let scaled = "each row is scaled by its share of samples there";
        self.parts().map(|parts| format!("Only {parts}: {scaled}."))
    }

    fn parts(&self) -> Option<String> {
        let named = [("process", &self.processes), ("thread", &self.threads)];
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
