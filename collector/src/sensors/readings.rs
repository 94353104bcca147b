//! A machine's sensors, and what they have shown so far.

use super::catalog::{Gauge, gauges};
use super::power::{Group, Meter, is_rapl_locked, meters};
use super::snapshot::Snapshot;
use super::usage::{self, ProcessStat, Units, Usage};
use crate::timeline::Timeline;
use crate::timeline::resource_use::Curve;
use memlens_rows::{Batch, Counter, Sink, SinkError, Text};
use std::collections::BTreeSet;

const TOTAL_POWER: &str = "power_w";
/// The counters whose means before the start are kept as metrics.
const BASELINES: [&str; 5] =
    ["temp_c", "mem_used_mb", "cpu_load_percent", "gpu_load_percent", TOTAL_POWER];

#[derive(Default)]
pub struct Readings {
    gauges: Vec<Gauge>,
    meters: Vec<Meter>,
    usage: Usage,
    /// The files that each sample needs.
    pub paths: BTreeSet<String>,
    is_rapl_locked: bool,
    /// Their times are on the sampler's own clock.
    counters: Vec<Counter>,
    texts: BTreeSet<Text>,
    times: Vec<i64>,
    /// When the run started, on that clock.
    pub start: i64,
}

impl Readings {
    /// `files` are all that fit the patterns.
    pub fn discover(files: &Snapshot, units: Units) -> Self {
        let (gauges, meters, usage) = (gauges(files), meters(files), Usage::new(units));
        let mut paths: BTreeSet<_> = usage::PATTERNS.iter().map(|&path| path.into()).collect();
        paths.extend(gauges.iter().map(|gauge| gauge.path.clone()));
        paths.extend(meters.iter().flat_map(|meter| meter.paths.clone()));
        let is_rapl_locked = is_rapl_locked(files);
        Self { gauges, meters, usage, paths, is_rapl_locked, ..Self::default() }
    }

    /// What there is beyond CPU load and memory, in words.
    #[cfg(target_os = "linux")]
    pub fn kinds(&self) -> Vec<&'static str> {
        let kinds = [("temp", "temperatures"), ("cpu_freq", "core clocks"), ("gpu", "the GPU")];
        let has = |(start, _): &(&str, &str)| {
            self.gauges.iter().any(|gauge| gauge.name.starts_with(start))
        };
        let gauges = kinds.into_iter().filter(has).map(|(_, words)| words);
        gauges.chain(self.meters.first().map(|_| "power")).collect()
    }

    pub fn sample(&mut self, time: i64, files: &Snapshot, program: &[ProcessStat]) {
        self.times.push(time);
        let mut add = |name: &str, value: f64, unit: &str| {
            let mut shared = |text: &str| {
                let shared = self.texts.get(text).cloned().unwrap_or_else(|| text.into());
                self.texts.insert(shared.clone());
                shared
            };
            let (name, unit) = (shared(name), Some(shared(unit)));
            self.counters.push(Counter { name, time_ns: time, value, unit });
        };
        for gauge in &self.gauges {
            gauge.read(files).into_iter().for_each(|value| add(&gauge.name, value, gauge.unit()));
        }
        for meter in &mut self.meters {
            meter.read(time, files).into_iter().for_each(|watts| add(&meter.name, watts, "W"));
        }
        for (name, value, unit) in self.usage.read(time, files, program) {
            add(name, value, unit);
        }
    }

    pub fn warnings(&self) -> Vec<String> {
        let locked = "RAPL's energy counters are missing, because only root may read them.";
        let charging =
            "the battery's power is missing, because it is not discharging. Unplug the charger.";
        let partial = "energy is unknown, because no meter covers the processor.";
        let lacks_total = self.total().is_empty();
        let is_charging =
            lacks_total && self.meters.iter().any(|it| it.group == Some(Group::Battery));
        let is_partial = lacks_total && self.working().next().is_some();
        let all = [(self.is_rapl_locked, locked), (is_charging, charging), (is_partial, partial)];
        all.into_iter().filter(|(holds, _)| *holds).map(|(_, text)| text.into()).collect()
    }

    fn working(&self) -> impl Iterator<Item = &Meter> {
        self.meters.iter().filter(|meter| self.texts.contains(&meter.name))
    }

    /// The meters that add up to the machine's power.
    fn total(&self) -> Vec<&Meter> {
        let best = self.working().filter(|it| it.covers_processor).filter_map(|it| it.group).min();
        self.working().filter(|meter| best.is_some() && meter.group == best).collect()
    }

    /// The machine's power at each time at which all its meters were read.
    fn powers(&self) -> Vec<(i64, f64)> {
        let meters = self.total();
        let sum = |sample: &[Counter]| {
            let watts =
                |meter: &&Meter| Some(sample.iter().find(|row| row.name == meter.name)?.value);
            Some((sample[0].time_ns, meters.iter().map(watts).sum::<Option<f64>>()?))
        };
        let samples = self.counters.chunk_by(|a, b| a.time_ns == b.time_ns);
        samples.filter(|_| !meters.is_empty()).filter_map(sum).collect()
    }

    /// The joules used since the first reading.
    fn energy(&self, powers: &[(i64, f64)], end: i64) -> Option<Curve> {
        let are_means = self.total().iter().all(|meter| meter.gives_means());
        let &(first, mut before) = powers.first()?;
        let earlier = self.times.iter().rev().find(|&&time| time < first).filter(|_| are_means);
        let (mut curve, mut total, mut since) = (Curve::default(), 0.0, *earlier.unwrap_or(&first));
        curve.add(since - self.start, 0.0);
        for &(time, watts) in powers {
            total += if are_means { watts } else { watts.midpoint(before) } * (time - since) as f64
                / 1e9;
            curve.add(time - self.start, total);
            (since, before) = (time, watts);
        }
        // The last sample of a lost device is a little old, but a meter that fell silent says nothing.
        if self.times.last() == Some(&since) {
            curve.extend_to(end);
        }
        Some(curve)
    }

    /// Sends the counters, adds the baseline's metrics, and returns the energy over time.
    pub fn emit(
        mut self,
        end: i64,
        timeline: &mut Timeline,
        sink: &mut dyn Sink,
    ) -> Result<Option<Curve>, SinkError> {
        let powers = self.powers();
        let energy = self.energy(&powers, end);
        let (name, unit) = (Text::from(TOTAL_POWER), Some(Text::from("W")));
        for (time_ns, value) in powers {
            self.counters.push(Counter { name: name.clone(), time_ns, value, unit: unit.clone() });
        }
        self.counters.iter_mut().for_each(|row| row.time_ns -= self.start);
        for name in BASELINES {
            let idle: Vec<_> =
                self.counters.iter().filter(|row| row.time_ns < 0 && *row.name == *name).collect();
            if let Some(unit) = idle.first().and_then(|row| row.unit.as_ref()) {
                let mean = idle.iter().map(|row| row.value).sum::<f64>() / idle.len() as f64;
                timeline.metric(&format!("baseline_{name}"), mean, unit);
            }
        }
        sink.accept(Batch::Counters(&self.counters))?;
        Ok(energy)
    }
}

#[cfg(test)]
#[path = "tests.rs"]
mod tests;
