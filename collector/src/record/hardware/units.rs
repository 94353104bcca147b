//! Finds the units that can sample memory accesses, from what their drivers publish in sysfs.

use memlens_os::perf::{Attr, flag, has, software};
use memlens_os::processors::parse_list;
use std::path::{Path, PathBuf};

const DEVICES: &str = "/sys/bus/event_source/devices";
/// Names another folder in its place, as for a container that mounts sysfs elsewhere.
const DEVICES_VARIABLE: &str = "MEMLENS_EVENT_SOURCES";

/// Each gives some thousands of samples a second. Intel follows only a few loads in a thousand,
/// and its period counts those.
const FOLLOWED_LOADS_PERIOD: u64 = 2003;
const STORES_PERIOD: u64 = 200_003;
const OPERATIONS_PERIOD: u64 = 1 << 18;
const CLOCK_PERIOD_NS: u64 = 500_000;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Technique {
    Pebs,
    Ibs,
    Spe,
}

impl Technique {
    pub fn name(self) -> &'static str {
        match self {
            Self::Pebs => "Intel PEBS",
            Self::Ibs => "AMD IBS",
            Self::Spe => "Arm SPE",
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    /// Some processors sample loads only in a group that this event leads.
    Leader,
    Loads,
    Stores,
    /// Counted, to tell how many loads a followed one stands for.
    AllLoads,
    Operations,
    /// Operations, written to a buffer of their own.
    Trace,
    Clock,
    /// Mappings, names, births and ends.
    Notices,
}

#[derive(Debug, Clone)]
pub struct Choice {
    pub role: Role,
    /// Its period is zero if the event is only counted.
    pub attr: Attr,
    /// `None` for all.
    pub cpus: Option<Vec<usize>>,
}

impl Choice {
    /// `event` needs only its unit, its configuration and its period.
    fn new(role: Role, event: Attr, cpus: Option<Vec<usize>>) -> Self {
        let memory = has::ADDR | has::WEIGHT | has::DATA_SRC;
        let (fields, flags) = match role {
            Role::Loads | Role::Stores => (memory, 0),
            // Older kernels decode nothing, and give only the registers.
            Role::Operations => (memory | has::RAW, 0),
            Role::Notices => (0, flag::NOTICES),
            _ => (0, 0),
        };
        let sample_type = has::IDENTIFIER | has::IP | has::TID | has::TIME | has::CPU | fields;
        let flags = flags | flag::DISABLED | flag::INHERIT | flag::TRAILERS | flag::USER_ONLY;
        Self { role, attr: Attr { sample_type, flags, ..event }.monotonic(), cpus }
    }

    pub fn clock() -> Self {
        let event = Attr { period: CLOCK_PERIOD_NS, ..Attr::software(software::CPU_CLOCK) };
        Self::new(Role::Clock, event, None)
    }

    pub fn notices() -> Self {
        Self::new(Role::Notices, Attr { period: 1, ..Attr::software(software::DUMMY) }, None)
    }
}

#[derive(Debug)]
pub struct SamplingUnits {
    pub technique: Technique,
    pub choices: Vec<Choice>,
}

struct Device(PathBuf);

impl Device {
    fn read(&self, name: &str) -> Option<String> {
        memlens_os::procfs::setting(self.0.join(name))
    }

    /// `terms` are as in `event=0xcd,umask=0x1,ldlat=3`. Each has a file that says where its bits
    /// go, such as `config:0-7,32-35`.
    fn encode(&self, terms: &str) -> Option<[u64; 3]> {
        let mut config = [0; 3];
        for term in terms.split(',').filter(|term| !term.is_empty()) {
            let (name, value) = term.split_once('=').unwrap_or((term, "1"));
            let hex = value.strip_prefix("0x").map(|digits| u64::from_str_radix(digits, 16));
            let mut value = hex.unwrap_or_else(|| value.parse()).ok()?;
            let format = self.read(&format!("format/{name}"))?;
            let (word, ranges) = format.split_once(':')?;
            let word = ["config", "config1", "config2"].iter().position(|&name| name == word)?;
            for bit in parse_list(ranges) {
                config[word] |= (value & 1).checked_shl(bit as u32)?;
                value >>= 1;
            }
        }
        Some(config)
    }

