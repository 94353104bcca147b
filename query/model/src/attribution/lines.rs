//! Adds to lines the data that they touch, and what becomes of the data that they allocate.

use super::Attribution;
use super::objects::Use;
use crate::data_uses::{MOST_NAMED, NOTICEABLE_NS, named_objects};
use crate::numbering::NumberedMap;
use crate::run::Run;
use crate::source::FrameOf;
use itertools::Itertools;
use memlens_rows::*;
use rustc_hash::FxHashMap;
use std::hash::Hash;

/// The places that use one object.
pub type Users = Vec<(LocationId, Amount)>;

pub fn describe(
    of: &Attribution,
    run: &Run,
    (uses, by_object): (&[Use], &[Users]),
    measures: &[ObjectMeasures],
    lines: &mut [LineMeasures],
    frame_of: FrameOf,
) {
    let mut by_line = FxHashMap::<_, Vec<&Use>>::default();
    for each in uses {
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
            let uses = objects.iter().flat_map(|&index| &by_object[index]);
            let sum = |value: &dyn Fn(usize) -> Option<u64>| {
                objects.iter().filter_map(|&at| value(at)).reduce(u64::saturating_add)
            };
            detail.allocation = Some(Box::new(Allocation {
                bytes: sum(&|at| of.objects[at].bytes).unwrap_or(0),
                blocks: sum(&|at| of.objects[at].blocks).unwrap_or(1),
                loads: sum(&|at| measures[at].loads),
                stores: sum(&|at| measures[at].stores),
                cost_ns: sum(&|at| measures[at].cost_ns),
                fault_ns: uses.clone().map(|it| it.1.other_ns[0]).sum::<f64>() as u64,
                users: users(run, uses),
            }));
        }
    }
}

/// Sums by key, each with its first use and its percentage, the largest first.
fn ranked<T: Copy, K: Hash + Eq>(
    uses: impl Iterator<Item = (T, Amount)>,
    key: impl Fn(T) -> K,
) -> Vec<(T, Amount, f64)> {
    let (mut sums, mut whole) = (NumberedMap::default(), Amount::default());
    for (each, amount) in uses {
        sums.entry(key(each)).or_insert((each, Amount::default(), 0.0)).1 += amount;
        whole += amount;
    }
    let mut sums = sums.into_values().collect_vec();
    for (_, amount, percent) in &mut sums {
        let share = if whole.waited_ns() > NOTICEABLE_NS {
            amount.waited_ns() / whole.waited_ns()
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
    let objects =
        ranked(telling(of, uses).into_iter().map(|it| (it.object, it.amount)), |object| object);
    let known = objects
        .into_iter()
        .map(|(id, amount, percent)| (&of.objects[id.index()], amount.samples, percent));
    named_objects(
        known.filter(|it| it.0.kind != ObjectKind::Unknown || it.1 > 0).map(|it| (it.0, it.2)),
    )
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
    let lists: Vec<_> = ranked(own.map(|it| (location(it), it.amount)), |at| at)
        .iter()
        .map(|(at, ..)| &of.expressions[at])
        .collect();
    let likeliest = lists.iter().filter_map(|list| list.first());
    let all = likeliest.chain(lists.iter().copied().flatten());
    all.unique_by(|it| &it.text).take(MOST_NAMED).cloned().collect()
}

/// By object: where the project uses it, which for library code is where the project calls that.
pub fn users_by_object(of: &Attribution, run: &Run, uses: &[Use]) -> Vec<Users> {
    let mut users = NumberedMap::<_, Amount>::default();
    let is_own =
        |site: u32| run.source.project_frames(run.sites[site as usize].location).next().is_some();
    let mut is_placed = vec![false; run.sites.len()];
    for of_site in of.cells.chunk_by(|a, b| a.site == b.site).filter(|cells| !is_own(cells[0].site))
    {
        let site = of_site[0].site as usize;
        is_placed[site] = true;
        for same in
            of_site.chunk_by(|a, b| (a.row.object, a.row.call) == (b.row.object, b.row.call))
        {
            let Some(object) = same[0].row.object else { continue };
            let caller = of.table.chains.own_call(same[0].row.call).map(|call| call.location);
            *users.entry((object, caller.unwrap_or(run.sites[site].location))).or_default() +=
                of.total(same);
        }
    }

    for each in uses.iter().filter(|it| !is_placed[it.site as usize]) {
        *users.entry((each.object, run.sites[each.site as usize].location)).or_default() +=
            each.amount;
    }
    let mut by_object = vec![Vec::new(); of.objects.len()];
    users.into_iter().for_each(|((object, location), amount)| {
        by_object[object.index()].push((location, amount))
    });
    by_object
}

fn users<'u>(run: &Run, uses: impl Iterator<Item = &'u (LocationId, Amount)>) -> Vec<DataUser> {
    let place = |location| match run.source.project_frame(location) {
        Some(frame) => (frame.file, frame.line),
        None => (None, run.source.function_at(location)),
    };
    let user = |(location, amount, _): (LocationId, Amount, f64)| {
        let frame = run.source.project_frame(location);
        DataUser {
            file: frame.and_then(|frame| run.source.path(frame.file?)).map(str::to_owned),
            line: frame.and_then(|frame| frame.line),
            function: run.source.function_name(location, frame),
            loads: amount.loads.round() as u64,
            stores: amount.stores.round() as u64,
            cost_ns: amount.cost_ns.round() as u64,
        }
    };
    ranked(uses.copied(), place).into_iter().take(MOST_NAMED).map(user).collect()
}
