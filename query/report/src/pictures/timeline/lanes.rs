//! Rows of spans that do not overlap, and their level of detail.

use crate::pictures::spans::Placed;

/// A span, or several short ones merged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Block {
    pub start_ns: i64,
    pub end_ns: i64,
    /// That of the longest span.
    pub name: u32,
    pub count: u32,
}

/// In order of time.
pub type Lane = Vec<Block>;

/// Gives each span the first lane that is free, which for nested ones is their depth. Also counts
/// those that found none among `most`. A span that never ended lasts until `end_ns`.
pub fn arrange(spans: &[Placed], end_ns: i64, most: usize) -> (Vec<Lane>, u64) {
    let (mut lanes, mut left_out) = (Vec::<Lane>::new(), 0);
    for &Placed { start_ns, end_ns: end, name, .. } in spans {
        let block = Block { start_ns, end_ns: end.unwrap_or(end_ns), name, count: 1 };
        match lanes.iter().position(|lane| lane.last().is_some_and(|it| it.end_ns <= start_ns)) {
            Some(free) => lanes[free].push(block),
            None if lanes.len() < most => lanes.push(vec![block]),
            None => left_out += 1,
        }
    }
    (lanes, left_out)
}

/// Merges neighbours that together span at most `width_ns`.
pub fn merge(lane: &[Block], width_ns: i64) -> Lane {
    let (mut merged, mut longest) = (Lane::new(), 0);
    for &block in lane {
        let length = block.end_ns - block.start_ns;
        match merged.last_mut().filter(|last| block.end_ns - last.start_ns <= width_ns) {
            Some(last) => {
                (last.end_ns, last.count) = (block.end_ns, last.count.saturating_add(block.count));
                if length > longest {
                    (last.name, longest) = (block.name, length);
                }
            }
            None => {
                merged.push(block);
                longest = length;
            }
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn placed(spans: &[(i64, i64)]) -> Vec<Placed> {
        let span = |(name, &(start_ns, length))| Placed {
            start_ns,
            end_ns: Some(start_ns + length),
            self_ns: None,
            name,
        };
        (0..).zip(spans).map(span).collect()
    }

    #[test]
    fn a_nested_span_lies_at_its_depth() {
        let (lanes, left_out) = arrange(&placed(&[(0, 9), (1, 4), (2, 1), (5, 2), (9, 1)]), 10, 2);
        let names = |lane: &Lane| Vec::from_iter(lane.iter().map(|block| block.name));
        assert_eq!(Vec::from_iter(lanes.iter().map(names)), [[0, 4], [1, 3]]);
        assert_eq!(left_out, 1);
    }

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            ..ProptestConfig::default()
        })]

        #[test]
        fn merging_counts_every_span_and_keeps_the_long_ones(
            mut spans in prop::collection::vec((-500..500i64, 0..40i64), 0..200),
            width in 0..60i64,
        ) {
            spans.sort_unstable();
            let (lanes, left_out) = arrange(&placed(&spans), 1000, 4);
            let mut count = left_out;
            for lane in &lanes {
                let merged = merge(lane, width);
                prop_assert!(merged.windows(2).all(|pair| pair[0].end_ns <= pair[1].start_ns));
                let is_long = |block: &&Block| block.end_ns - block.start_ns > width;
                prop_assert!(lane.iter().filter(is_long).eq(merged.iter().filter(is_long)));
                count += merged.iter().map(|block| u64::from(block.count)).sum::<u64>();
            }
            prop_assert_eq!(count, spans.len() as u64);
        }
    }
}
