//! `perf_mem_data_src`: the kernel's word for what an access was and what served it.

use memlens_rows::{AccessKind, Level, RuntimeAddress, SampledAccess};

#[derive(Debug, Clone, Copy, Default)]
pub struct DataSource(pub u64);

impl DataSource {
    fn bit(self, number: u32) -> bool {
        self.0 >> number & 1 != 0
    }

    pub fn kind(self) -> Option<AccessKind> {
        let kinds = [(1, AccessKind::Load), (2, AccessKind::Store), (3, AccessKind::Prefetch)];
        kinds.into_iter().find(|&(bit, _)| self.bit(bit)).map(|(_, kind)| kind)
    }

    /// perf writes zero for an address or a weight that it does not know.
    pub fn access(self, kind: AccessKind, addr: Option<u64>, weight: Option<u64>) -> SampledAccess {
        SampledAccess {
            kind,
            addr: addr.filter(|&addr| addr != 0).map(RuntimeAddress),
            size: None,
            latency_cycles: weight.filter(|&w| w != 0).map(|w| w.try_into().unwrap_or(u32::MAX)),
            level: self.level(),
            tlb_miss: (self.bit(27) || self.bit(28)).then_some(self.bit(28)),
            is_locked: (!self.bit(24) && self.0 != 0).then_some(self.bit(25)),
        }
    }

    fn level(self) -> Option<Level> {
        let named = self.numbered_level().or_else(|| self.flagged_level())?;
        let (is_hit, is_miss) = (self.bit(6), self.bit(7));
        // One hop is to another core of the same node.
        let is_remote = self.bit(37) && self.0 >> 43 & 7 != 1;
        Some(match named {
            // Before Skylake, one of the words for another node's memory has the number of L3.
            Level::L3 if self.flagged_level() == Some(Level::RemoteDram) => Level::RemoteDram,
            Level::L1 | Level::FillBuffer if is_miss && !is_hit => Level::L1Miss,
            Level::L2 if is_miss && !is_hit => Level::L2Miss,
            Level::L3 if is_miss && !is_hit => Level::L3Miss,
            Level::L2 | Level::L3 | Level::L4 if is_remote => Level::RemoteCache,
            Level::Dram if is_remote => Level::RemoteDram,
            level => level,
        })
    }

    /// Since Linux 4.14.
    fn numbered_level(self) -> Option<Level> {
        Some(match self.0 >> 33 & 0xf {
            0x1 => Level::L1,
            0x2 => Level::L2,
            0x3 | 0xb => Level::L3,
            0x4 | 0x6 => Level::L4,
            0x5 => Level::L2Miss,
            0x8 | 0xa => Level::Uncached,
            0x9 | 0xe => Level::FarMemory,
            0xc => Level::FillBuffer,
            0xd => Level::Dram,
            _ => return None,
        })
    }

    fn flagged_level(self) -> Option<Level> {
        use Level::*;
        let from_bit_8 = [
            L1,
            FillBuffer,
            L2,
            L3,
            Dram,
            RemoteDram,
            RemoteDram,
            RemoteCache,
            RemoteCache,
            Uncached,
            Uncached,
        ];
        (8..).zip(from_bit_8).find(|&(bit, _)| self.bit(bit)).map(|(_, level)| level)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words are those of Intel's and AMD's drivers.
    #[test]
    fn old_and_new_words_give_the_level() {
        let (load, hit, miss, remote) = (2, 1 << 6, 1 << 7, 1u64 << 37);
        for (word, level) in [
            (0x6810_0142, Some(Level::L1)),
            (0x118_6810_0242, Some(Level::FillBuffer)),
            (load | hit | 1 << 12, Some(Level::Dram)),
            (load | miss | 1 << 11 | 3 << 33, Some(Level::L3Miss)),
            (4 | miss | 1 << 8, Some(Level::L1Miss)),
            (load | hit | 0xd << 33 | remote, Some(Level::RemoteDram)),
            (load | hit | 0xb << 33 | remote | 1 << 43, Some(Level::L3)),
            (load | hit | 0xb << 33 | remote | 2 << 43, Some(Level::RemoteCache)),
            (load | hit | 1 << 13 | 3 << 33 | remote, Some(Level::RemoteDram)),
            (0x1e_0508_0021, None),
        ] {
            assert_eq!(DataSource(word).level(), level, "{word:#x}");
        }
        assert_eq!(DataSource(0x1e_0508_0021).kind(), None);
    }
}
