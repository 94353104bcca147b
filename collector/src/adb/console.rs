//! One lasting shell on the device, which answers the sampler's questions.
//!
//! The device's clock is never used. An answer is dated halfway through the first round trip of
//! its question, and whatever else arrives is put back by half the shortest round trip.

use super::client::{Adb, Connection, quote, spawn};
use super::error::AdbError;
use crate::sensors::{BATTERY_SERVICE, PATTERNS, ProcessStat, Snapshot, fits};
use std::collections::BTreeSet;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

/// A device that is silent for this long is taken to be gone.
const LONGEST_SILENCE: Duration = Duration::from_secs(60);
const BEGIN: &str = "memlens-begin";
const END: &str = "memlens-end";
const PROCESSES: &str = "/proc/[0-9]*/stat";

/// The connection has ended.
pub struct Lost;

pub struct Console {
    connection: Connection,
    lines: Receiver<(Instant, String)>,
    /// The least time that the way from the device has taken.
    pub latency: Duration,
}

impl Console {
    pub fn open(adb: &Adb) -> Result<Self, AdbError> {
        let mut connection = adb.shell(&[], "exec sh 2>/dev/null", Stdio::piped())?;
        let output = connection.0.stdout.take().ok_or(AdbError::NoOutput)?;
        let (sender, lines) = channel();
        spawn(move || {
            let mut lines = BufReader::new(output).split(b'\n').map_while(Result::ok);
            lines.try_for_each(|line| {
                sender.send((Instant::now(), String::from_utf8_lossy(&line).trim_end().into()))
            })
        })?;
        Ok(Self { connection, lines, latency: Duration::MAX })
    }

    /// Runs shell code, and returns when it ran and what it printed.
    pub fn ask(&mut self, code: &str) -> Result<(Instant, Vec<String>), Lost> {
        let question = format!("echo {BEGIN}; {{ {code}\n}} </dev/null; echo; echo {END}\n");
        let (input, sent) = (self.connection.0.stdin.as_mut().ok_or(Lost)?, Instant::now());
        input.write_all(question.as_bytes()).map_err(|_| Lost)?;
        let (mut when, mut lines) = (sent, Vec::new());
        loop {
            match self.lines.recv_timeout(LONGEST_SILENCE).map_err(|_| Lost)? {
                (at, line) if line == BEGIN => {
                    let one_way = at.saturating_duration_since(sent) / 2;
                    (when, self.latency) = (sent + one_way, self.latency.min(one_way));
                }
                (_, line) if line == END => return Ok((when, lines)),
                (_, line) => lines.extend((!line.is_empty()).then_some(line)),
            }
        }
    }

    pub fn first_line(&mut self, code: &str) -> Result<Option<String>, Lost> {
        Ok(self.ask(code)?.1.into_iter().next())
    }

    /// Reads every file that may be a sensor.
    pub fn survey(&mut self) -> Result<Snapshot, Lost> {
        let patterns: Vec<_> =
            PATTERNS.iter().copied().flatten().map(|&pattern| pattern.into()).collect();
        Ok(self.read(&patterns, true)?.1)
    }

    /// Reads the sensors, and the processes below `root`. `known` keeps those; all are searched
    /// anew if it is empty.
    pub fn sample(
        &mut self,
        sensors: &BTreeSet<String>,
        root: Option<u32>,
        known: &mut Vec<u32>,
    ) -> Result<(Instant, Snapshot, Vec<ProcessStat>), Lost> {
        let with_battery = sensors.contains(BATTERY_SERVICE);
        let mut words: Vec<_> =
            sensors.iter().filter(|path| path.starts_with('/')).map(|path| quote(path)).collect();
        words.extend(known.iter().map(|pid| format!("/proc/{pid}/stat")));
        words.extend((root.is_some() && known.is_empty()).then(|| PROCESSES.into()));
        let (when, files) = self.read(&words, with_battery)?;
        let stats = files.0.iter().filter(|(path, _)| fits("/proc/*/stat", path));
        let mut others: Vec<_> = stats.filter_map(|(_, text)| ProcessStat::parse(text)).collect();
        let mut family: Vec<_> =
            others.extract_if(.., |process| Some(process.pid) == root).collect();
        let mut next = 0;
        while let Some(parent) = family.get(next).map(|process| process.pid) {
            family.extend(others.extract_if(.., |process| process.parent == parent));
            next += 1;
        }
        *known = family.iter().map(|process| process.pid).collect();
        Ok((when, files, family))
    }

    /// One `grep` reads all files, since each process costs a phone milliseconds.
    fn read(&mut self, words: &[String], with_battery: bool) -> Result<(Instant, Snapshot), Lost> {
        let battery = if with_battery { "; dumpsys battery" } else { "" };
        let (when, lines) =
            self.ask(&format!("grep -s -m 3 . /dev/null {}{battery}", words.join(" ")))?;
        let mut files = Snapshot::default();
        for line in &lines {
            let service =
                line.trim().strip_prefix("temperature:").map(|text| (BATTERY_SERVICE, text));
            if let Some((path, text)) = service.or_else(|| split_path(line)) {
                let all = files.0.entry(path.into()).or_default();
                *all = format!("{all}{text}\n");
            }
        }
        Ok((when, files))
    }
}

/// A path may hold colons too, but the name of a sensor's file holds none.
fn split_path(line: &str) -> Option<(&str, &str)> {
    let patterns = || PATTERNS.iter().copied().flatten().chain(&["/proc/*/stat"]);
    let mut splits = line.match_indices(':').map(|(at, _)| (&line[..at], &line[at + 1..]));
    splits.find(|(path, _)| patterns().any(|pattern| fits(pattern, path)))
}
