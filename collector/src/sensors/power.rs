//! Power from RAPL's energy counters, hwmon's rails and the battery.

use super::names::{channel_name, distinct};
use super::snapshot::{Snapshot, beside};
use memlens_rows::Text;

const RAPL: &str = "/sys/class/powercap/intel-rapl:*/energy_uj";
const RAPL_NAMES: &str = "/sys/class/powercap/intel-rapl:*/name";
const RAIL_POWERS: &str = "/sys/class/hwmon/hwmon*/power*_input";
const RAIL_AVERAGES: &str = "/sys/class/hwmon/hwmon*/power*_average";
const RAIL_ENERGIES: &str = "/sys/class/hwmon/hwmon*/energy*_input";
const RAIL_CURRENTS: &str = "/sys/class/hwmon/hwmon*/curr*_input";
const SUPPLIES: &str = "/sys/class/power_supply/*/status";

pub const PATTERNS: &[&str] = &[
    RAPL,
    RAPL_NAMES,
    "/sys/class/powercap/intel-rapl:*/max_energy_range_uj",
    RAIL_POWERS,
    RAIL_AVERAGES,
    RAIL_ENERGIES,
    RAIL_CURRENTS,
    "/sys/class/hwmon/hwmon*/in*_input",
    SUPPLIES,
    "/sys/class/power_supply/*/type",
    "/sys/class/power_supply/*/scope",
    "/sys/class/power_supply/*/*_now",
];

/// More than any one counter can show. A reading above it means that the counter was reset.
const MAX_WATTS: f64 = 1e5;

#[derive(Debug, Clone)]
enum Method {
    /// Microjoules, which wrap at `range`.
    Energy {
        range: Option<f64>,
        last: Option<(i64, f64)>,
    },
    Microwatts,
    /// Milliamperes, and millivolts in the second file.
    Rail,
    Battery,
}

/// Meters that add up to a total, the preferred first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Group {
    Packages,
    Platform,
    Input,
    Battery,
    Rails,
}

#[derive(Debug, Clone)]
pub struct Meter {
    pub name: Text,
    pub paths: Vec<String>,
    /// `None` if it is part of another meter.
    pub group: Option<Group>,
    /// A group without such a meter misses what a program draws, and is no total.
    pub covers_processor: bool,
    method: Method,
}

impl Meter {
    /// Whether a reading is the mean since the last one, as opposed to the power at its instant.
    pub fn gives_means(&self) -> bool {
        matches!(self.method, Method::Energy { .. })
    }

    /// In watts.
    pub fn read(&mut self, time: i64, files: &Snapshot) -> Option<f64> {
        let number = |index: usize| files.number(&self.paths[index]);
        match &mut self.method {
            Method::Energy { range, last } => {
                let energy = number(0)?;
                let (since, before) = last.replace((time, energy))?;
                let used =
                    if energy >= before { energy - before } else { energy + (*range)? - before };
                Some(used * 1e3 / (time - since) as f64)
                    .filter(|watts| (0.0..MAX_WATTS).contains(watts))
            }
            Method::Microwatts => Some(number(0)? / 1e6),
            Method::Rail => Some(number(0)?.abs() * number(1)? / 1e6),
            // On a charger, the battery's current is not what the machine draws.
            Method::Battery if files.text(&self.paths[0]) != Some("Discharging") => None,
            Method::Battery => {
                // The unit is micro, but some phones give milli: none runs on 10 mA or 0.1 V.
                let scaled = |value: f64, least: f64| {
                    value.abs() / if value.abs() < least { 1e3 } else { 1e6 }
                };
                let direct = number(1).filter(|&power| power != 0.0).map(|power| power.abs() / 1e6);
                let product = || Some(scaled(number(2)?, 1e4) * scaled(number(3)?, 1e5));
                direct.or_else(product).filter(|&watts| watts > 0.0)
            }
        }
    }
}

pub fn meters(files: &Snapshot) -> Vec<Meter> {
    let mut found: Vec<Meter> = Vec::new();
    let mut add = |name: &str, paths: Vec<String>, (group, covers_processor), method| {
        let name = distinct(format!("power_w.{name}"), |name| {
            found.iter().any(|meter| *meter.name == *name)
        });
        found.push(Meter { name, paths, group, covers_processor, method });
    };
    for path in files.matching(RAPL) {
        let name = files.text(&beside(path, "name")).unwrap_or("rapl");
        // A package includes its cores and graphics, but not its memory.
        let role = match name {
            "psys" => (Some(Group::Platform), true),
            "dram" => (Some(Group::Packages), false),
            _ => (name.starts_with("package").then_some(Group::Packages), true),
        };
        let range = files.number(&beside(path, "max_energy_range_uj"));
        add(name, vec![path.into()], role, Method::Energy { range, last: None });
    }
    let mut rails = Vec::new();
    for pattern in [RAIL_POWERS, RAIL_AVERAGES, RAIL_ENERGIES, RAIL_CURRENTS] {
        let earlier = rails.clone();
        let is_new_chip = |path: &&str| !earlier.contains(&beside(path, "name"));
        for path in files.matching(pattern).into_iter().filter(is_new_chip) {
            let voltage = path.replace("/curr", "/in");
            let (paths, name, method) = match pattern {
                RAIL_CURRENTS if files.number(&voltage).is_none() => continue,
                RAIL_CURRENTS => (vec![path.into(), voltage.clone()], &*voltage, Method::Rail),
                RAIL_ENERGIES => {
                    (vec![path.into()], path, Method::Energy { range: None, last: None })
                }
                _ => (vec![path.into()], path, Method::Microwatts),
            };
            let name = channel_name(files, name);
            let Some(role) = rail_role(&name.to_lowercase()) else { continue };
            add(&name, paths, role, method);
            rails.push(beside(path, "name"));
        }
    }
    for path in files.matching(SUPPLIES) {
        let is = |name: &str, value: &str| files.text(&beside(path, name)) == Some(value);
        // A mouse has a battery too, and phones list their one battery under several names.
        let is_copy = !path.contains("/battery/")
            && files.text("/sys/class/power_supply/battery/status").is_some();
        if (is("type", "Battery") || path.contains("/battery/"))
            && !is("scope", "Device")
            && !is_copy
        {
            let paths = ["status", "power_now", "current_now", "voltage_now"]
                .map(|name| beside(path, name));
            add("battery", paths.into(), (Some(Group::Battery), true), Method::Battery);
        }
    }
    found
}

/// A rail's group and whether it feeds the processor, from the names of its chip and its channel.
/// `None` for a battery or a charger, which show among the rails too.
fn rail_role(name: &str) -> Option<(Option<Group>, bool)> {
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let chip = name.split(' ').next().unwrap_or_default();
    let feeds_processor = has(&["cpu", "socket", "p_core"]);
    let is_graphics = has(&["gpu"]) || ["i915", "xe", "nouveau", "radeon"].contains(&chip);
    let is_input = ["_in", " in", "total"].iter().any(|end| name.ends_with(end));
    if ["bat", "ucsi", "usb", "adp"].iter().any(|part| chip.starts_with(part)) {
        None
    } else if chip == "power_meter" || is_input && !is_graphics && !feeds_processor {
        Some((Some(Group::Input), true))
    } else {
        Some(((!has(&["ecore", "sum of"])).then_some(Group::Rails), feeds_processor))
    }
}

/// Since Linux 5.10 only root may read the counters.
pub fn is_rapl_locked(files: &Snapshot) -> bool {
    !files.matching(RAPL_NAMES).is_empty() && files.matching(RAPL).is_empty()
}
