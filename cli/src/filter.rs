//! The options that narrow a report to some threads or to a span of time.

use crate::arguments;
use memlens_report::subset::Subset;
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
    pub fn subset(self) -> Subset {
        let Self { threads, processes, phases, from, to } = self;
        if to.is_some_and(|to| to <= from.unwrap_or_default()) {
            arguments::refuse("--to must be later than --from; both count from the run's start");
        }
        let [from_ns, to_ns] = [from, to].map(|time| time.map(|time| time.as_nanos() as u64));
        Subset { threads, processes, phases, from_ns, to_ns }
    }
}
