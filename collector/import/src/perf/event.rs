//! The events of a recording: how they were set up, and how their samples are laid out.

use super::meaning::{IBS_COUNTS_OPERATIONS, IBS_L3_MISSES_ONLY, Meaning};
use memlens_os::perf::{Attr, Fields, flag, has, pmu, software};
use rustc_hash::FxHashMap;

#[derive(Debug, Clone, Default)]
pub struct Event {
    /// From the header, which a file that is cut off lacks.
    pub name: Option<String>,
    pub attr: Attr,
    /// Set by whoever chose the event.
    pub known_meaning: Option<Meaning>,
}

impl Event {
    pub fn parse(attr: &[u8]) -> Self {
        Self { attr: Attr::parse(attr), ..Self::default() }
    }

    pub fn title(&self) -> String {
        let hardware = ["cycles", "instructions", "cache-references", "cache-misses"];
        let usual = match (self.attr.pmu, self.attr.config) {
            (pmu::HARDWARE, config) => hardware.get(config as u32 as usize).copied(),
            (pmu::SOFTWARE, software::CPU_CLOCK) => Some("cpu-clock"),
            (pmu::SOFTWARE, software::TASK_CLOCK) => Some("task-clock"),
            (pmu::SOFTWARE, software::FAULTS) => Some("page-faults"),
            (pmu::SOFTWARE, software::MINOR_FAULTS) => Some("minor-faults"),
            (pmu::SOFTWARE, software::MAJOR_FAULTS) => Some("major-faults"),
            _ => None,
        };
        let numbers = || format!("type {} config {:#x}", self.attr.pmu, self.attr.config);
        self.name.clone().or(usual.map(Into::into)).unwrap_or_else(numbers)
    }

    pub fn meaning(&self) -> Meaning {
        if let Some(meaning) = self.known_meaning {
            return meaning;
        }
        let is_ibs = match &self.name {
            Some(name) => name.starts_with("ibs_op"),
            // A unit's number differs between machines, so only the set-up tells.
            None => {
                self.attr.pmu >= pmu::FIRST_DYNAMIC
                    && self.attr.has(has::DATA_SRC | has::RAW)
                    && self.attr.config & !(IBS_COUNTS_OPERATIONS | IBS_L3_MISSES_ONLY) == 0
            }
        };
        let is_raw = self.attr.flags & (3 * flag::PRECISION) != 0 && self.attr.pmu >= pmu::RAW;
        match Meaning::of_intel(self.attr.config).filter(|_| is_raw) {
            _ if self.attr.pmu == pmu::SOFTWARE => {
                Meaning::of(&Self { name: None, ..self.clone() }.title())
            }
            _ if is_ibs => Meaning::of_ibs(self.attr.config, self.attr.config1),
            known => known.unwrap_or_else(|| Meaning::of(&self.title())),
        }
    }
}

/// Tells which event a record is of. perf keeps the id in one place for all the events of a file.
#[derive(Default)]
pub struct Events {
    pub list: Vec<Event>,
    ids: FxHashMap<u64, usize>,
}

impl Events {
    pub const MAX: usize = 1 << 14;
    pub const MAX_IDS: usize = 1 << 22;

    /// Fails beyond the limits.
    pub fn add(&mut self, event: Event, ids: &[[u8; 8]]) -> Option<()> {
        self.ids.extend(ids.iter().map(|&id| (u64::from_le_bytes(id), self.list.len())));
        self.list.push(event);
        (self.list.len() <= Self::MAX && self.ids.len() <= Self::MAX_IDS).then_some(())
    }

    pub fn with_id(&self, id: u64) -> Option<usize> {
        self.ids.get(&id).copied()
    }

    /// `body` is what follows the record's header.
    pub fn of_sample(&self, body: &[u8]) -> Option<usize> {
        let first = &self.list.first()?.attr;
        if self.list.len() == 1 || self.ids.is_empty() || !first.has(has::IDENTIFIER | has::ID) {
            return Some(0);
        }
        let before = first.count(has::IP | has::TID | has::TIME | has::ADDR);
        let id = Fields(body).word_at(if first.has(has::IDENTIFIER) { 0 } else { before })?;
        // The samples that perf makes up have id 0.
        self.with_id(id).or((id == 0).then_some(0))
    }

    pub fn time_of_sample(&self, body: &[u8]) -> Option<u64> {
        let event = &self.list[self.of_sample(body)?].attr;
        Fields(body)
            .word_at(event.count(has::IDENTIFIER | has::IP | has::TID))
            .filter(|_| event.has(has::TIME))
    }

    /// One of the fields `TID`, `TIME` and `CPU` at the end of a record that is no sample.
    pub fn trailer(&self, body: &[u8], field: u64) -> Option<u64> {
        let first = &self.list.first()?.attr;
        let last = (body.len() / 8).checked_sub(1).and_then(|last| Fields(body).word_at(last));
        let own = last.filter(|_| first.has(has::IDENTIFIER)).and_then(|id| self.with_id(id));
        own.map_or(first, |index| &self.list[index].attr).trailer(body, field)
    }
}
