//! Chooses the chunks that stay in memory from one token to the next.

/// Ways to keep at most `room` bytes, for the planner to score. Each says which chunks stay.
///
/// Every byte kept is one less to read. Kept chunks should also be spread out, so that storage has
/// work to do while they are computed, and an outsize chunk is better kept, since no compute hides
/// its read.
pub fn choices(sizes: &[u64], room: u64) -> Vec<Vec<bool>> {
    let mut largest_first: Vec<usize> = (0..sizes.len()).collect();
    largest_first.sort_by_key(|&at| std::cmp::Reverse(sizes[at]));
    let median = largest_first.get(sizes.len() / 2).map_or(0, |&at| sizes[at]);
    let choose = |outsize: u64| {
        let (mut kept, mut left) = (vec![false; sizes.len()], room);
        let fill = |kept: &mut [bool], left: &mut u64, least: u64| {
            for &at in &largest_first {
                if !kept[at] && (least..=*left).contains(&sizes[at]) {
                    (kept[at], *left) = (true, *left - sizes[at]);
                }
            }
        };
        fill(&mut kept, &mut left, outsize);
        spread(sizes, &mut kept, &mut left);
        fill(&mut kept, &mut left, 0);
        kept
    };
    let mut choices = vec![choose(u64::MAX), choose(median.saturating_mul(3)), choose(0)];
    choices.dedup();
    choices
}

/// Keeps the same share of every part of the sequence.
pub fn spread(sizes: &[u64], kept: &mut [bool], left: &mut u64) {
    let free: u64 =
        sizes.iter().zip(&*kept).filter(|(_, kept)| !**kept).map(|(size, _)| size).sum();
    let share = *left as f64 / free.max(1) as f64;
    let mut owed = 0.0;
    for (&size, kept) in sizes.iter().zip(kept).filter(|(_, kept)| !**kept) {
        owed += share * size as f64;
        if owed * 2.0 >= size as f64 && size <= *left {
            (*kept, *left, owed) = (true, *left - size, owed - size as f64);
        }
    }
}
