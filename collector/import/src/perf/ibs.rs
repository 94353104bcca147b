//! An operation that AMD's instruction-based sampling tagged.

use memlens_os::perf::Fields;
use memlens_rows::{AccessKind, Level, RuntimeAddress, SampledAccess};

/// The fields of the `IbsOpData2` and `IbsOpData3` registers that bear on memory.
#[derive(Debug, Clone, Copy, Default)]
pub struct Operation {
    pub loads: bool,
    pub stores: bool,
    pub is_prefetch: bool,
    pub addr: Option<u64>,
    pub size: Option<u32>,
    pub is_uncached: bool,
    pub is_locked: Option<bool>,
    pub missed_l1: Option<bool>,
    /// Old processors do not say.
    pub missed_l2: Option<bool>,
    /// Another access had asked for the line already.
    pub joined_a_miss: bool,
    pub missed_tlb: Option<bool>,
    pub miss_cycles: u32,
    /// Set for some loads that leave the core.
    pub source: Option<Level>,
    pub is_remote: bool,
}

impl Operation {
    /// From a sample's raw data, which is all that kernels before 6.1 give: a word of capabilities,
    /// then the registers. `None` if it is other data.
    pub fn from_registers(raw: &[u8], ip: u64) -> Option<Self> {
        const IS_VALID: u64 = 1 << 18;
        const HAS_MORE_SOURCES: u32 = 1 << 11;
        let mut fields = Fields(raw);
        let capabilities = fields.u32()?;
        let registers: &[_; 7] = fields.words(7)?.try_into().ok()?;
        let [control, rip, data, data2, data3, addr, _] = registers.map(u64::from_le_bytes);
        let rip_is_invalid = data >> 38 & 1 != 0;
        if control & IS_VALID == 0 || (rip != ip && !rip_is_invalid) {
            return None;
        }
        let bit = |number: u32| data3 >> number & 1 != 0;
        let source = match capabilities & HAS_MORE_SOURCES {
            0 => data2 & 7,
            _ => data2 & 7 | (data2 >> 6 & 3) << 3,
        };
        let width = data3 >> 22 & 0xf;
        Some(Self {
            loads: bit(0),
            stores: bit(1),
            is_prefetch: bit(21),
            addr: bit(17).then_some(addr),
            size: Self::size_of(width),
            is_uncached: bit(14),
            is_locked: Some(bit(15)),
            missed_l1: Some(bit(7)),
            // The width came with the same processors.
            missed_l2: (width != 0).then_some(bit(20)),
            joined_a_miss: bit(16),
            missed_tlb: Some(bit(3)),
            miss_cycles: if bit(0) { u32::from((data3 >> 32) as u16) } else { 0 },
            source: match source {
                1 | 2 => Some(Level::L3),
                3 => Some(Level::Dram),
                4 | 5 => Some(Level::RemoteCache),
                6 | 8 => Some(Level::FarMemory),
                7 => Some(Level::Uncached),
                _ => None,
            },
            is_remote: data2 >> 4 & 1 != 0,
        })
    }

    pub fn size_of(width_code: u64) -> Option<u32> {
        (1..=7).contains(&width_code).then(|| 1 << (width_code - 1))
    }

    /// `None` if it touches no memory. One that loads and stores is a load, as in Linux.
    pub fn access(&self) -> Option<SampledAccess> {
        let kind = match (self.loads, self.stores) {
            (false, false) => return None,
            _ if self.is_prefetch => AccessKind::Prefetch,
            (true, _) => AccessKind::Load,
            (false, true) => AccessKind::Store,
        };
        // Without an address it never reached the cache, and the other fields mean nothing.
        let Some(addr) = self.addr else { return Some(SampledAccess::of(kind)) };
        Some(SampledAccess {
            kind,
            addr: Some(RuntimeAddress(addr)),
            size: self.size,
            latency_cycles: Some(self.miss_cycles).filter(|&cycles| cycles > 0),
            level: self.level(),
            tlb_miss: self.missed_tlb,
            is_locked: self.is_locked,
        })
    }

    fn level(&self) -> Option<Level> {
        Some(match (self.missed_l1?, self.source.filter(|_| self.loads), self.missed_l2) {
            _ if self.is_uncached => Level::Uncached,
            (false, ..) => Level::L1,
            (_, Some(Level::L3), _) if self.is_remote => Level::RemoteCache,
            (_, Some(Level::Dram), _) if self.is_remote => Level::RemoteDram,
            (_, Some(source), _) => source,
            (_, None, Some(true)) => Level::L2Miss,
            _ if self.joined_a_miss => Level::FillBuffer,
            (_, None, Some(false)) => Level::L2,
            (_, None, None) => Level::L1Miss,
        })
    }
}
