//! What all address spaces of one recording share.
//!
//! A space's own lock comes before any of these, and none of these is held while taking another.

use crate::bursts::Bursts;
use crate::modules::Modules;
use crate::profile::Profile;
use crate::time_samples::TimeSamples;
use crate::window_ration::WindowRation;
use crate::{Data, Mode, Observer, Options, Target, Trace};
use memlens_os::lock;
use memlens_rows::{Stat, Thread};
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering};
use std::time::{Duration, Instant, SystemTime};

/// A server's wish that a process be let go, which only the ptrace thread can do.
pub struct Release {
    pub thread: u32,
    pub reason: String,
    /// A thread whose process must be let go first.
    pub after: Option<u32>,
    /// The thread is about to do what its siblings could not stand while they are traced.
    pub goes_last: bool,
}

#[derive(Default)]
pub struct Notes {
    pub stats: BTreeMap<Stat, u64>,
    pub warnings: Vec<String>,
    pub threads: Vec<Thread>,
    pub resident_bytes: u64,
    pub releases: Vec<Release>,
    pub huge_pages: crate::huge_pages::Advice,
}

/// How a recording ended.
pub struct Outcome {
    pub command: Vec<String>,
    pub wall: Duration,
    pub exit_code: Option<i32>,
    pub running_command: Option<u32>,
    /// How many times more the program did than was counted, if that is known.
    pub scale: Option<f64>,
}

pub struct Recorder<'a> {
    pub options: &'a Options,
    pub observer: &'a dyn Observer,
    pub start: Instant,
    pub cpus: usize,
    /// While false, threads are sent back to native code at their next request.
    open: AtomicBool,
    /// Since it opened: the time that threads have run in the cache, and the translations.
    running_ns: AtomicU64,
    translations: AtomicU32,
    pub modules: Mutex<Modules>,
    pub profile: Mutex<Profile>,
    pub bursts: Mutex<Bursts>,
    pub windows: Mutex<WindowRation>,
    pub time_samples: Mutex<TimeSamples>,
    pub samples_faults: std::sync::atomic::AtomicBool,
    pub data: Mutex<Data>,
    pub notes: Mutex<Notes>,
}

const MAX_WARNINGS: usize = 10;

impl<'a> Recorder<'a> {
    pub fn new(options: &'a Options, observer: &'a dyn Observer) -> Self {
        Self {
            options,
            observer,
            start: Instant::now(),
            cpus: std::thread::available_parallelism().map_or(1, usize::from),
            open: AtomicBool::new(false),
            running_ns: AtomicU64::new(0),
            translations: AtomicU32::new(0),
            modules: Mutex::default(),
            profile: Mutex::default(),
            bursts: Mutex::new(Bursts::new(options)),
            windows: Mutex::default(),
            time_samples: Mutex::default(),
            samples_faults: false.into(),
            data: Mutex::default(),
            notes: Mutex::default(),
        }
    }

    pub fn is_open(&self) -> bool {
        self.open.load(Ordering::Acquire)
    }

    pub fn set_open(&self, open: bool) {
        self.running_ns.store(0, Ordering::Relaxed);
        self.translations.store(0, Ordering::Relaxed);
        self.open.store(open, Ordering::Release);
    }

    pub fn add_running(&self, nanoseconds: u64) {
        self.running_ns.fetch_add(nanoseconds, Ordering::Relaxed);
    }

    pub fn add_translation(&self) {
        self.translations.fetch_add(1, Ordering::Relaxed);
    }

    /// The time spent on running in the cache since it opened, and roughly that on translating.
    pub fn work(&self) -> (Duration, Duration) {
        const TRANSLATION: Duration = Duration::from_micros(20);
        let running = Duration::from_nanos(self.running_ns.load(Ordering::Relaxed));
        (running, TRANSLATION * self.translations.load(Ordering::Relaxed))
    }

