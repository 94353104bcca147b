//! What a process has mapped where, at one moment.

use super::events::{FileId, Mapping};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The kernel reports no unmapping. None is needed, since a new mapping replaces what was there.
#[derive(Clone, Default)]
pub struct AddressSpace {
    /// The file mappings, by their start.
    files: BTreeMap<u64, Mapping>,
}

impl AddressSpace {
    pub fn map(&mut self, new: Mapping) {
        let range = new.range.clone();
        while let Some((&start, old)) = self.files.range(..range.end).next_back()
            && old.range.end > range.start
            && !range.is_empty()
        {
            let old = old.clone();
            self.files.remove(&start);
            if old.range.end > range.end {
                let offset = old.offset + (range.end - start);
                let after = Mapping { range: range.end..old.range.end, offset, ..old.clone() };
                self.files.insert(range.end, after);
            }
            if start < range.start {
                self.files.insert(start, Mapping { range: start..range.start, ..old });
            }
        }
        if new.file.is_some() && !range.is_empty() {
            self.files.insert(range.start, new);
        }
    }

    /// The file that is mapped at `address`, and the offset in it.
    pub fn file_at(&self, address: u64) -> Option<(&(FileId, Arc<str>), u64)> {
        let (mapping, offset) = self.mapping_at(address)?;
        Some((mapping.file.as_ref()?, offset))
    }

    pub fn mapping_at(&self, address: u64) -> Option<(&Mapping, u64)> {
        let (start, mapping) = self.files.range(..=address).next_back()?;
        (address < mapping.range.end).then(|| (mapping, mapping.offset + (address - start)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn each_address_shows_its_latest_mapping(
            mappings in prop::collection::vec((0..40u64, 0..20u64, 0..100u64, 0..3u64), 0..12),
        ) {
            let (mut space, mut expected) = (AddressSpace::default(), [None; 60]);
            for (start, length, offset, inode) in mappings {
                let id = FileId::new(8, 1, inode);
                space.map(Mapping::new(start..start + length, offset, false, id, "/file"));
                for step in 0..length {
                    expected[(start + step) as usize] = (inode != 0).then_some((inode, offset + step));
                }
            }
            for (address, expected) in (0..).zip(expected) {
                let found = space.file_at(address).map(|((id, _), offset)| (id.inode, offset));
                prop_assert_eq!(found, expected);
            }
        }
    }
}
