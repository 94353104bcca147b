//! Arm's Statistical Profiling Extension: a stream of packets, several to a sampled operation.

use memlens_os::perf::Fields;
use memlens_rows::{AccessKind, Level, RuntimeAddress, SampledAccess};

/// The event of an operation that was not just speculated.
pub const RETIRED: u64 = 1 << 1;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Record {
    pub ip: Option<u64>,
    /// The thread, if the kernel keeps it in the context register.
    pub context: Option<u32>,
    pub ticks: Option<u64>,
    addr: Option<u64>,
    cycles: Option<u32>,
    /// The subclass of a load or store.
    operation: Option<u8>,
    events: u64,
    source: Option<u64>,
}

#[derive(Default)]
pub struct Decoder {
    record: Record,
    pub bad_bytes: u64,
}

impl Decoder {
    /// Forgets a record that a full buffer has cut off, which would lend its fields to the next.
    pub fn restart(&mut self) {
        self.record = Record::default();
    }

    /// Appends the records that end in `bytes`, and returns the rest: an incomplete packet.
    pub fn decode<'a>(&mut self, bytes: &'a [u8], records: &mut Vec<Record>) -> &'a [u8] {
        let mut fields = Fields(bytes);
        loop {
            let rest = fields.0;
            match self.packet(&mut fields) {
                Some(true) => records.push(std::mem::take(&mut self.record)),
                Some(false) => {}
                None => return rest,
            }
        }
    }

    /// Whether the packet ends a record.
    fn packet(&mut self, fields: &mut Fields<'_>) -> Option<bool> {
        let mut header = fields.number(1)? as u8;
        let mut index = 0;
        if header & 0xfc == 0x20 {
            index = (header & 3) << 3;
            header = fields.number(1)? as u8;
        }
        if header < 0x40 {
            // Padding and alignment are zero.
            self.bad_bytes += u64::from(header > 1);
            return Some(header == 1);
        }
        // Every header gives its payload's size, so packets of later versions can be stepped over.
        let payload = fields.number(1 << (header >> 4 & 3))?;
        let (record, low) = (&mut self.record, payload & (u64::MAX >> 8));
        // The top byte holds a tag or the privilege level. Addresses of the kernel have ones there.
        let address = if low >> 52 == 0xf { low | 0xff << 56 } else { low };
        match (header, index) {
            (0x71, _) => record.ticks = Some(payload),
            (0xb0, 0) => record.ip = Some(address),
            (0xb2, 0) => record.addr = Some(address),
            (0x98, 0) => record.cycles = Some(payload as u32),
            (0x64..=0x67, _) => record.context = Some(payload as u32),
            (0x49, _) => record.operation = Some(payload as u8),
            _ if header & 0xcf == 0x42 => record.events = payload,
            _ if header & 0xcf == 0x43 => record.source = Some(payload),
            _ => {}
        }
        Some(header == 0x71)
    }
}

impl Record {
    /// `None` unless it is a load or a store that took effect. Each maker numbers the data sources
    /// in its own way.
    pub fn access(&self, is_arm_core: bool) -> Option<SampledAccess> {
        if self.events != 0 && self.events & RETIRED == 0 {
            return None;
        }
        let kind = if self.operation? & 1 == 0 { AccessKind::Load } else { AccessKind::Store };
        let happened = |event: u32| self.events >> event & 1 != 0;
        let source = self.source.filter(|_| is_arm_core && kind == AccessKind::Load);
        let level = match source {
            Some(0x0) => Some(Level::L1),
            Some(0x8) => Some(Level::L2),
            Some(0x9..=0xc) => Some(Level::L3),
            Some(0xd) => Some(Level::RemoteCache),
            Some(0xe) => Some(Level::Dram),
            _ if happened(9) => Some(Level::L3Miss),
            _ if happened(8) => Some(Level::L3),
            _ if happened(3) => Some(Level::L1Miss),
            _ => happened(2).then_some(Level::L1),
        };
        Some(SampledAccess {
            addr: self.addr.map(RuntimeAddress),
            latency_cycles: self.cycles.filter(|&cycles| cycles > 0),
            level,
            tlb_miss: (happened(4) || happened(5)).then_some(happened(5)),
            ..SampledAccess::of(kind)
        })
    }
}
