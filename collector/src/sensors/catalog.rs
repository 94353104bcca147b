//! Which files hold temperatures, clocks and GPU loads, and how to read each.

use super::names::{channel_name, distinct};
use super::snapshot::{Snapshot, beside};
use memlens_rows::Text;

/// Stands for the temperature that Android's `dumpsys battery` prints.
pub const BATTERY_SERVICE: &str = "dumpsys/battery";

const CORE_CLOCKS: &str = "/sys/devices/system/cpu/cpu*/cpufreq/scaling_cur_freq";
const CORE_LIMITS: &str = "/sys/devices/system/cpu/cpu*/cpufreq/cpuinfo_max_freq";
const ZONES: &str = "/sys/class/thermal/thermal_zone*/temp";
const CHIPS: &str = "/sys/class/hwmon/hwmon*/temp*_input";
const BATTERY: &str = "/sys/class/power_supply/battery/temp";

/// Adreno, Mali, Jetson, Samsung, Intel and AMD. The first that can be read serves.
const GPU_CLOCKS: &[&str] = &[
    "/sys/class/kgsl/kgsl-3d0/gpuclk",
    "/sys/class/kgsl/kgsl-3d0/devfreq/cur_freq",
    "/sys/devices/platform/*mali/devfreq/*/cur_freq",
    "/sys/class/devfreq/*mali*/cur_freq",
    "/sys/class/devfreq/*gpu/cur_freq",
    "/sys/class/devfreq/17000000.g*/cur_freq",
    "/sys/devices/platform/*mali/cur_freq",
    "/sys/kernel/gpu/gpu_clock",
    "/sys/class/drm/card*/gt_cur_freq_mhz",
    "/sys/class/hwmon/hwmon*/freq1_input",
];
const GPU_LOADS: &[&str] = &[
    "/sys/class/kgsl/kgsl-3d0/gpubusy",
    "/sys/class/kgsl/kgsl-3d0/gpu_busy_percentage",
    "/sys/devices/platform/*mali/*utilization",
    "/sys/class/devfreq/*gpu/load",
    "/sys/kernel/gpu/gpu_busy",
    "/sys/class/drm/card*/device/gpu_busy_percent",
    "/sys/devices/platform/gpu.0/load",
];

/// All that is read once, to learn what a machine has.
pub const PATTERNS: &[&[&str]] = &[
    &[CORE_CLOCKS, CORE_LIMITS, ZONES, CHIPS, BATTERY],
    &[
        "/sys/class/thermal/thermal_zone*/type",
        "/sys/class/hwmon/hwmon*/name",
        "/sys/class/hwmon/hwmon*/*_label",
    ],
    GPU_CLOCKS,
    GPU_LOADS,
    super::power::PATTERNS,
    super::usage::PATTERNS,
];

#[derive(Debug, Clone, Copy, PartialEq)]
enum Format {
    Millidegrees,
    Decidegrees,
    CoreClock,
    GpuClock,
    GpuLoad,
}

#[derive(Debug, Clone)]
pub struct Gauge {
    pub name: Text,
    pub path: String,
    format: Format,
}

impl Gauge {
    pub fn unit(&self) -> &'static str {
        match self.format {
            Format::Millidegrees | Format::Decidegrees => "C",
            Format::CoreClock => "kHz",
            Format::GpuClock => "Hz",
            Format::GpuLoad => "%",
        }
    }

    pub fn read(&self, files: &Snapshot) -> Option<f64> {
        let value = files.number(&self.path)?;
        // Sensors that are switched off report such things as -273 degrees.
        let plausible = |degrees: f64| {
            Some(degrees).filter(|_| value != 0.0 && (-39.0..200.0).contains(&degrees))
        };
        match self.format {
            // Some old drivers give whole degrees.
            Format::Millidegrees if (10.0..200.0).contains(&value) => Some(value),
            Format::Millidegrees => plausible(value / 1000.0),
            Format::Decidegrees => plausible(value / 10.0),
            Format::CoreClock => Some(value).filter(|&clock| clock > 0.0),
            // Drivers count in MHz, kHz or Hz, and only the size tells which.
            Format::GpuClock if value < 1e4 => Some(value * 1e6),
            Format::GpuClock if value < 1e7 => Some(value * 1e3),
            Format::GpuClock => Some(value),
            Format::GpuLoad if self.path.ends_with("gpu.0/load") => Some(value / 10.0),
            Format::GpuLoad if self.path.ends_with("gpubusy") => {
                let total: f64 = files.text(&self.path)?.split_whitespace().nth(1)?.parse().ok()?;
                Some(if total > 0.0 { 100.0 * value / total } else { 0.0 })
            }
            Format::GpuLoad => Some(value),
        }
    }
}

