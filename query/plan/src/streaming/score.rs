//! What a plan is predicted to cost, and what no plan and the best conceivable one would.

use super::setting::{Plan, Setting, size, time};
use super::table::{Chunk, ChunkTable, Mode};

/// A time is `None` where the table has no such mode, or no compute times.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Score {
    pub prefill_stall_ms: Option<f64>,
    pub prefill_ms: Option<f64>,
    /// In the steady state.
    pub token_stall_ms: Option<f64>,
    pub token_ms: Option<f64>,
    pub token_bytes: Option<u64>,
    pub resident_bytes: Option<u64>,
    /// By [`Mode`].
    pub groups: Option<[usize; 2]>,
}

impl Score {
    fn new(table: &ChunkTable, stalls: [f64; 2], token_bytes: u64) -> Self {
        let known = |mode: Mode| {
            let chunks = table.chunks(mode);
            let is_timed =
                !chunks.is_empty() && chunks.iter().all(|chunk| chunk.compute_ms.is_some());
            is_timed.then(|| (stalls[mode as usize], stalls[mode as usize] + time(chunks))).unzip()
        };
        let [(prefill_stall_ms, prefill_ms), (token_stall_ms, token_ms)] = Mode::ALL.map(known);
        let token_bytes = Some(token_bytes).filter(|_| !table.chunks(Mode::Decode).is_empty());
        Self {
            prefill_stall_ms,
            prefill_ms,
            token_stall_ms,
            token_ms,
            token_bytes,
            ..Self::default()
        }
    }
}

/// Each read overlaps the compute since the read before it. Prefill's stall has its first read,
/// and the wait for the first decode group.
pub fn score(table: &ChunkTable, plan: &Plan, setting: &Setting) -> Score {
    let [prefill, decode] = &table.modes;
    let [prefill_groups, decode_groups] = &plan.groups;
    let wait = |bytes: u64, hidden_ms: &mut f64| {
        (setting.read_ms(bytes) - std::mem::take(hidden_ms)).max(0.0)
    };
    let (mut prefill_stall, mut hidden) = (0.0, 0.0);
    for group in prefill_groups {
        prefill_stall += wait(size(&prefill[group.clone()]), &mut hidden);
        hidden = time(&prefill[group.clone()]);
    }
    prefill_stall += wait(first_decode_read(table, plan), &mut hidden);

    // The second pass is the steady one.
    let (mut token_stall, mut token_bytes) = (0.0, 0);
    for _ in 0..2 {
        (token_stall, token_bytes) = (0.0, 0);
        for group in decode_groups {
            let chunks = &decode[group.clone()];
            if !plan.is_resident(group) {
                token_stall += wait(size(chunks), &mut hidden);
                token_bytes += size(chunks);
            }
            hidden += time(chunks);
        }
    }
    Score {
        resident_bytes: Some(size(decode) - token_bytes),
        groups: Some([prefill_groups.len(), decode_groups.len()]),
        ..Score::new(table, [prefill_stall, token_stall], token_bytes)
    }
}

pub(super) fn first_decode_read(table: &ChunkTable, plan: &Plan) -> u64 {
    let first = plan.groups[Mode::Decode as usize].first().filter(|group| !plan.is_resident(group));
    first.map_or(0, |group| size(&table.chunks(Mode::Decode)[group.clone()]))
}

/// Each chunk is read when it is needed. A cache that drops what was used longest ago keeps
/// nothing of a cycle that is larger than itself.
pub fn without_plan(table: &ChunkTable, setting: &Setting) -> Score {
    let [prefill, decode] = table.modes.each_ref().map(|chunks| size(chunks));
    let again = if setting.memory.is_some_and(|memory| memory >= decode) { 0 } else { decode };
    Score::new(table, [prefill, again].map(|bytes| setting.read_ms(bytes)), again)
}

/// Storage never rests, no chunk is used before it has arrived, and all the memory holds chunks
/// that stay.
pub fn lower_bound(table: &ChunkTable, setting: &Setting) -> Score {
    let [prefill, decode] = &table.modes;
    let behind = prefill.iter().scan(0.0, |lead: &mut f64, chunk: &Chunk| {
        let late = *lead + setting.read_ms(chunk.aligned_size);
        *lead = late - chunk.compute_ms.unwrap_or(0.0);
        Some(late)
    });
    let bytes = size(decode).saturating_sub(setting.memory.unwrap_or(0));
    let stalls = [behind.fold(0.0, f64::max), (setting.read_ms(bytes) - time(decode)).max(0.0)];
    Score::new(table, stalls, bytes)
}
