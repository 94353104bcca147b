//! What an event's samples are of, and what its period counts.

use crate::Rows;
use crate::profile::{EventId, Observation};
use crate::text::hex;
use memlens_rows::{AccessKind, SampledAccess, Stat};

/// In the `config` of AMD's `ibs_op`.
pub const IBS_COUNTS_OPERATIONS: u64 = 1 << 19;
pub const IBS_L3_MISSES_ONLY: u64 = 1 << 16;

/// A selective event counts only some accesses: misses, say, or the few whose latency Intel's
/// processors follow.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Meaning {
    /// The period counts accesses of this kind.
    Access {
        kind: AccessKind,
        is_selective: bool,
    },
    /// The period counts operations of any kind, and a sample says if it is an access.
    Operation {
        is_selective: bool,
    },
    /// The same samples, but the period counts cycles. It is AMD's default.
    Cycles,
    Fault {
        major: Option<bool>,
    },
    Clock,
    #[default]
    Other,
}

/// The value of `key` in `unit/key=value,flag/`.
fn term(name: &str, key: &str) -> Option<u64> {
    name.split('/').nth(1)?.split(',').find_map(|term| {
        let (own, value) = term.split_once('=').unwrap_or((term, "1"));
        (own == key).then(|| value.parse().ok().or_else(|| hex(value)))?
    })
}

impl Meaning {
    /// From a name as perf prints it, with any terms and modifiers.
    pub fn of(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let any = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let term = |key| term(&name, key).unwrap_or(0);
        let base = name.split([':', '/']).next().unwrap_or("");
        match base {
            "page-faults" | "faults" => return Self::Fault { major: None },
            "minor-faults" => return Self::Fault { major: Some(false) },
            "major-faults" => return Self::Fault { major: Some(true) },
            "cpu-clock" | "task-clock" => return Self::Clock,
            "ibs_op" => {
                let flags = (term("cnt_ctl").min(1) * IBS_COUNTS_OPERATIONS)
                    | (term("l3missonly").min(1) * IBS_L3_MISSES_ONLY);
                return Self::of_ibs(term("config") | flags, term("ldlat"));
            }
            _ => {}
        }
        let retired = ["mem_inst_retired", "mem_uops_retired", "mem_trans_retired", "mem_load_"];
        if any(&["mem-loads-aux"]) || !(any(&["mem-loads", "mem-stores"]) || any(&retired)) {
            let raw = base.strip_prefix('r').and_then(hex).unwrap_or(0);
            let config = raw | term("config") | term("event") | term("umask") << 8;
            let is_precise = name.rsplit([':', '/']).next().is_some_and(|end| end.contains('p'));
            return Self::of_intel(config).filter(|_| is_precise).unwrap_or(Self::Other);
        }
        let is_whole = any(&["mem-stores", ".all_", ".any", ".precise_store", ".store_sample"]);
        Self::Access {
            kind: if any(&["store"]) { AccessKind::Store } else { AccessKind::Load },
            is_selective: !is_whole,
        }
    }

    /// Intel's codes for retired loads and stores. Other makers' raw events are never precise.
    pub fn of_intel(config: u64) -> Option<Self> {
        let (kind, is_selective) = match (config & 0xff, config >> 8 & 0xff) {
            (0xcd, 0x01) | (0xd0, 0x05) | (0x0b, 0x10) => (AccessKind::Load, true),
            (0xcd, 0x02) | (0xd0, 0x06 | 0x82) => (AccessKind::Store, false),
            (0xd0, 0x81 | 0x83) => (AccessKind::Load, false),
            (0xd0, mask) if mask & 3 == 2 => (AccessKind::Store, true),
            (0xd0..=0xd4, _) => (AccessKind::Load, true),
            _ => return None,
        };
        Some(Self::Access { kind, is_selective })
    }

    pub fn of_ibs(config: u64, least_latency: u64) -> Self {
        let is_selective = config & IBS_L3_MISSES_ONLY != 0 || least_latency > 0;
        match config & IBS_COUNTS_OPERATIONS {
            // Cycles that a filter has picked are no measure of time.
            0 if is_selective => Self::Other,
            0 => Self::Cycles,
            _ => Self::Operation { is_selective },
        }
    }

    /// `said` is the sample's own word. Older kernels call the stores of Intel's E-cores loads.
    pub fn kind(self, said: Option<AccessKind>) -> Option<AccessKind> {
        match self {
            Self::Access { kind: AccessKind::Store, .. } => Some(AccessKind::Store),
            Self::Access { kind, .. } => said.or(Some(kind)),
            _ => said,
        }
    }

    /// For an event that is no clock and no fault. `is_described` says that the sample tells what
    /// its operation was. `None` if the sample is of no use.
    #[inline]
    pub(super) fn observation(
        self,
        access: Option<SampledAccess>,
        is_described: bool,
        event: impl FnOnce() -> EventId,
        rows: &mut Rows<'_>,
    ) -> Option<Observation> {
        use Meaning::{Access, Cycles, Operation};
        if access.is_none() && is_described && matches!(self, Operation { .. } | Cycles) {
            rows.count(Stat::SamplesOfOtherOperations, 1);
            return (self == Cycles).then(|| Observation::Cycles(event(), None));
        }
        if let Access { is_selective: true, .. } | Operation { is_selective: true } = self {
            rows.count(Stat::SamplesOfSelectedAccesses, 1);
        }
        Some(match (self, access) {
            (Access { .. } | Operation { .. }, Some(access)) => Observation::Access(access),
            (Cycles, _) => Observation::Cycles(event(), access),
            _ => Observation::Event(event(), access),
        })
    }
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
            ("cpu/event=0xd0,umask=0x82/upp", access(AccessKind::Store, false)),
            ("r81d0:pp", access(AccessKind::Load, false)),
            ("r81d0:u", Meaning::Other),
            ("ibs_op//", Meaning::Cycles),
            ("ibs_op/cnt_ctl=0,ldlat=0/", Meaning::Cycles),
            ("ibs_op/l3missonly=1/", Meaning::Other),
            ("ibs_op/cnt_ctl/", Meaning::Operation { is_selective: false }),
            ("ibs_op/cnt_ctl=0x1,ldlat=128/", Meaning::Operation { is_selective: true }),
            ("major-faults:u", Meaning::Fault { major: Some(true) }),
            ("cpu-clock:pppH", Meaning::Clock),
            ("L1-dcache-load-misses", Meaning::Other),
        ] {
            assert_eq!(Meaning::of(name), meaning, "{name}");
        }
    }
}
