//! Adds to lines the data that they touch, and what becomes of the data that they allocate.

use super::Attribution;
use super::objects::Use;
use crate::numbering::NumberedMap;
use crate::run::Run;
use crate::source::FrameOf;
use itertools::Itertools;
use memlens_rows::*;
use rustc_hash::FxHashMap;
use std::hash::Hash;

const MOST_NAMED: usize = 3;
const LEAST_PERCENT: f64 = 5.0;
/// A line that costs less than this has its objects ranked by their accesses.
const NOTICEABLE_NS: f64 = 10_000.0;

pub fn describe(
    of: &Attribution,
    run: &Run,
    uses: &[Use],
    measures: &[ObjectMeasures],
    lines: &mut [LineMeasures],
    frame_of: FrameOf,
) {
    let (mut by_line, mut by_object) =
        (FxHashMap::<_, Vec<&Use>>::default(), vec![Vec::new(); of.objects.len()]);
    for each in uses {
        by_object[each.object.index()].push(each);
        if let Some(frame) = frame_of(&run.source, run.sites[each.site as usize].location) {
            by_line.entry((frame.file, frame.line)).or_default().push(each);
        }
    }
    let mut allocated = FxHashMap::<(&str, u32), Vec<usize>>::default();
    for (index, object) in
        of.objects.iter().enumerate().filter(|(_, it)| it.kind != ObjectKind::Global)
    {
        let wrappers = object.wrappers.iter().map(|(file, line)| (file.as_str(), *line));
        for place in object.file.as_deref().zip(object.line).into_iter().chain(wrappers) {
            let objects = allocated.entry(place).or_default();
            objects.extend(Some(index).filter(|index| objects.last() != Some(index)));
        }
    }
    for row in lines {
        let detail = &mut row.measures.detail;
        if let Some(uses) = by_line.get(&(row.file, row.line)) {
            detail.data = data(of, uses);
            let line_at = |at| run.source.project_frame(at).map(|it| (it.file, it.line));
            let is_own = |at| line_at(at) == Some((row.file, row.line));
            detail.expressions = expressions(of, run, uses, is_own);
        }
        let place = row.file.and_then(|file| run.source.path(file)).zip(row.line);
        if let Some(objects) = place.and_then(|place| allocated.get(&place)) {
            let uses = objects.iter().flat_map(|&index| by_object[index].iter().copied());
            let sum = |value: &dyn Fn(usize) -> Option<u64>| {
                objects.iter().filter_map(|&at| value(at)).reduce(u64::saturating_add)
            };
            detail.allocation = Some(Box::new(Allocation {
                bytes: sum(&|at| of.objects[at].bytes).unwrap_or(0),
                blocks: sum(&|at| of.objects[at].blocks).unwrap_or(1),
                loads: sum(&|at| measures[at].loads),
                stores: sum(&|at| measures[at].stores),
                cost_ns: sum(&|at| measures[at].cost_ns),
                users: users(run, uses),
            }));
        }
    }
}

/// Sums by key, each with its first use and its percentage, the largest first.
fn ranked<'u, K: Hash + Eq>(
    uses: impl Iterator<Item = &'u Use>,
    key: impl Fn(&Use) -> K,
) -> Vec<(&'u Use, Amount, f64)> {
    let (mut sums, mut whole) = (NumberedMap::default(), Amount::default());
    for each in uses {
        sums.entry(key(each)).or_insert((each, Amount::default(), 0.0)).1 += each.amount;
        whole += each.amount;
    }
    let mut sums = sums.into_values().collect_vec();
    for (_, amount, percent) in &mut sums {
        let share = if whole.cost_ns > NOTICEABLE_NS {
            amount.cost_ns / whole.cost_ns
        } else {
            amount.accesses() / whole.accesses().max(f64::MIN_POSITIVE)
        };
        *percent = 100.0 * share;
    }
    sums.sort_by(|a, b| b.2.total_cmp(&a.2).then(b.1.accesses().total_cmp(&a.1.accesses())));
    sums
}

/// Spills and frame slots are named only where the line has nothing else, or they cost the most.
fn telling<'u>(of: &Attribution, uses: &[&'u Use]) -> Vec<&'u Use> {
    let is_stack = |it: &Use| of.objects[it.object.index()].kind == ObjectKind::Stack;
    let (stack, others): (Vec<&Use>, Vec<&Use>) = uses.iter().partition(|it| is_stack(it));
    let cost = |uses: &[&Use]| uses.iter().map(|it| it.amount.cost_ns).sum::<f64>();
    if others.is_empty() || cost(&stack) > cost(&others).max(NOTICEABLE_NS) {
        uses.to_vec()
    } else {
        others
    }
}

fn data(of: &Attribution, uses: &[&Use]) -> Vec<DataUse> {
    let objects = ranked(telling(of, uses).into_iter(), |it| it.object).into_iter().enumerate();
    let named = objects.filter_map(|(rank, (first, amount, percent))| {
        let object = &of.objects[first.object.index()];
        let is_known = object.kind != ObjectKind::Unknown || amount.samples > 0;
        let brief = || Object {
            function: None,
            wrappers: Vec::new(),
            id: ObjectId::default(),
            ..object.clone()
        };
        (is_known && (rank == 0 || percent >= LEAST_PERCENT))
            .then(|| DataUse { object: brief(), percent: percent.round() as u8 })
    });
    let mut named: Vec<DataUse> = named.take(MOST_NAMED).collect();
    // A caller is told only where the line does not tell two objects apart.
    let places: Vec<_> = named.iter().map(|it| (it.object.file.clone(), it.object.line)).collect();
    for (each, place) in named.iter_mut().zip(&places) {
        each.object.caller.take_if(|_| places.iter().filter(|other| *other == place).count() == 1);
    }
    named
}

fn expressions(
    of: &Attribution,
    run: &Run,
    uses: &[&Use],
    is_own: impl Fn(LocationId) -> bool,
) -> Vec<Expression> {
    let location = |it: &Use| run.sites[it.site as usize].location;
    let own = telling(of, uses)
        .into_iter()
        .filter(|it| of.expressions.contains_key(&location(it)) && is_own(location(it)));
    let lists: Vec<_> =
        ranked(own, location).iter().map(|(first, ..)| &of.expressions[&location(first)]).collect();
    let likeliest = lists.iter().filter_map(|list| list.first());
    let all = likeliest.chain(lists.iter().copied().flatten());
    all.unique_by(|it| &it.text).take(MOST_NAMED).cloned().collect()
}

fn users<'u>(run: &Run, uses: impl Iterator<Item = &'u Use>) -> Vec<DataUser> {
    let location = |it: &Use| run.sites[it.site as usize].location;
    let place = |it: &Use| match run.source.project_frame(location(it)) {
        Some(frame) => (frame.file, frame.line),
        None => (None, run.source.function_at(location(it))),
    };
    let user = |(first, amount, _): (&Use, Amount, f64)| {
        let frame = run.source.project_frame(location(first));
        DataUser {
            file: frame.and_then(|frame| run.source.path(frame.file?)).map(str::to_owned),
            line: frame.and_then(|frame| frame.line),
            function: run.source.function_name(location(first), frame),
            loads: amount.loads.round() as u64,
            stores: amount.stores.round() as u64,
            cost_ns: amount.cost_ns.round() as u64,
        }
    };
    ranked(uses, place).into_iter().take(MOST_NAMED).map(user).collect()
}