pub fn gauges(files: &Snapshot) -> Vec<Gauge> {
    let gauge =
        |name: &str, path: &str, format| Gauge { name: name.into(), path: path.into(), format };
    let mut all = temperatures(files);
    all.extend(main_temperature(&all).map(|main| Gauge { name: "temp_c".into(), ..main.clone() }));
    all.extend(cores(files).map(|(path, name)| gauge(&name, &path, Format::CoreClock)));
    let gpu = [
        ("gpu_freq_hz", GPU_CLOCKS, Format::GpuClock),
        ("gpu_load_percent", GPU_LOADS, Format::GpuLoad),
    ];
    for (name, patterns, format) in gpu {
        let paths = patterns.iter().flat_map(|pattern| files.matching(pattern));
        all.extend(
            paths.map(|path| gauge(name, path, format)).find(|gauge| gauge.read(files).is_some()),
        );
    }
    all
}

fn temperatures(files: &Snapshot) -> Vec<Gauge> {
    let mut found: Vec<Gauge> = Vec::new();
    let mut add = |name: &str, path: &str, format| {
        let name = distinct(format!("temp_c.{name}"), |name| {
            found.iter().any(|gauge| *gauge.name == *name)
        });
        found.push(Gauge { name, path: path.into(), format });
    };
    let kind = |path: &str| files.text(&beside(path, "type"));
    let zones = files.matching(ZONES);
    let battery = [BATTERY, BATTERY_SERVICE].into_iter().find(|path| files.number(path).is_some());
    battery.into_iter().for_each(|path| add("battery", path, Format::Decidegrees));
    for path in &zones {
        let name = kind(path).unwrap_or("zone");
        // Qualcomm registers its battery's current, voltage and charge as thermal zones too.
        let is_other = name == "socd"
            || ["bcl", "ibat", "vbat", "-vph"].iter().any(|part| name.contains(part));
        if !is_other && (name != "battery" || battery.is_none()) {
            add(name, path, Format::Millidegrees);
        }
    }
    for path in files.matching(CHIPS) {
        let name = channel_name(files, path);
        // A thermal zone shows again as a chip of its own.
        if !zones.iter().filter_map(|zone| kind(zone)).any(|kind| kind.replace('-', "_") == name) {
            add(&name, path, Format::Millidegrees);
        }
    }
    found.retain(|gauge| files.number(&gauge.path).is_some());
    found
}

/// A phone's battery, as llm_rs2 takes it, or else the processor.
fn main_temperature(all: &[Gauge]) -> Option<&Gauge> {
    let preferred =
        ["battery", "x86_pkg", "package", "tctl", "cpu", "soc", "coretemp", "k10temp", ""];
    preferred
        .iter()
        .find_map(|part| all.iter().find(|gauge| gauge.name.to_lowercase().contains(part)))
}

/// Each core's file and counter. Its type is the rank of its highest clock, as in llm_rs2.
fn cores(files: &Snapshot) -> impl Iterator<Item = (String, String)> {
    let mut limits: Vec<f64> =
        files.matching(CORE_LIMITS).iter().filter_map(|path| files.number(path)).collect();
    limits.sort_by(f64::total_cmp);
    limits.dedup();
    // A core that is offline now has a limit, and may have a clock later.
    let mut paths: Vec<_> =
        [CORE_CLOCKS, CORE_LIMITS].iter().flat_map(|pattern| files.matching(pattern)).collect();
    let number = |path: &str| path.split('/').nth(5)?.strip_prefix("cpu")?.parse::<u32>().ok();
    paths.sort_by_key(|path| number(path));
    paths.dedup_by_key(|path| number(path));
    paths.into_iter().filter_map(move |path| {
        let limit = files.number(&beside(path, "cpuinfo_max_freq"));
        let rank = limits.iter().position(|&known| Some(known) == limit);
        let kind = match rank.filter(|_| limits.len() > 1) {
            None => "Core",
            Some(0) => "Little",
            Some(rank) if rank >= 2 && rank + 1 == limits.len() => "Gold",
            Some(_) => "Big",
        };
        Some((beside(path, "scaling_cur_freq"), format!("cpu_freq_khz.{}.{kind}", number(path)?)))
    })
}
