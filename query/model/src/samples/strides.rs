//! What a site's sampled addresses say about its steps.

use super::{Event, Samples};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Addresses {
    pub events: u32,
    /// Pairs of consecutive executions within a burst.
    pub steps: u32,
    /// The steps that changed the address.
    pub moves: u32,
    /// Whether any two samples differ, within a burst or between bursts.
    pub varies: bool,
    /// The step that at least half of the moves take.
    pub stride: Option<i64>,
    /// The moves that went no further than the next line or two, in the usual direction.
    pub creeps: u32,
    /// The moves that went half as far as the one before.
    pub halvings: u32,
    /// An address and its burst. Sites of one loop have theirs from about the same iteration.
    pub anchor: Option<(u32, u64)>,
}

impl Addresses {
    pub fn is_bisection(&self) -> bool {
        self.moves >= 16 && self.halvings * 2 > self.moves
    }

    /// Whether the site goes through memory in order, even if not in equal steps.
    pub fn is_orderly(&self) -> bool {
        self.stride.is_some() || (self.moves >= 4 && self.creeps * 10 >= self.moves * 9)
    }
}

/// By site. Of two operands, the one that moves more speaks for the site.
pub fn addresses(samples: &Samples) -> Vec<Addresses> {
    let mut moves = Vec::new();
    (0..samples.by_site.count())
        .map(|site| {
            let events = samples.of_site(site);
            let mut operand = |second| {
                summarize(events.clone().filter(|e| e.is_second_operand == second), &mut moves)
            };
            let first = operand(false);
            if first.events as usize == samples.by_site.get(site).len() {
                return first;
            }
            let second = operand(true);
            let events = first.events + second.events;
            let rank = |a: &Addresses| (a.moves, a.varies, a.events);
            Addresses { events, ..if rank(&second) > rank(&first) { second } else { first } }
        })
        .collect()
}

fn summarize<'a>(events: impl Iterator<Item = &'a Event>, moves: &mut Vec<i64>) -> Addresses {
    let mut found = Addresses::default();
    let mut previous: Option<&Event> = None;
    moves.clear();
    for event in events {
        found.events += 1;
        if let Some(previous) = previous {
            let step = event.address as i64 - previous.address as i64;
            found.varies |= step != 0;
            if previous.burst == event.burst {
                found.steps += 1;
                moves.extend((step != 0).then_some(step));
                found.anchor.get_or_insert((event.burst, event.address));
            }
        }
        previous = Some(event);
    }
    found.moves = moves.len() as u32;
    let forward = moves.iter().filter(|step| (1..=128).contains(*step)).count();
    let backward = moves.iter().filter(|step| (-128..0).contains(*step)).count();
    found.creeps = forward.max(backward) as u32;
    let is_half = |pair: &&[i64]| {
        let [before, now] = [pair[0], pair[1]].map(i64::unsigned_abs);
        // Rounding moves the middle by an element.
        now < before && before.abs_diff(now.saturating_mul(2)) <= before / 8 + 16
    };
    found.halvings = moves.windows(2).filter(is_half).count() as u32;
    found.stride = usual_step(moves);
    found
}

/// A loop of two iterations takes its step only every other time, so a majority is too much to
/// ask. Such a step is among the first few, if it is not the winner of a majority vote.
fn usual_step(moves: &[i64]) -> Option<i64> {
    let (mut leader, mut lead) = (*moves.first()?, 0);
    for &step in moves {
        if lead == 0 {
            leader = step;
        }
        lead += if step == leader { 1 } else { -1 };
    }
    let votes = |candidate: i64| moves.iter().filter(|&&step| step == candidate).count();
    let (votes, _, step) = [leader]
        .iter()
        .chain(moves.iter().take(if lead * 2 > moves.len() as i64 { 0 } else { 3 }))
        .map(|&step| (votes(step), std::cmp::Reverse(step.unsigned_abs()), step))
        .max()?;
    (votes >= 2 && votes * 100 >= moves.len() * 48).then_some(step)
}
