//! Runs a command on an Android device, and samples the device meanwhile. It needs no root there.

mod client;
mod console;
mod error;
mod program;

pub use client::quote;
pub use error::AdbError;

use crate::sensors::{Readings, Units};
use crate::timeline::resource_use::ResourceUse;
use crate::timeline::{Timeline, markers::merge};
use crate::{PhaseOptions, Progress, RecordError, Recording, SystemOptions};
use client::Adb;
use console::{Console, Lost};
use memlens_rows::{Batch, RunInfo, Sink, Stat, StatCount};
use program::DeviceCommand;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

const INTERVAL: Duration = Duration::from_millis(500);
const BASELINE: Duration = Duration::from_secs(2);
const FIRST_LOOK: Duration = Duration::from_millis(50);
const POLL_EVERY: Duration = Duration::from_millis(2);
/// Looking through all of a phone's processes is slow, so only every so many samples do.
const SAMPLES_PER_SEARCH: u32 = 4;

#[derive(Debug, Clone, Default)]
pub struct DeviceOptions {
    /// By default `ANDROID_SERIAL`, or else the only device.
    pub serial: Option<String>,
    pub pushes: Vec<PathBuf>,
    /// Where they go, and where the command runs.
    pub directory: String,
    /// For the device's shell.
    pub command: String,
    pub system: SystemOptions,
    pub phases: PhaseOptions,
}

struct DeviceSampler {
    console: Console,
    readings: Readings,
    epoch: Instant,
    interval: Duration,
    /// The program's processes.
    family: Vec<u32>,
}

impl DeviceSampler {
    fn since_epoch(&self, time: Instant) -> i64 {
        time.saturating_duration_since(self.epoch).as_nanos() as i64
    }

    fn sample(&mut self, root: Option<u32>) -> Result<(), Lost> {
        let (when, files, program) =
            self.console.sample(&self.readings.paths, root, &mut self.family)?;
        self.readings.sample(self.since_epoch(when), &files, &program);
        Ok(())
    }

    fn take_baseline(
        &mut self,
        length: Duration,
        interrupted: &dyn Fn() -> bool,
    ) -> Result<bool, Lost> {
        let end = Instant::now() + length;
        self.sample(None)?;
        while let Some(left) = end.checked_duration_since(Instant::now()) {
            std::thread::sleep(left.min(self.interval));
            if interrupted() {
                return Ok(false);
            }
            self.sample(None)?;
        }
        Ok(true)
    }

    /// Returns the program's status, and when it ended.
    fn watch(
        &mut self,
        program: &mut DeviceCommand,
        interrupted: &dyn Fn() -> bool,
        progress: &mut dyn FnMut(&Progress),
    ) -> Result<(i32, Instant), Lost> {
        let (mut due, mut samples) = (Instant::now() + FIRST_LOOK.min(self.interval), 0u32);
        let mut signal = "INT";
        loop {
            if let Some(status) = program.status() {
                let ended = Instant::now() - self.console.latency;
                // adb ends with an ordinary status also when the device has gone.
                return self.sample(None).map(|()| (status, ended));
            }
            let must_stop = interrupted();
            if must_stop || Instant::now() >= due {
                let is_search_due =
                    samples < SAMPLES_PER_SEARCH || samples.is_multiple_of(SAMPLES_PER_SEARCH);
                if must_stop || is_search_due {
                    self.family.clear();
                }
                (due, samples) = (Instant::now() + self.interval, samples + 1);
                self.sample(Some(program.pid))?;
                progress(&Progress { elapsed: program.announced.elapsed(), ..Progress::default() });
            }
            if must_stop {
                let pids: Vec<_> = self.family.iter().map(u32::to_string).collect();
                let signal = std::mem::replace(&mut signal, "KILL");
                self.console.ask(&format!("kill -{signal} {} -{}", pids.join(" "), program.pid))?;
            }
            std::thread::sleep(POLL_EVERY);
        }
    }
}

