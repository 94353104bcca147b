//! A run's counters as panels: those of llm_rs2, then power, then any others.

use crate::pictures::chart::{COLOURS, Line, Panel};
use crate::series::{in_seconds, mean, rounds, stretches};
use memlens_store::Readings;
use std::collections::BTreeMap;

/// Sensors or meters in one panel, and counters with a panel of their own.
const MOST_LINES: usize = 6;
const MOST_OTHERS: usize = 6;
const TEMPERATURE: &str = "temp_c";
const CLOCKS: &str = "cpu_freq_khz";

struct SensorKind {
    title: &'static str,
    /// Turns the counters' unit into the title's.
    scale: f64,
    includes: &'static [f64],
    /// A name up to its first dot, and the label of a counter that has no more of a name.
    counters: &'static [(&'static str, &'static str)],
}

const fn kind(
    title: &'static str,
    scale: f64,
    includes: &'static [f64],
    counters: &'static [(&'static str, &'static str)],
) -> SensorKind {
    SensorKind { title, scale, includes, counters }
}

const KINDS: [SensorKind; 7] = [
    kind("Temperature (°C)", 1.0, &[], &[(TEMPERATURE, "")]),
    kind("CPU frequency (GHz)", 1e-6, &[0.0], &[(CLOCKS, "")]),
    kind("GPU frequency (MHz)", 1e-6, &[0.0], &[("gpu_freq_hz", "")]),
    kind("Memory (MiB)", 1.0, &[0.0], &[("mem_used_mb", "System"), ("process_mem_mb", "Process")]),
    kind(
        "CPU load (%)",
        1.0,
        &[0.0, 100.0],
        &[("cpu_load_percent", "System"), ("process_cpu_percent", "Process")],
    ),
    kind("GPU load (%)", 1.0, &[0.0, 100.0], &[("gpu_load_percent", "")]),
    kind("Power (W)", 1.0, &[0.0], &[("power_w", "Total"), ("power", "")]),
];

fn parts(counter: &Readings) -> (&str, &str) {
    counter.name.split_once('.').unwrap_or((&counter.name, ""))
}

impl SensorKind {
    /// Its place among the kind's counters.
    fn place(&self, counter: &Readings) -> Option<usize> {
        // Other tools have counters called `power` too, in units of their own.
        let is_foreign = parts(counter).0 == "power" && counter.unit.as_deref() != Some("W");
        self.counters.iter().position(|known| known.0 == parts(counter).0 && !is_foreign)
    }
}

/// The panels, and the number of counters that they leave out.
pub fn panels(counters: &[Readings]) -> (Vec<Panel>, usize) {
    let is_sensor = |it: &&Readings| KINDS.iter().any(|kind| kind.place(it).is_some());
    let rounds = rounds(counters.iter().filter(is_sensor));
    let (mut panels, mut left_out) = (Vec::new(), 0);
    for kind in &KINDS {
        let mut own: Vec<_> = counters.iter().filter(|it| kind.place(it).is_some()).collect();
        let mut lines = if kind.counters[0].0 == CLOCKS {
            clocks(&own, &rounds)
        } else {
            left_out += keep_highest(kind, &mut own);
            let line = |(counter, colour): (&&Readings, &'static str)| {
                let label = match parts(counter).1 {
                    "" => kind.counters[kind.place(counter).unwrap_or(0)].1,
                    sensor => sensor,
                };
                Line::new(label, colour, stretches(&counter.points, &rounds))
            };
            own.iter().zip(COLOURS).map(line).collect()
        };
        let points = lines.iter_mut().flat_map(|line| &mut line.stretches).flatten();
        points.for_each(|point| point.1 *= kind.scale);
        if !lines.is_empty() {
            panels.push(Panel { title: kind.title.into(), includes: kind.includes, lines });
        }
    }
    let mut others: Vec<_> = counters.iter().filter(|it| !is_sensor(it)).collect();
    others.sort_by_key(|it| std::cmp::Reverse(it.points.len()));
    panels.extend(others.iter().take(MOST_OTHERS).map(|it| other_panel(it)));
    (panels, left_out + others.len().saturating_sub(MOST_OTHERS))
}

/// Keeps the counters without a sensor's name first, then those with the highest peaks. Gives the
/// number that it drops.
fn keep_highest(kind: &SensorKind, counters: &mut Vec<&Readings>) -> usize {
    if kind.counters[0].0 == TEMPERATURE && counters.len() > 1 {
        // The plain one repeats one of the others.
        counters.retain(|it| it.name != TEMPERATURE);
    }
    let peak = |it: &Readings| it.points.iter().map(|point| point.1).fold(f64::MIN, f64::max);
    let rank = |it: &Readings| (!parts(it).1.is_empty(), kind.place(it));
    counters.sort_by(|a, b| rank(a).cmp(&rank(b)).then_with(|| peak(b).total_cmp(&peak(a))));
    counters.drain(MOST_LINES.min(counters.len())..).count()
}

/// The mean of each type of core, and faintly each core. Its counter is like `cpu_freq_khz.6.Big`.
fn clocks(cores: &[&Readings], rounds: &[i64]) -> Vec<Line> {
    let mut types: BTreeMap<(usize, &str), Vec<&Readings>> = BTreeMap::new();
    for core in cores {
        let name = parts(core).1.split_once('.').map_or("Core", |it| it.1);
        let rank = ["Little", "Big", "Gold"].iter().take_while(|&&known| known != name).count();
        types.entry((rank, name)).or_default().push(core);
    }
    let (mut means, mut singles) = (Vec::new(), Vec::new());
    for (((_, name), cores), colour) in types.into_iter().zip(COLOURS.into_iter().cycle()) {
        let line = |label: &str, points: &[(i64, f64)]| {
            Line::new(label, colour, stretches(points, rounds))
        };
        if let [core] = cores[..] {
            means.push(line(name, &core.points));
        } else {
            means.push(line(&format!("{name}, mean of {}", cores.len()), &mean(&cores)));
            singles.extend(cores.iter().map(|it| Line { is_faint: true, ..line("", &it.points) }));
        }
    }
    means.into_iter().chain(singles).collect()
}

/// A program's own plot has a value when the program sets one, so a pause in it is no gap.
fn other_panel(counter: &Readings) -> Panel {
    let largest = counter.points.iter().map(|point| point.1.abs()).fold(0.0, f64::max);
    let scales = [(1e9, "billions"), (1e6, "millions")];
    let scale = scales.into_iter().find(|scale| largest >= scale.0);
    let mut points = in_seconds(&counter.points);
    points.iter_mut().for_each(|point| point.1 /= scale.map_or(1.0, |scale| scale.0));
    let units: Vec<_> = counter.unit.as_deref().into_iter().chain(scale.map(|it| it.1)).collect();
    let unit = if units.is_empty() { String::new() } else { format!(" ({})", units.join(", ")) };
    let line = Line::new("", COLOURS[0], vec![points]);
    Panel { title: format!("{}{unit}", counter.name), includes: &[], lines: vec![line] }
}
