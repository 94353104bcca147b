//! Holds any plan against the rules of Flash-SLiM's runtime.

use super::PlanError;
use super::grouping::Groups;
use super::planner::FEWEST_PREFILL_GROUPS;
use super::setting::{Plan, size};
use super::table::{ChunkTable, Mode, label, parse_json, whole_number};
use itertools::Itertools;
use rustc_hash::{FxHashMap, FxHashSet};
use serde_json::Value;

pub struct Checked {
    pub table: ChunkTable,
    /// `None` if the groups do not cover the chunks in order, so that they cannot be scored.
    pub plan: Option<Plan>,
    pub buffer: u64,
    pub memory: Option<u64>,
    /// Why the runtime would refuse the plan, or fail with it.
    pub problems: Vec<String>,
}

/// `buffer` and `memory` replace the plan's own. `against` is the table that it should be for.
pub fn check(
    text: &str,
    against: Option<&ChunkTable>,
    buffer: Option<u64>,
    memory: Option<u64>,
) -> Result<Checked, PlanError> {
    let root = parse_json(text)?;
    let table = ChunkTable::from_json(&root)?;
    let missing = ["metadata", "weight_chunks"].into_iter().filter(|key| !root[key].is_object());
    let mut problems: Vec<_> =
        missing.map(|key| format!("The plan lacks the object `{key}`.")).collect();
    problems.extend(against.and_then(|other| difference(&table, other)));
    let groups = Mode::ALL
        .map(|mode| groups(&root["prefetch_plan"][mode.name()], &table, mode, &mut problems));

    let listed: FxHashSet<_> =
        root["resident_chunks"].as_array().into_iter().flatten().filter_map(whole_number).collect();
    let resident =
        table.chunks(Mode::Decode).iter().map(|chunk| listed.contains(&chunk.index)).collect();
    let plan = match groups {
        [Some(prefill), Some(decode)] => Some(Plan { groups: [prefill, decode], resident }),
        _ => None,
    };
    // The runtime enlarges a buffer that is too small for two chunks or one group, but no more.
    let buffer = buffer.unwrap_or_else(|| {
        let pairs = table.modes.iter().flat_map(|chunks| chunks.windows(2).map(size));
        let groups = plan.iter().flat_map(|plan| sized_groups(&table, plan)).map(|group| group.1);
        table.buffer_bytes().unwrap_or_else(|| pairs.chain(groups).max().unwrap_or(0))
    });
    let memory = memory.or(table.metadata.get("memory_bytes").and_then(whole_number));
    if let Some(plan) = &plan {
        problems.extend(overflows(&table, plan, buffer));
        let kept = table.chunks(Mode::Decode).iter().filter(|chunk| listed.contains(&chunk.index));
        let kept: u64 = kept.map(|chunk| chunk.aligned_size).sum();
        problems.extend(memory.filter(|&memory| kept + buffer > memory).map(|memory| {
            format!("The buffer of {buffer} bytes and {kept} resident bytes exceed the memory of {memory}.")
        }));
        let [prefill, decode] = &plan.groups;
        if prefill.len() < FEWEST_PREFILL_GROUPS.min(table.chunks(Mode::Prefill).len())
            && !decode.is_empty()
        {
            problems.push(format!(
                "With fewer than {FEWEST_PREFILL_GROUPS} PREFILL groups, the runtime takes one of them for the DECODE group of the same number."
            ));
        }
    }
    Ok(Checked { table, plan, buffer, memory, problems })
}

fn difference(plan: &ChunkTable, table: &ChunkTable) -> Option<String> {
    Mode::ALL.into_iter().find_map(|mode| {
        let (ours, theirs) = (plan.chunks(mode), table.chunks(mode));
        let key = |chunk: &super::Chunk| {
            (chunk.index, chunk.origin_offset, chunk.aligned_offset, chunk.aligned_size)
        };
        let mut pairs = theirs.iter().zip_longest(ours);
        let differing = pairs.find(|pair| pair.both().is_none_or(|(a, b)| key(a) != key(b)))?;
        Some(format!("The plan and the table differ at {}.", label(mode, differing.into_left())))
    })
}

