//! Address ranges that are painted over one another.

use std::{collections::BTreeMap, ops::Range};

/// Maps disjoint ranges to values. Nested things are painted outside in, so that a look-up finds
/// the innermost.
#[derive(Debug)]
pub(super) struct RangeMap<T> {
    by_start: BTreeMap<u64, (u64, T)>,
}

impl<T> Default for RangeMap<T> {
    fn default() -> Self {
        Self { by_start: BTreeMap::new() }
    }
}

impl<T: Copy> RangeMap<T> {
    /// Gives `range` this value, whatever it had before.
    pub fn paint(&mut self, range: Range<u64>, value: T) {
        if range.is_empty() {
            return;
        }
        while let Some((&start, &(end, old))) = self.by_start.range(..range.end).next_back() {
            if end <= range.start {
                break;
            }
            if end > range.end {
                self.by_start.insert(range.end, (end, old));
            }
            if start < range.start {
                self.by_start.insert(start, (range.start, old));
                break;
            }
            self.by_start.remove(&start);
        }
        self.by_start.insert(range.start, (range.end, value));
    }

    pub fn get(&self, address: u64) -> Option<T> {
        let (_, &(end, value)) = self.by_start.range(..=address).next_back()?;
        (address < end).then_some(value)
    }

    pub fn is_empty(&self) -> bool {
        self.by_start.is_empty()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #[test]
        fn agrees_with_an_array(strokes in prop::collection::vec((0..40u64, 0..40u64), 0..12)) {
            let mut map = RangeMap::default();
            let mut array = [None; 41];
            for (value, (start, end)) in strokes.into_iter().enumerate() {
                map.paint(start..end, value);
                (start..end).for_each(|address| array[address as usize] = Some(value));
            }
            for (address, expected) in array.into_iter().enumerate() {
                prop_assert_eq!(map.get(address as u64), expected);
            }
        }
    }
}
