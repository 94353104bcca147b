//! The events of a recording: how they were set up, and how their samples are laid out.

use super::fields::Fields;
use super::meaning::{IBS_COUNTS_OPERATIONS, IBS_L3_MISSES_ONLY, Meaning};
use rustc_hash::FxHashMap;

/// The bits of `sample_type`, from `linux/perf_event.h`.
pub mod has {
    pub const IP: u64 = 1 << 0;
    pub const TID: u64 = 1 << 1;
    pub const TIME: u64 = 1 << 2;
    pub const ADDR: u64 = 1 << 3;
    pub const READ: u64 = 1 << 4;
    pub const CALLCHAIN: u64 = 1 << 5;
    pub const ID: u64 = 1 << 6;
    pub const CPU: u64 = 1 << 7;
    pub const PERIOD: u64 = 1 << 8;
    pub const STREAM_ID: u64 = 1 << 9;
    pub const RAW: u64 = 1 << 10;
    pub const BRANCH_STACK: u64 = 1 << 11;
    pub const REGS_USER: u64 = 1 << 12;
    pub const STACK_USER: u64 = 1 << 13;
    pub const WEIGHT: u64 = 1 << 14;
    pub const DATA_SRC: u64 = 1 << 15;
    pub const IDENTIFIER: u64 = 1 << 16;
    pub const TRANSACTION: u64 = 1 << 17;
    pub const REGS_INTR: u64 = 1 << 18;
    pub const PHYS_ADDR: u64 = 1 << 19;
    pub const AUX: u64 = 1 << 20;
    pub const CGROUP: u64 = 1 << 21;
    pub const DATA_PAGE_SIZE: u64 = 1 << 22;
    pub const CODE_PAGE_SIZE: u64 = 1 << 23;
    pub const WEIGHT_STRUCT: u64 = 1 << 24;
}

const HARDWARE: u32 = 0;
const SOFTWARE: u32 = 1;
const TRACEPOINT: u32 = 2;
const FIRST_DYNAMIC: u32 = 6;

/// What is needed of a `perf_event_attr`.
#[derive(Debug, Clone, Default)]
pub struct Event {
    /// From the header, which a file that is cut off lacks.
    pub name: Option<String>,
    pub pmu: u32,
    pub config: u64,
    /// `config1` to `config3`
    pub more_config: [u64; 3],
    /// `None` if the event is sampled at a frequency.
    pub period: Option<u64>,
    pub sample_type: u64,
    pub read_format: u64,
    pub branch_sample_type: u64,
    pub user_registers: u32,
    pub interrupt_registers: u32,
    is_precise: bool,
    /// Set by whoever chose the event.
    known_meaning: Option<Meaning>,
    /// Records other than samples end in some of a sample's fields.
    has_trailers: bool,
}

impl Event {
    /// The structure has grown over the years, and what an older one lacks is zero.
    pub fn parse(attr: &[u8]) -> Self {
        let word = |at: usize| attr.get(at..).and_then(|rest| Fields(rest).u64()).unwrap_or(0);
        let flags = word(40);
        Self {
            name: None,
            known_meaning: None,
            pmu: word(0) as u32,
            config: word(8),
            more_config: [56, 64, 128].map(word),
            period: Some(word(16)).filter(|_| flags >> 10 & 1 == 0),
            sample_type: word(24),
            read_format: word(32),
            is_precise: flags >> 15 & 3 != 0,
            has_trailers: flags >> 18 & 1 != 0,
            branch_sample_type: word(72),
            user_registers: word(80).count_ones(),
            interrupt_registers: word(96).count_ones(),
        }
    }

    pub fn meaning_known(self, meaning: Meaning) -> Self {
        Self { known_meaning: Some(meaning), ..self }
    }

    pub fn has(&self, fields: u64) -> bool {
        self.sample_type & fields != 0
    }

    pub fn is_tracepoint(&self) -> bool {
        self.pmu == TRACEPOINT
    }

    pub fn title(&self) -> String {
        let hardware = ["cycles", "instructions", "cache-references", "cache-misses"];
        let usual = match (self.pmu, self.config) {
            (HARDWARE, config) => hardware.get(config as u32 as usize).copied(),
            (SOFTWARE, 0) => Some("cpu-clock"),
            (SOFTWARE, 1) => Some("task-clock"),
            (SOFTWARE, 2) => Some("page-faults"),
            (SOFTWARE, 5) => Some("minor-faults"),
            (SOFTWARE, 6) => Some("major-faults"),
            _ => None,
        };
        let numbers = || format!("type {} config {:#x}", self.pmu, self.config);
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
                self.pmu >= FIRST_DYNAMIC
                    && self.has(has::DATA_SRC | has::RAW)
                    && self.config & !(IBS_COUNTS_OPERATIONS | IBS_L3_MISSES_ONLY) == 0
            }
        };
        let is_raw = self.is_precise && self.pmu > TRACEPOINT + 1;
        match Meaning::of_intel(self.config).filter(|_| is_raw) {
            _ if self.pmu == SOFTWARE => Meaning::of(&Self { name: None, ..self.clone() }.title()),
            _ if is_ibs => Meaning::of_ibs(self.config, self.more_config[0]),
            known => known.unwrap_or_else(|| Meaning::of(&self.title())),
        }
    }

    /// How many of these fields the event's records have.
    fn count(&self, fields: u64) -> usize {
        (self.sample_type & fields).count_ones() as usize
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
        let first = self.list.first()?;
        if self.list.len() == 1 || self.ids.is_empty() || !first.has(has::IDENTIFIER | has::ID) {
            return Some(0);
        }
        let before = first.count(has::IP | has::TID | has::TIME | has::ADDR);
        let id = word(body, if first.has(has::IDENTIFIER) { 0 } else { before })?;
        // The samples that perf makes up have id 0.
        self.with_id(id).or((id == 0).then_some(0))
    }

    pub fn time_of_sample(&self, body: &[u8]) -> Option<u64> {
        let event = &self.list[self.of_sample(body)?];
        word(body, event.count(has::IDENTIFIER | has::IP | has::TID))
            .filter(|_| event.has(has::TIME))
    }

    /// One of the fields `TID`, `TIME` and `CPU` at the end of a record that is no sample.
    pub fn trailer(&self, body: &[u8], field: u64) -> Option<u64> {
        let from_end = |words: usize| word(body, (body.len() / 8).checked_sub(words)?);
        let first = self.list.first()?;
        let own =
            from_end(1).filter(|_| first.has(has::IDENTIFIER)).and_then(|id| self.with_id(id));
        let event = own.map_or(first, |index| &self.list[index]);
        let all = has::TID | has::TIME | has::ID | has::STREAM_ID | has::CPU | has::IDENTIFIER;
        let rest = match field {
            has::TID => all,
            has::TIME => all & !has::TID,
            _ => has::CPU | has::IDENTIFIER,
        };
        from_end(event.count(rest)).filter(|_| event.has_trailers && event.has(field))
    }
}

fn word(body: &[u8], index: usize) -> Option<u64> {
    Fields(body.get(index * 8..)?).u64()
}