    fn choose(&self, role: Role, terms: &str, period: u64) -> Option<Choice> {
        let cpus =
            self.read("cpus").or_else(|| self.read("cpumask").filter(|_| role == Role::Trace));
        let (pmu, [config, config1, config2]) =
            (self.read("type")?.parse().ok()?, self.encode(terms)?);
        let event = Attr { pmu, config, config1, config2, period, ..Attr::default() };
        Some(Choice::new(role, event, cpus.map(|list| parse_list(&list))))
    }

    /// Those of `terms` that this driver knows.
    fn known(&self, terms: &[&str]) -> String {
        let known = terms.iter().filter(|term| self.0.join("format").join(term).exists());
        known.copied().collect::<Vec<_>>().join(",")
    }

    fn pebs(&self, period: Option<u64>) -> Option<Vec<Choice>> {
        let named = |role, name: &str, usual| {
            let terms = self.read(&format!("events/{name}"))?;
            // As in perf, an event's last term may be its period.
            let (terms, own) = terms.split_once(",period=").unwrap_or((&terms, ""));
            let period = period.filter(|_| role == Role::Loads).or(own.parse().ok());
            self.choose(role, terms, period.unwrap_or(usual))
        };
        // A hypervisor may list the events and still withhold the precise sampling that they need.
        if self.read("caps/max_precise").is_some_and(|level| level == "0") {
            return None;
        }
        let loads = named(Role::Loads, "mem-loads", FOLLOWED_LOADS_PERIOD)?;
        let all_loads = self.choose(Role::AllLoads, "event=0xd0,umask=0x81", 0);
        let choices = [
            named(Role::Leader, "mem-loads-aux", 0),
            Some(loads.clone()),
            named(Role::Stores, "mem-stores", STORES_PERIOD),
            // Before Sandy Bridge, both had other numbers.
            all_loads.filter(|_| matches!(loads.attr.config & 0xff, 0xcd | 0xd0)),
        ];
        Some(choices.into_iter().flatten().collect())
    }

    fn ibs(&self, period: Option<u64>) -> Option<Vec<Choice>> {
        // It counts operations in place of cycles, and in sixteens.
        let terms = self.known(&["cnt_ctl", "swfilt"]);
        let period = period.unwrap_or(OPERATIONS_PERIOD).next_multiple_of(16);
        let choice = self.choose(Role::Operations, &terms, period)?;
        // Only the driver's own filter can leave out the kernel.
        let attr = choice.attr.with(flag::USER_ONLY, terms.contains("swfilt"));
        Some(vec![Choice { attr, ..choice }])
    }

    fn spe(&self, period: Option<u64>) -> Option<Vec<Choice>> {
        let least = self.read("caps/min_interval").and_then(|least| least.parse().ok());
        let period = period.unwrap_or(OPERATIONS_PERIOD).max(least.unwrap_or(0));
        let terms = self.known(&["load_filter", "store_filter", "jitter"]);
        Some(vec![self.choose(Role::Trace, &terms, period)?])
    }
}

impl SamplingUnits {
    pub fn of_this_machine(period: Option<u64>) -> Option<Self> {
        let folder = std::env::var_os(DEVICES_VARIABLE).unwrap_or(DEVICES.into());
        Self::below(folder.as_ref(), period)
    }

