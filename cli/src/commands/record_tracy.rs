//! `record --tracy`: captures the program's Tracy client beside the recording.

use super::capture::loopback;
use anyhow::{Context, Result};
use memlens_collector::standby::Standby;
use memlens_import::tracy::live::{self, Capture, Instants, Progress};
use memlens_import::{Discard, ImportError, Options, Rows};
use memlens_model::Analysis;
use memlens_rows::Sink;
use memlens_rows::{RunInfo, Stat};
use std::net::{Ipv4Addr, TcpListener};
use std::process::Stdio;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

/// The client waits at its exit until it has been read, stays on this machine, and does not sample
/// the program, which runs from the tracer's copy.
const SETTINGS: [&str; 5] = [
    "TRACY_NO_EXIT",
    "TRACY_ONLY_LOCALHOST",
    "TRACY_NO_SYS_TRACE",
    "TRACY_NO_SAMPLING",
    "TRACY_NO_CONTEXT_SWITCH",
];

pub struct Server {
    has_ended: Arc<AtomicBool>,
    thread: JoinHandle<(Vec<Capture>, Option<ImportError>)>,
    began: Instants,
    port: u16,
}

impl Server {
    /// Call it while this is the only thread: it sets the environment that the program inherits.
    pub fn start() -> Result<Self> {
        let free = || TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr().map(|it| it.port());
        let chosen = std::env::var("TRACY_PORT").ok().and_then(|port| port.parse().ok());
        let port = chosen.map_or_else(free, Ok).context("cannot find a free port for Tracy")?;
        let settings = SETTINGS.map(|name| (name, "1".into()));
        let own = [
            ("TRACY_PORT", port.to_string()),
            (live::RECORDER_VARIABLE, std::process::id().to_string()),
        ];
        for (name, value) in settings.into_iter().chain(own) {
            if std::env::var_os(name).is_none() {
                // SAFETY: there is no other thread to read the environment.
                unsafe { std::env::set_var(name, value) };
            }
        }
        let (has_ended, began) = (Arc::new(AtomicBool::new(false)), Instants::now());
        let flag = has_ended.clone();
        let spawn = || std::thread::Builder::new().spawn(move || serve(port, &flag));
        let thread = memlens_os::with_signals_blocked(spawn)
            .context("cannot start a thread to capture Tracy's events")?;
        Ok(Self { has_ended, thread, began, port })
    }

    /// Until it is dropped, no client waits for ever if the recorder is killed.
    pub fn standby(&self) -> Option<Standby> {
        let (memlens, pid) = (std::env::current_exe().ok()?, std::process::id());
        let words = ["release-tracy".into(), pid.to_string(), self.port.to_string()];
        let job =
            Vec::from_iter([memlens.as_ref()].into_iter().chain(words.iter().map(AsRef::as_ref)));
        Some(Standby::start(&job, Stdio::null(), Stdio::null()))
    }

    /// Call it once the program has ended and its bursts are in the analysis. Gives the warnings.
    pub fn finish(
        self,
        info: &RunInfo,
        store: &mut dyn Sink,
        analysis: &mut Analysis,
    ) -> Result<Vec<String>> {
        self.has_ended.store(true, Ordering::Relaxed);
        let Ok((captures, error)) = self.thread.join() else {
            return Ok(vec!["the Tracy capture failed, so the run has no zones".into()]);
        };
        if captures.is_empty() {
            let absent = "no Tracy client appeared. Build the program with TRACY_ENABLE";
            return Ok(vec![error.map_or(absent.into(), |error| error.to_string())]);
        }
        let between = [self.began, Instants::now()];
        let clocks: Vec<_> =
            captures.iter().map(|it| it.shared_clock(between, info.started_unix_ns)).collect();
        let aligned = captures.iter().zip(&clocks).filter(|(_, clock)| clock.is_some());
        let mut sinks = (store, analysis.zone_bursts(aligned.flat_map(|(it, _)| it.threads())));
        let (options, mut no_analysis) = (Options::default(), Discard);
        let mut rows = Rows::new(&options, &mut sinks, &mut no_analysis);
        for (capture, clock) in captures.into_iter().zip(clocks) {
            if clock.is_none() {
                rows.warn("the client's timer is none of this machine's, so its zones have no memory figures");
            }
            let clock = clock.unwrap_or(capture.own_clock());
            match capture.send(clock, &mut rows) {
                Ok(()) => {}
                Err(error @ ImportError::Sink(_)) => return Err(error.into()),
                // The recording is worth having without them.
                Err(error) => {
                    rows.count(Stat::DroppedConnections, 1);
                    rows.warn(format_args!("some of Tracy's zones are missing: {error}"));
                }
            }
        }
        let warnings = rows.finish()?.warnings;
        analysis.measure_zones(sinks.1);
        Ok(warnings)
    }
}

/// The job of [`Server::standby`].
pub fn release(recorder: u32, port: u16) {
    live::release_clients(&loopback(port), recorder);
}

/// A command may start several clients in turn, and each would wait for ever if it were not read.
fn serve(port: u16, has_ended: &AtomicBool) -> (Vec<Capture>, Option<ImportError>) {
    let (mut captures, mut first_error) = (Vec::new(), None);
    let mut go_on = |_: Progress<'_>| !has_ended.load(Ordering::Relaxed);
    loop {
        match live::capture(&loopback(port), &mut go_on) {
            Ok(Some(capture)) => captures.push(capture),
            Ok(None) => return (captures, first_error),
            Err(error) => {
                first_error.get_or_insert(error);
                std::thread::sleep(Duration::from_millis(100));
            }
        }
    }
}