/// `interrupted` says whether the user has asked, since its last call, that the command be stopped.
/// A run whose device was lost has no exit code.
pub fn record(
    options: &DeviceOptions,
    sink: &mut dyn Sink,
    progress: &mut dyn FnMut(&Progress),
    interrupted: &dyn Fn() -> bool,
) -> Result<Recording, RecordError> {
    let (adb, mut sampler, device) = prepare(options, interrupted)?;
    let phases = &options.phases;
    let mut program =
        DeviceCommand::start(&adb, &setup(options), &options.command, phases, sampler.epoch)?;
    let (announced, start) =
        (sampler.since_epoch(program.announced), program.announced - sampler.console.latency);
    let started = SystemTime::now() - start.elapsed();
    sampler.readings.start = sampler.since_epoch(start);
    let outcome = sampler.watch(&mut program, interrupted, progress).ok();
    let wall = outcome.map_or(Instant::now(), |(_, ended)| ended).saturating_duration_since(start);
    let scanners = program.finish(outcome.is_some().then_some(&mut sampler.console));

    let (end, mut timeline) = (wall.as_nanos() as i64, Timeline::default());
    let facts = if phases.ignores_output { Vec::new() } else { merge(scanners).0 };
    for (time, fact) in facts {
        timeline.add_fact((time - announced).clamp(0, end), fact);
    }
    let mut warnings = sampler.readings.warnings();
    if outcome.is_none() {
        let serial = &adb.serial;
        warnings.push(format!(
            "device {serial} was disconnected. The run holds what was recorded until then."
        ));
    }
    let energy_j = sampler.readings.emit(end, &mut timeline, sink)?;
    timeline.finish(0..end, &ResourceUse { energy_j, ..ResourceUse::default() }, sink)?;
    let lost = outcome.is_none().then_some(StatCount { name: Stat::DevicesLost, value: 1 });
    sink.accept(Batch::Stats(lost.as_slice()))?;
    let info = RunInfo {
        source: "adb".into(),
        command: words(&options.command),
        directory: Some(options.directory.clone()),
        started_unix_ns: memlens_os::clock::unix_ns(started),
        wall_ns: Some(end as u64),
        exit_code: outcome.map(|(status, _)| status),
        machine: device,
        ..RunInfo::default()
    };
    Ok(Recording { info, warnings })
}

/// Shell code that enters the directory, and lets what was pushed be found.
fn setup(options: &DeviceOptions) -> String {
    let directory = quote(&options.directory);
    let mut setup = format!("cd {directory} || exit; export PATH=\"$PATH\":{directory}; ");
    if options.pushes.iter().any(|path| path.extension().is_some_and(|ending| ending == "so")) {
        setup += &format!(
            "export LD_LIBRARY_PATH={directory}\"${{LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}}\"; "
        );
    }
    setup
}

/// Pushes the files, finds the sensors and takes the baseline. Also describes the device.
fn prepare(
    options: &DeviceOptions,
    interrupted: &dyn Fn() -> bool,
) -> Result<(Adb, DeviceSampler, serde_json::Value), AdbError> {
    let found = |path: &PathBuf| {
        // Links stay, since the device must get the name that the user gave.
        let whole = path.metadata().and_then(|_| match path.file_name() {
            Some(_) => std::path::absolute(path).map(|path| path.components().collect()),
            None => path.canonicalize(),
        });
        whole.map_err(|cause| AdbError::Push(path.clone(), cause.into()))
    };
    let pushes: Vec<PathBuf> = options.pushes.iter().map(found).collect::<Result<_, _>>()?;
    let adb = Adb::connect(options.serial.clone())?;
    let mut console = Console::open(&adb)?;
    let lost = |_| AdbError::Lost(adb.serial.clone());
    let directory = &options.directory;
    for path in &pushes {
        let copy = format!("{directory}/{}", path.file_name().unwrap_or_default().display());
        console.ask(&format!("mkdir -p {}", quote(directory))).map_err(lost)?;
        adb.push(path, directory)?;
        console.ask(&format!("chmod -R 755 {}", quote(&copy))).map_err(lost)?;
    }
    let mut fact = |code: &str| console.first_line(code).map_err(lost);
    if fact(&format!("(cd {}) && echo yes", quote(directory)))?.is_none() {
        return Err(AdbError::Directory { directory: directory.clone(), serial: adb.serial });
    }
    let number = |text: Option<String>| text.and_then(|text| text.parse().ok());
    let units = Units {
        page_bytes: number(fact("getconf PAGESIZE")?).unwrap_or(4096),
        ticks_per_second: number(fact("getconf CLK_TCK")?).unwrap_or(100),
    };
    let (model, android) =
        (fact("getprop ro.product.model")?, fact("getprop ro.build.version.release")?);
    let device =
        serde_json::json!({"device": {"serial": adb.serial, "model": model, "android": android}});
    let readings = Readings::discover(&console.survey().map_err(lost)?, units);
    let (interval, epoch) = (options.system.interval.unwrap_or(INTERVAL), Instant::now());
    let mut sampler = DeviceSampler { console, readings, epoch, interval, family: Vec::new() };
    let baseline = options.system.baseline.unwrap_or(BASELINE);
    let is_whole = sampler.take_baseline(baseline, interrupted).map_err(lost)?;
    is_whole.then_some((adb, sampler, device)).ok_or(AdbError::Interrupted)
}

/// A command that uses nothing of the shell is kept as its words.
fn words(command: &str) -> Vec<String> {
    let words = command.split_whitespace().map(String::from);
    if command.split(' ').all(|word| quote(word) == word) {
        words.collect()
    } else {
        ["sh", "-c", command].map(String::from).into()
    }
}
