//! Samples this machine's sensors, on a thread of its own.

use super::catalog::PATTERNS;
use super::readings::Readings;
use super::snapshot::{Snapshot, fits};
use super::usage::{ProcessStat, Units};
use crate::{RecordError, SystemOptions};
use memlens_os::procfs;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

const INTERVAL: Duration = Duration::from_millis(100);
const BASELINE: Duration = Duration::from_millis(500);
/// Enough for the load and the memory, on a machine without sensors.
const SHORT_BASELINE: Duration = Duration::from_millis(100);
/// The first sample of the program comes early, so that a short run has one.
const FIRST_LOOK: Duration = Duration::from_millis(10);

/// Where the machine's `sys` and `proc` are: `MEMLENS_SYSTEM_ROOT`, or else `/`.
pub fn system_root() -> PathBuf {
    let root = std::env::var_os("MEMLENS_SYSTEM_ROOT").filter(|root| !root.is_empty());
    root.unwrap_or("/".into()).into()
}

fn read(root: &Path, paths: impl IntoIterator<Item = String>) -> Snapshot {
    let read = |path: String| {
        let mut bytes = [0; 512];
        let length = std::fs::File::open(root.join(&path[1..])).ok()?.read(&mut bytes).ok()?;
        Some((path, String::from_utf8_lossy(&bytes[..length]).into_owned()))
    };
    Snapshot(paths.into_iter().filter_map(read).collect())
}

/// The paths that may fit a pattern.
fn expand(root: &Path, pattern: &str) -> Vec<String> {
    let Some((above, last)) = pattern.rsplit_once('/') else { return vec![String::new()] };
    let mut paths = Vec::new();
    for directory in expand(root, above) {
        if last.contains('*') {
            let entries = root.join(directory.trim_start_matches('/')).read_dir().into_iter();
            let names = entries.flatten().flatten().flat_map(|it| it.file_name().into_string());
            paths.extend(
                names.filter(|name| fits(last, name)).map(|it| format!("{directory}/{it}")),
            );
        } else {
            paths.push(format!("{directory}/{last}"));
        }
    }
    paths
}

fn discover(root: &Path) -> Readings {
    let ticks_per_second = rustix::param::clock_ticks_per_second();
    let units = Units { page_bytes: memlens_os::process::page_bytes(), ticks_per_second };
    let paths = PATTERNS.iter().copied().flatten().flat_map(|pattern| expand(root, pattern));
    Readings::discover(&read(root, paths), units)
}

pub fn local_kinds() -> Vec<&'static str> {
    discover(&system_root()).kinds()
}

enum SamplerRequest {
    Follow(u32, Instant),
    Stop,
}

pub struct LocalSampler {
    requests: Sender<SamplerRequest>,
    thread: JoinHandle<Readings>,
}

impl LocalSampler {
    /// Returns when the idle baseline has been taken.
    pub fn start(options: &SystemOptions) -> Result<Self, RecordError> {
        let (root, epoch) = (system_root(), Instant::now());
        let mut readings = discover(&root);
        let interval = options.interval.unwrap_or(INTERVAL);
        let sample = move |readings: &mut Readings, program: Option<u32>| {
            let stat = |pid| ProcessStat::parse(&procfs::text(pid, "stat"));
            let program: Vec<_> =
                program.into_iter().flat_map(procfs::family).filter_map(stat).collect();
            let time = epoch.elapsed().as_nanos() as i64;
            readings.sample(time, &read(&root, readings.paths.clone()), &program);
        };
        sample(&mut readings, None);
        let usual = if readings.kinds().is_empty() { SHORT_BASELINE } else { BASELINE };
        let end = Instant::now() + options.baseline.unwrap_or(usual);
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            // A remainder too short to measure a load in goes to this wait.
            std::thread::sleep(if left < interval * 3 / 2 { left } else { interval });
            sample(&mut readings, None);
        }
        let (requests, inbox) = channel();
        let thread = std::thread::Builder::new().name("sensors".into()).spawn(move || {
            let (mut program, mut wait) = (None, interval);
            loop {
                match inbox.recv_timeout(wait) {
                    Ok(SamplerRequest::Follow(pid, start)) => {
                        readings.start = start.duration_since(epoch).as_nanos() as i64;
                        (program, wait) = (Some(pid), FIRST_LOOK.min(interval));
                    }
                    Err(RecvTimeoutError::Timeout) => {
                        let began = Instant::now();
                        sample(&mut readings, program);
                        // Slow sensors get a quarter of a core at most.
                        wait = interval.saturating_sub(began.elapsed()).max(3 * began.elapsed());
                    }
                    Ok(SamplerRequest::Stop) | Err(RecvTimeoutError::Disconnected) => break,
                }
            }
            sample(&mut readings, program);
            readings
        });
        Ok(Self { requests, thread: thread.map_err(RecordError::SensorThread)? })
    }

    pub fn follow(&self, pid: u32, start: Instant) {
        let _ = self.requests.send(SamplerRequest::Follow(pid, start));
    }

    /// Takes a last sample.
    pub fn stop(&self) {
        let _ = self.requests.send(SamplerRequest::Stop);
    }

    pub fn finish(self) -> Readings {
        self.stop();
        self.thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}