fn groups(
    listed: &Value,
    table: &ChunkTable,
    mode: Mode,
    problems: &mut Vec<String>,
) -> Option<Groups> {
    let (chunks, name) = (table.chunks(mode), mode.name());
    let Some(listed) = listed.as_object() else {
        problems.extend(chunks.first().map(|first| {
            format!(
                "{} has no group, nor has any other. They are scored as a group each.",
                label(mode, first)
            )
        }));
        return Some((0..chunks.len()).map(|at| at..at + 1).collect());
    };
    let mut entries: Vec<_> =
        listed.iter().map(|(key, entry)| (key.parse::<usize>().ok(), key, entry)).collect();
    entries.sort_by_key(|entry| entry.0);
    if let Some((expected, (_, key, _))) =
        entries.iter().enumerate().find(|(at, entry)| entry.0 != Some(*at))
    {
        problems.push(format!("{name} has the group key {key} where {expected} is due: keys must run 0, 1, 2 and so on."));
    }
    let positions: FxHashMap<_, _> =
        chunks.iter().enumerate().map(|(at, chunk)| (chunk.index, at)).collect();
    let mut groups = Groups::new();
    for (_, key, entry) in entries {
        let start = groups.last().map_or(0, |group| group.end);
        let indices = entry["chunk_indices"].as_array().map_or(&[][..], Vec::as_slice);
        let position = |index: &Value| positions.get(&whole_number(index)?).copied();
        let stray = (start..).zip(indices).find(|&(at, index)| position(index) != Some(at));
        let problem = match stray.map(|(at, index)| (chunks.get(at), index, position(index))) {
            None => indices.is_empty().then(|| "no chunks".into()),
            Some((_, index, None)) => Some(format!("chunk {index}, which the table lacks")),
            Some((Some(due), index, _)) => {
                Some(format!("chunk {index} where {} is used next", label(mode, due)))
            }
            Some((None, index, _)) => Some(format!("chunk {index} a second time")),
        };
        if let Some(problem) = problem {
            problems.push(format!("{name} group {key} has {problem}."));
            return None;
        }
        let members = &chunks[start..start + indices.len()];
        if let Some(pair) = members.windows(2).find(|pair| !pair[0].adjoins(&pair[1])) {
            problems.push(format!(
                "{name} group {key} is one read, but {} does not follow chunk {} in the file.",
                label(mode, &pair[1]),
                pair[0].index
            ));
        }
        let (stated, last) =
            (whole_number(&entry["total_aligned_size"]), &members[members.len() - 1]);
        let span =
            (last.aligned_offset + last.aligned_size).saturating_sub(members[0].aligned_offset);
        if stated.is_none_or(|bytes| !(span.min(size(members))..=size(members)).contains(&bytes)) {
            problems.push(format!(
                "{name} group {key} has a `total_aligned_size` of {}, but its chunks sum to {}.",
                entry["total_aligned_size"],
                size(members)
            ));
        }
        groups.push(start..start + indices.len());
    }
    let left_out = chunks.get(groups.last().map_or(0, |group| group.end));
    problems.extend(left_out.map(|chunk| format!("{} has no group.", label(mode, chunk))));
    left_out.is_none().then_some(groups)
}

/// The groups in the order of use, each with a name and its size.
fn sized_groups(table: &ChunkTable, plan: &Plan) -> Vec<(String, u64)> {
    let of_mode = |mode: Mode| {
        plan.groups[mode as usize].iter().enumerate().map(move |(number, group)| {
            let chunks = &table.chunks(mode)[group.clone()];
            (
                format!("{} group {number} (from chunk {})", mode.name(), chunks[0].index),
                size(chunks),
            )
        })
    };
    Mode::ALL.into_iter().flat_map(of_mode).collect()
}

fn overflows(table: &ChunkTable, plan: &Plan, buffer: u64) -> Vec<String> {
    let mut all = sized_groups(table, plan);
    let again = all.get(plan.groups[Mode::Prefill as usize].len()).or(all.first()).cloned();
    all.extend(again);
    let overflow = |pair: &[(String, u64)]| {
        let need = pair[0].1 + if pair[0] == pair[1] { 0 } else { pair[1].1 };
        (need > buffer).then(|| {
            format!(
                "{} and {} need {need} bytes together, but the buffer has {buffer}.",
                pair[0].0, pair[1].0
            )
        })
    };
    all.windows(2).filter_map(overflow).collect()
}
