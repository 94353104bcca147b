//! Whether the program goes through its steps again, from where, and how fast.

use super::Recording;
use super::order::{BLOCK, Clock, OPEN_STEPS};
use memlens_rows::{ReadStep, UseKind};
use std::collections::{BTreeMap, BTreeSet};

/// With fewer uses after the first pass, the program's own figure is the better guide.
const ENOUGH_USES: usize = 12;

pub struct Rhythm {
    pub first_step: usize,
    /// `None` if the run shows no second pass.
    pub pass_ms: Option<f64>,
}

pub fn find(recording: &Recording, steps: &[ReadStep], clock: &Clock) -> Rhythm {
    let by_place: BTreeMap<_, _> =
        steps.iter().enumerate().map(|(at, step)| ((step.file, step.offset), at)).collect();
    let step_of = |file: usize, offset: u64| {
        let (_, &at) = by_place.range(..=(file, offset)).next_back()?;
        (steps[at].file == file && offset < steps[at].offset + steps[at].bytes).then_some(at)
    };
    // A few steps may come late, such as the rows of an embedding that later tokens need.
    let first_pass_ends = steps[steps.len() - 1 - steps.len() / 50].due_ms;
    let is_later = |time: i64| {
        clock.ms(time) > first_pass_ends
            && recording.decode_start_ns.is_none_or(|start| time >= start)
    };
    let uses = recording
        .files
        .iter()
        .enumerate()
        .flat_map(|(file, (_, uses))| uses.iter().map(move |it| (file, it)));
    // A first fault in a block is part of the first pass, however late it comes.
    let mut faulted = BTreeSet::new();
    let uses = uses.filter(|&(file, it)| match it.kind {
        UseKind::Fault => !faulted.insert((file, it.offset / BLOCK)),
        kind => kind != UseKind::Readahead,
    });
    let later = uses.filter(|(_, it)| is_later(it.time_ns));
    let mut later: Vec<_> =
        later.filter_map(|(file, it)| Some((it.time_ns, step_of(file, it.offset)?))).collect();
    later.sort_unstable();
    // Until the program goes back to an old step, it is only finishing its last ones.
    let last_ones = steps.len() - 1 - (steps.len() / 50 + OPEN_STEPS).min(steps.len() / 2);
    let finishing = later.iter().take_while(|it| it.1 > last_ones).count();
    later.drain(..finishing);
    let (start, end) = match later[..] {
        [(start, _), .., (end, _)] if later.len() >= ENOUGH_USES => (start, end),
        _ => (recording.decode_start_ns.unwrap_or(0), recording.end_ns),
    };
    let busy = clock.ms(end) - clock.ms(start);
    let stated = recording
        .token_ms
        .map(|ms| if end > start { ms * busy * 1e6 / (end - start) as f64 } else { ms });
    later.dedup_by_key(|it| it.1);

    // Samples miss some steps, so a margin before the earliest one is taken to repeat too.
    let earliest = later.iter().map(|it| it.1).min().unwrap_or(0);
    let distinct = later.iter().map(|it| it.1).collect::<BTreeSet<_>>().len();
    let first_step = earliest.saturating_sub(
        8 * (steps.len() - earliest) / distinct.max(1) - usize::from(distinct > 0) * 8,
    );
    let starts: Vec<u64> =
        steps.iter().scan(0, |sum, step| Some(std::mem::replace(sum, *sum + step.bytes))).collect();
    let cycle =
        (starts[steps.len() - 1] + steps[steps.len() - 1].bytes - starts[first_step]) as f64;
    // A move is the shorter way round the cycle, since threads also go back a little.
    let moved = |pair: &[(i64, usize)]| {
        let ahead = (starts[pair[1].1] as f64 - starts[pair[0].1] as f64) / cycle;
        ahead - ahead.round()
    };
    let passes: f64 = later.windows(2).map(moved).sum();
    if later.len() >= ENOUGH_USES && passes >= 0.5 {
        Rhythm { first_step, pass_ms: stated.or(Some(busy / passes)) }
    } else {
        Rhythm { first_step: 0, pass_ms: stated }
    }
}
