//! The options of `memlens record` for faults, I/O, phases and the machine's state.

use crate::arguments;
use memlens_collector::{Marker, PhaseOptions, RecordOptions, SystemOptions};
use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, clap::Args)]
#[group(skip)]
#[command(next_help_heading = "System", group = clap::ArgGroup::new("sampled").multiple(true))]
pub struct Args {
    /// Record page faults and waits; as root, also system calls, readahead and block requests
    #[arg(long)]
    io: bool,
    /// Sample temperatures, clocks, loads, memory and power
    #[arg(long, group = "sampled")]
    system: bool,
    /// Time between samples [default: 100ms, or 500ms with --adb]
    #[arg(long, value_name = "SECONDS", requires = "sampled", value_parser = arguments::interval)]
    interval: Option<Duration>,
    /// How long to sample the idle machine first [default: 500ms; 100ms without sensors; 2s with --adb]
    #[arg(long, value_name = "SECONDS", requires = "sampled", value_parser = arguments::duration)]
    baseline: Option<Duration>,
    /// Drop this file from the page cache first; repeatable
    #[arg(long, value_name = "FILE")]
    cold: Vec<PathBuf>,
    /// Limit the command's memory, page cache included, such as 400MiB or 1GB
    #[arg(long, value_name = "SIZE", conflicts_with = "pid", value_parser = arguments::memory_limit)]
    memory: Option<u64>,
    /// Take phases from this provider's USDT probes, as from text_gen's, or from any two; repeatable
    #[arg(long = "usdt", value_name = "PROVIDER[:START,END]", value_parser = arguments::provider)]
    providers: Vec<String>,
    /// Relay the program's output, through a pseudo-terminal if need be, to time its markers
    #[arg(long = "markers")]
    relays_output: bool,
    /// Start a phase at each printed line that matches; its first group names it; implies --markers; repeatable
    #[arg(long = "marker", value_name = "REGEX")]
    markers: Vec<Marker>,
    /// Look for no markers
    #[arg(long, conflicts_with_all = ["markers", "relays_output"])]
    no_markers: bool,
    /// Make each call of this function a phase; repeatable
    #[arg(long = "phase-function", value_name = "NAME")]
    phase_functions: Vec<String>,
    /// Make each call of this function an operator; repeatable
    #[arg(long = "op-function", value_name = "NAME")]
    op_functions: Vec<String>,
}

impl Args {
    pub fn apply(self, options: &mut RecordOptions, is_on_device: bool) {
        let Self { interval, baseline, providers, markers, phase_functions, op_functions, .. } =
            self;
        (options.io, options.cold, options.memory) = (self.io, self.cold, self.memory);
        options.system =
            (self.system || is_on_device).then_some(SystemOptions { interval, baseline });
        let (ignores_output, relays_output) = (self.no_markers, self.relays_output);
        options.phases = PhaseOptions {
            providers,
            markers,
            ignores_output,
            relays_output,
            phase_functions,
            op_functions,
        };
    }
}