    /// A processor with two kinds of core has a unit for each.
    fn below(folder: &Path, period: Option<u64>) -> Option<Self> {
        let mut paths: Vec<_> =
            folder.read_dir().ok()?.flatten().map(|entry| entry.path()).collect();
        paths.sort();
        let units = paths.into_iter().filter_map(|path| {
            let device = Device(path);
            let (technique, choices) = match device.0.file_name()?.to_str()? {
                "cpu" | "cpu_core" | "cpu_atom" | "cpu_lowpower" => {
                    (Technique::Pebs, device.pebs(period))
                }
                "ibs_op" => (Technique::Ibs, device.ibs(period)),
                name if name.starts_with("arm_spe") => (Technique::Spe, device.spe(period)),
                _ => return None,
            };
            Some(Self { technique, choices: choices? })
        });
        units.reduce(|all, more| Self { choices: [all.choices, more.choices].concat(), ..all })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const INTEL_FORMAT: &str =
        "format/event config:0-7; format/umask config:8-15; format/ldlat config1:0-15";

    /// Each device is a name and its files, as `path text; path text`.
    fn units(devices: &[(&str, &[&str])], period: Option<u64>) -> Option<SamplingUnits> {
        let root = tempfile::tempdir().unwrap();
        for (device, lists) in devices {
            for (path, text) in lists
                .iter()
                .flat_map(|list| list.split("; "))
                .filter_map(|file| file.split_once(' '))
            {
                let path = root.path().join(device).join(path);
                std::fs::create_dir_all(path.parent().unwrap()).unwrap();
                std::fs::write(path, format!("{text}\n")).unwrap();
            }
        }
        SamplingUnits::below(root.path(), period)
    }

    fn summary(units: &SamplingUnits) -> Vec<(Role, u32, [u64; 3])> {
        let of = |Choice { role, attr, .. }: &Choice| {
            (*role, attr.pmu, [attr.config, attr.config1, attr.config2])
        };
        units.choices.iter().map(of).collect()
    }

    #[test]
    fn each_kind_of_intel_core_gets_its_own_events() {
        let core = "type 4; cpus 0-1; events/mem-loads event=0xcd,umask=0x1,ldlat=3; \
            events/mem-stores event=0xcd,umask=0x2; events/mem-loads-aux event=0x03,umask=0x82";
        let atom = "type 10; cpus 2,4; events/mem-loads event=0xd0,umask=0x5,ldlat=3";
        let found = units(
            &[("cpu_core", &[INTEL_FORMAT, core]), ("cpu_atom", &[INTEL_FORMAT, atom])],
            None,
        )
        .unwrap();
        let expected = [
            (Role::Loads, 10, [0x5d0, 3, 0]),
            (Role::AllLoads, 10, [0x81d0, 0, 0]),
            (Role::Leader, 4, [0x8203, 0, 0]),
            (Role::Loads, 4, [0x1cd, 3, 0]),
            (Role::Stores, 4, [0x2cd, 0, 0]),
            (Role::AllLoads, 4, [0x81d0, 0, 0]),
        ];
        assert_eq!((found.technique, summary(&found)), (Technique::Pebs, expected.into()));
        assert_eq!(
            [&found.choices[0].cpus, &found.choices[2].cpus],
            [&Some(vec![2, 4]), &Some(vec![0, 1])]
        );
    }

    #[test]
    fn amd_leaves_out_the_kernel_only_where_its_driver_can() {
        let cpu = ("cpu", &["type 4; format/event config:0-7,32-35"][..]);
        let ibs = "type 11; format/cnt_ctl config:19";
        for (more, config2, can_skip_kernel) in
            [("", 0, false), ("format/swfilt config2:0", 1, true)]
        {
            let found = units(&[cpu, ("ibs_op", &[ibs, more])], Some(1000)).unwrap();
            assert_eq!(summary(&found), [(Role::Operations, 11, [1 << 19, 0, config2])]);
            assert_eq!(
                (found.choices[0].attr.period, found.choices[0].attr.flags & flag::USER_ONLY != 0),
                (1008, can_skip_kernel)
            );
        }
    }

    #[test]
    fn arm_samples_loads_and_stores_no_faster_than_it_may() {
        let spe = "type 8; cpumask 4-7; caps/min_interval 1024; format/jitter config:16; \
            format/load_filter config:33; format/store_filter config:34";
        let found = units(&[("arm_spe_0", &[spe])], Some(10)).unwrap();
        assert_eq!(summary(&found), [(Role::Trace, 8, [3 << 33 | 1 << 16, 0, 0])]);
        assert_eq!(
            (found.choices[0].attr.period, &found.choices[0].cpus),
            (1024, &Some(vec![4, 5, 6, 7]))
        );
    }

    #[test]
    fn a_virtual_machine_with_plain_counters_has_none() {
        let cpu = "type 4; caps/max_precise 0; events/mem-loads event=0xcd,umask=0x1,ldlat=3";
        assert!(units(&[("cpu", &[INTEL_FORMAT, cpu]), ("software", &["type 1"])], None).is_none());
    }
}
