//! Makes a plan: the groups of both modes, and the chunks that stay resident.

use super::grouping::{Groups, Item, Sequence};
use super::setting::{Plan, Setting, size};
use super::table::{Chunk, ChunkTable, Mode};
use super::{residency, score};

/// The runtime tells groups apart by their numbers alone, which both modes count from 0. With fewer
/// prefill groups than this, it would take one still in the buffer for a decode group.
pub(super) const FEWEST_PREFILL_GROUPS: usize = 3;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    /// A chunk in each group.
    Simple,
    /// Each group as large as the compute before it hides.
    Greedy,
    /// The least stall of all groupings.
    Optimal,
}

/// Decode comes first, since it repeats.
pub fn plan(table: &ChunkTable, setting: &Setting, strategy: Strategy) -> Plan {
    let sizes: Vec<_> = table.chunks(Mode::Decode).iter().map(|chunk| chunk.aligned_size).collect();
    let room = setting.memory.map_or(0, |memory| memory - setting.buffer);
    let plans = residency::choices(&sizes, room).into_iter().map(|resident| {
        let decode = decode_groups(table, setting, strategy, &resident);
        let mut plan = Plan { groups: [Vec::new(), decode], resident };
        plan.groups[Mode::Prefill as usize] = prefill_groups(table, setting, strategy, &plan);
        (score(table, &plan, setting).token_ms.unwrap_or(0.0), plan)
    });
    plans.min_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, plan)| plan).unwrap_or_default()
}

fn item(chunks: &[Chunk], at: usize) -> Item {
    Item {
        bytes: chunks[at].aligned_size,
        compute_ms: chunks[at].compute_ms.unwrap_or(0.0),
        joins: at > 0 && chunks[at - 1].touches(&chunks[at]),
        neighbours: (0, 0),
    }
}

/// Each resident chunk is a group that fits the buffer with its neighbours, so a runtime that
/// keeps nothing resident can still follow the plan.
fn decode_groups(
    table: &ChunkTable,
    setting: &Setting,
    strategy: Strategy,
    resident: &[bool],
) -> Groups {
    let chunks = table.chunks(Mode::Decode);
    let count = chunks.len();
    let streamed: Vec<usize> = (0..count).filter(|&at| !resident[at]).collect();
    let kept = |at: usize| Some(&chunks[at % count]).filter(|_| resident[at % count]);
    let last_of_prefill = table.chunks(Mode::Prefill).last().map_or(0, |chunk| chunk.aligned_size);
    let items = streamed.iter().map(|&at| {
        let own = item(chunks, at);
        let [before, after] =
            [at + count - 1, at + 1].map(|it| kept(it).map_or(0, |chunk| chunk.aligned_size));
        Item {
            compute_ms: own.compute_ms
                + (at + 1..).map_while(kept).filter_map(|it| it.compute_ms).sum::<f64>(),
            joins: own.joins && before == 0,
            neighbours: (before, after),
            ..own
        }
    });
    let items: Vec<_> = items.collect();
    let sequence = Sequence::new(&items, setting.buffer, setting.read_ms(1));
    let groups = match strategy {
        Strategy::Simple => None,
        Strategy::Greedy => Some(sequence.greedy(items.first().map_or(0, |item| item.bytes))),
        Strategy::Optimal => sequence.best_round(setting.buffer.saturating_sub(last_of_prefill)),
    };
    let groups = groups.unwrap_or_else(|| sequence.simple());
    let groups = groups.into_iter().map(|group| streamed[group.start]..streamed[group.end - 1] + 1);
    let mut all: Groups =
        groups.chain((0..count).filter(|&at| resident[at]).map(|at| at..at + 1)).collect();
    all.sort_by_key(|group| group.start);
    all
}

fn prefill_groups(
    table: &ChunkTable,
    setting: &Setting,
    strategy: Strategy,
    plan: &Plan,
) -> Groups {
    let chunks = table.chunks(Mode::Prefill);
    let mut items: Vec<_> = (0..chunks.len()).map(|at| item(chunks, at)).collect();
    let first = plan.groups[Mode::Decode as usize].first();
    let after = first.map(|group| size(&table.chunks(Mode::Decode)[group.clone()]));
    // Without a decode mode the runtime goes back to the first prefill group.
    if let (None, Some(second)) = (after, items.get_mut(1)) {
        second.joins = false;
    }
    let after_ms = setting.read_ms(score::first_decode_read(table, plan));
    let after = after.or(items.first().map(|item| item.bytes)).unwrap_or(0);
    let sequence = Sequence::new(&items, setting.buffer, setting.read_ms(1));
    let groups = match strategy {
        Strategy::Simple => None,
        Strategy::Greedy => Some(sequence.greedy(after)),
        Strategy::Optimal => sequence.best_once(after, after_ms),
    };
    let mut groups = groups.unwrap_or_else(|| sequence.simple());
    while groups.len() < FEWEST_PREFILL_GROUPS.min(chunks.len()) {
        let cuts =
            (0..groups.len()).flat_map(|at| groups[at].clone().skip(1).map(move |cut| (at, cut)));
        let split = |(at, cut): (usize, usize)| {
            let mut prefill = groups.clone();
            prefill.splice(at..=at, [groups[at].start..cut, cut..groups[at].end]);
            let mut other = plan.clone();
            other.groups[Mode::Prefill as usize] = prefill.clone();
            (score(table, &other, setting).prefill_ms.unwrap_or(0.0), prefill)
        };
        let Some((_, best)) = cuts.map(split).min_by(|a, b| a.0.total_cmp(&b.0)) else { break };
        groups = best;
    }
    groups
}
