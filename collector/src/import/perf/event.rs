//! The events of a recording: how their samples are laid out, and what they mean.

use super::fields::Fields;
use memlens_store::rows::AccessKind;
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

/// What is needed of a `perf_event_attr`.
#[derive(Debug, Clone, Default)]
pub struct Event {
    /// From the header, which a file that is cut off lacks.
    pub name: Option<String>,
    pub pmu: u32,
    pub config: u64,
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

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Meaning {
    /// Each sample is an access, of this kind unless it says otherwise. A selective event
    /// counts only some accesses: misses, say, or the few whose latency Intel's processors follow.
    Access {
        kind: AccessKind,
        is_selective: bool,
    },
    /// Each sample is an operation of any kind, and says if it is an access.
    Operation,
    Fault {
        major: Option<bool>,
    },
    Clock,
    Other,
}

impl Meaning {
    /// From a name as perf prints it, with any terms and modifiers.
    pub fn of(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let base = name.split([':', '/']).next().unwrap_or("");
        match base {
            "page-faults" | "faults" => return Self::Fault { major: None },
            "minor-faults" => return Self::Fault { major: Some(false) },
            "major-faults" => return Self::Fault { major: Some(true) },
            "cpu-clock" | "task-clock" => return Self::Clock,
            "ibs_op" => return Self::Operation,
            _ => {}
        }
        let retired = ["mem_inst_retired", "mem_uops_retired", "mem_trans_retired", "mem_load_"];
        if any(&["mem-loads-aux"]) || !(any(&["mem-loads", "mem-stores"]) || any(&retired)) {
            return Self::Other;
        }
        let is_whole = any(&["mem-stores", ".all_", ".any", ".precise_store", ".store_sample"]);
        Self::Access {
            kind: if any(&["store"]) { AccessKind::Store } else { AccessKind::Load },
            is_selective: !is_whole,
        }
    }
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
        // Intel's codes for retired loads and stores. Other makers' raw events are never precise.
        let access = |kind, is_selective| Meaning::Access { kind, is_selective };
        let code = (self.config & 0xff, self.config >> 8 & 0xff);
        let is_raw = self.is_precise && self.pmu > TRACEPOINT + 1;
        match code {
            _ if self.pmu == SOFTWARE => Meaning::of(&Self { name: None, ..self.clone() }.title()),
            (0xcd, 0x01) | (0xd0, 0x05) | (0x0b, 0x10) if is_raw => access(AccessKind::Load, true),
            (0xcd, 0x02) | (0xd0, 0x06 | 0x82) if is_raw => access(AccessKind::Store, false),
            (0xd0, 0x81 | 0x83) if is_raw => access(AccessKind::Load, false),
            (0xd0, mask) if is_raw && mask & 3 == 2 => access(AccessKind::Store, true),
            (0xd0..=0xd4, _) if is_raw => access(AccessKind::Load, true),
            _ => Meaning::of(&self.title()),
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_tell_what_is_sampled() {
        let access = |kind, is_selective| Meaning::Access { kind, is_selective };
        for (name, meaning) in [
            ("cpu/mem-loads/pp", access(AccessKind::Load, true)),
            ("cpu_core/mem-loads,ldlat=30/P", access(AccessKind::Load, true)),
            ("cpu/mem-stores/P", access(AccessKind::Store, false)),
            ("cpu/mem-loads-aux/", Meaning::Other),
            ("mem_inst_retired.all_loads:upp", access(AccessKind::Load, false)),
            ("mem_load_retired.l3_miss:pp", access(AccessKind::Load, true)),
            ("MEM_TRANS_RETIRED.LOAD_LATENCY:ldlat=0x40", access(AccessKind::Load, true)),
            ("ibs_op//", Meaning::Operation),
            ("major-faults:u", Meaning::Fault { major: Some(true) }),
            ("cpu-clock:pppH", Meaning::Clock),
            ("L1-dcache-load-misses", Meaning::Other),
        ] {
            assert_eq!(Meaning::of(name), meaning, "{name}");
        }
    }
}