    /// Whether the program makes all its system calls from the cache.
    pub fn sees_every_call(&self) -> bool {
        let Options { target, mode, delay, .. } = self.options;
        matches!(target, Target::Command(_)) && *mode != Mode::Light && delay.is_zero()
    }

    pub fn count(&self, stat: Stat, amount: u64) {
        if amount > 0 {
            *lock(&self.notes).stats.entry(stat).or_default() += amount;
        }
    }

    pub fn warn(&self, warning: String) {
        let warnings = &mut lock(&self.notes).warnings;
        if warnings.len() < MAX_WARNINGS && !warnings.contains(&warning) {
            warnings.push(warning);
        }
    }

    pub fn ask_release(&self, release: Release) {
        lock(&self.notes).releases.push(release);
        memlens_os::signals::wake();
    }

    pub fn into_trace(self, started: SystemTime, outcome: Outcome) -> Trace {
        let Outcome { command, wall, exit_code, running_command, scale } = outcome;
        let mut instructions = std::mem::take(&mut lock(&self.profile).instructions);
        let unvisited = std::mem::take(&mut lock(&self.profile).unvisited).into_values();
        let (has_counts, scale) = (scale.is_some(), scale.unwrap_or(0.0));
        if has_counts {
            let samples = unvisited.map(|place| u64::from(place.time_samples)).sum();
            self.count(Stat::TimerSamplesInUnvisitedCode, samples);
        } else {
            instructions.extend(unvisited);
            self.count(Stat::RunsWithoutCounts, 1);
        }
        let mut threads = std::mem::take(&mut lock(&self.notes).threads);
        // Only a thread whose last position was lost can leave a count below zero.
        let settled = |count: u64| {
            let count = (count as i64).max(0) as u64;
            if scale == 1.0 { count } else { (count as f64 * scale).round() as u64 }
        };
        for each in &mut instructions {
            [each.executions, each.loads, each.stores] =
                [each.executions, each.loads, each.stores].map(settled);
        }
        let mut time_samples = std::mem::take(&mut lock(&self.time_samples).kept);
        lock(&self.profile).settle_times(&mut instructions, &mut time_samples);
        // Threads' samples still hold the counting code, which only the instructions are cleared of.
        let own: f64 = instructions.iter().map(|instruction| instruction.time_ns).sum();
        let sampled: u64 = threads.iter().filter_map(|thread| thread.time_ns).sum();
        for thread in &mut threads {
            thread.time_ns =
                thread.time_ns.map(|time| (time as f64 * own / sampled.max(1) as f64) as u64);
            for count in [&mut thread.loads, &mut thread.stores] {
                *count = count.filter(|_| has_counts).map(settled);
            }
        }
        let accesses = instructions
            .iter()
            .fold(0u64, |sum, i| sum.saturating_add(i.loads).saturating_add(i.stores));
        let (bursts, attributions) = (0..)
            .zip(lock(&self.bursts).finish(accesses))
            .map(|(id, burst)| burst.into_row(id))
            .unzip();
        self.count(Stat::ThinnedBursts, lock(&self.bursts).thinned);
        let Notes { stats, warnings, huge_pages, resident_bytes, .. } =
            std::mem::take(&mut *lock(&self.notes));
        let has_gaps =
            [Stat::UntracedProcesses, Stat::DetachedProcesses, Stat::ThreadsWithUnknownEnd]
                .iter()
                .any(|stat| stats.contains_key(stat));
        let resident_bytes =
            Some(resident_bytes).filter(|&it| it > 0 && exit_code.is_some() && !has_gaps);
        let _roots = std::mem::take(&mut lock(&self.modules).roots);
        let data = std::mem::take(&mut *lock(&self.data));
        Trace {
            command,
            started,
            wall,
            exit_code,
            running_command,
            has_counts,
            instructions,
            bursts,
            attributions,
            time_samples,
            has_fault_samples: self.samples_faults.load(std::sync::atomic::Ordering::Relaxed),
            resident_bytes,
            data,
            threads,
            huge_pages: huge_pages.0,
            stats,
            warnings,
            _roots,
        }
    }
}
