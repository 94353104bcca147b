//! Gives each of the project's lines the library code that it calls, its total, and its callers.

use super::breakdown::{Breakdown, blank};
use super::stacks::{Stack, StackedCell, Stacks};
use crate::cell_table::CellTable;
use crate::data_uses::NOTICEABLE_NS;
use crate::source::Source;
use itertools::Itertools;
use memlens_rows::*;
use rustc_hash::FxHashMap;

const MOST_CALLERS: usize = 5;
/// A stack with less than one such part of the run's cost adds to totals, but names no data in them.
const SLIGHT_PARTS: f64 = 50_000.0;
/// Libraries with less than this share of a line's cost or accesses do not change its description.
const SLIGHT_SHARE: f64 = 0.05;
/// The most that an access is taken to cost where no burst saw it.
const UNSAMPLED_ACCESS_NS: f64 = 100.0;
/// A line's own cost counts as nothing if it cannot be more than this share of its total.
const NEGLIGIBLE_SHARE: f64 = 0.01;

#[derive(Default)]
struct LineSums<'a> {
    /// Of its own cells.
    own: Amount,
    /// For a library's line: what lines of the project take on, and whether any of it is left.
    passed_on: Amount,
    keeps_some: bool,
    library: Amount,

    charged: Breakdown<'a>,
    total: Breakdown<'a>,
    /// Whether its total has shares of sites, and not only whole ones.
    is_total_sampled: bool,
    function: Option<u32>,
    callers: FxHashMap<u32, Breakdown<'a>>,
}

/// `rows` are the project's lines for these `cells`. A line that only calls gets a row too.
pub fn charge_lines<'c>(
    table: &CellTable,
    source: &Source,
    objects: &[Object],
    cells: impl Iterator<Item = &'c Cell>,
    rows: &mut Vec<LineMeasures>,
) {
    if !table.has_stacks() || !source.has_project() {
        return;
    }
    let blank = blank(rows.iter().map(|row| &row.measures));
    let mut stacks = Stacks::new(table, source);
    let bare = |row: &LineMeasures| LineMeasures {
        function: row.function.clone(),
        measures: Measures::default(),
        ..*row
    };
    let numbers = Vec::from_iter(rows.iter().map(|row| stacks.number(bare(row))));
    let mut figures = FxHashMap::from_iter(
        numbers.iter().copied().zip(rows.iter().map(|row| Amount::of(&row.measures))),
    );
    let cells = stacks.sorted(cells);
    let (mut sums, functions) = sum(table, &mut stacks, &cells, &mut figures);
    let mut index = FxHashMap::from_iter(numbers.into_iter().zip(0..));
    for (number, row) in (0..)
        .zip(stacks.lines.values())
        .filter(|it| sums[it.0 as usize].total.amount != Amount::default())
    {
        index.entry(number).or_insert_with(|| {
            rows.push(LineMeasures {
                measures: Measures {
                    time_ns: blank.time_ns,
                    cost_ns: blank.cost_ns,
                    counts: blank.counts,
                    ..Measures::default()
                },
                ..bare(row)
            });
            rows.len() - 1
        });
    }
    let describer = Describer { table, objects, blank: &blank };
    for (&number, &at) in &index {
        let (row, own) = (&mut rows[at], &sums[number as usize]);
        if row.line.and(row.file).is_some_and(|file| source.is_project(file)) {
            describer.project_line(&mut row.measures, own);
            let whole = own.function.and_then(|function| functions.get(&function));
            row.measures.detail.function_total_ns =
                whole.filter(|_| row.measures.detail.total.is_some()).map(|&ns| ns as u64);
        } else {
            library_line(&mut row.measures, own);
        }
    }
    for (number, at) in index.iter().map(|(&number, &at)| (number, at)).sorted() {
        let callers = std::mem::take(&mut sums[number as usize].callers);
        let mut listed = Vec::new();
        for (caller, sum) in ranked_callers(callers) {
            let (measures, Some(&calling)) = (sum.measures(table, &[], &blank), index.get(&caller))
            else {
                continue;
            };
            listed.push(caller_of(source, &rows[calling], &measures));
            take_finding(&mut rows[calling].measures, sum.amount.cost_ns);
        }
        rows[at].measures.detail.callers = listed;
    }
}

/// The sums by line, and the total cost by function. `figures` are those of the rows.
fn sum<'a>(
    table: &CellTable,
    stacks: &mut Stacks<'a>,
    cells: &[StackedCell<'_>],
    figures: &mut FxHashMap<u32, Amount>,
) -> (Vec<LineSums<'a>>, FxHashMap<u32, f64>) {
    let mut sums = Vec::<LineSums>::new();
    stacks.for_each(cells, |stack, cells, stacks| {
        sums.resize_with(stacks.lines.len(), LineSums::default);
        cells.iter().for_each(|cell| sums[stack.own as usize].own += table.amount(cell));
    });
    sums.resize_with(stacks.lines.len(), LineSums::default);
    // A row's sites that no burst saw go the way of its others.
    let factor =
        |(number, sum): (u32, &LineSums)| figures.remove(&number).unwrap_or(sum.own).over(sum.own);
    let factors = Vec::from_iter((0..).zip(&sums).map(factor));
    let slight = sums.iter().map(|it| it.own.cost_ns).sum::<f64>() / SLIGHT_PARTS;
    let (mut functions, mut amounts) = (FxHashMap::default(), Vec::new());
    stacks.for_each(cells, |stack, cells, _| {
        amounts.clear();
        for same in cells
            .chunk_by(|a, b| (a.part, a.object, a.samples > 0) == (b.part, b.object, b.samples > 0))
        {
            let amount: Amount = same.iter().map(|cell| table.amount(cell)).sum();
            amounts.push((*same[0], amount.times(factors[stack.own as usize])));
        }
        let all: Amount = amounts.iter().map(|it| it.1).sum();
        charge(&mut sums, stack, &amounts, all);
        for link in &stack.links {
            let line = &mut sums[link.line as usize];
            line.total.amount += all;
            (line.function, line.is_total_sampled) =
                (Some(link.function), line.is_total_sampled || !link.is_inlined);
            if all.waited_ns() > slight || link.is_inlined {
                amounts.iter().for_each(|(cell, amount)| line.total.note(cell, *amount));
                line.total.note_callee(link.callee, all.waited_ns());
            }
        }
        if all.cost_ns > 0.0 {
            for function in stack.links.iter().map(|link| link.function).unique() {
                *functions.entry(function).or_default() += all.cost_ns;
            }
        }
    });
    (sums, functions)
}

/// Adds cells to the innermost line of the project's on their stack.
fn charge<'a>(sums: &mut [LineSums<'a>], stack: &Stack<'a>, cells: &[(Cell, Amount)], all: Amount) {
    let Some(holder) = stack.holder else { return sums[stack.own as usize].keeps_some = true };
    if holder.line != stack.own {
        sums[stack.own as usize].passed_on += all;
        sums[holder.line as usize].library += all;
    }
    let line = &mut sums[holder.line as usize];
    cells.iter().for_each(|(cell, amount)| line.charged.add(cell, *amount));
    line.charged.note_callee(holder.callee, all.waited_ns());
    if let Some(caller) = stack.caller().filter(|caller| caller.line != holder.line) {
        let sum = line.callers.entry(caller.line).or_default();
        cells.iter().for_each(|(cell, amount)| sum.add(cell, *amount));
    }
}

struct Describer<'a> {
    table: &'a CellTable,
    objects: &'a [Object],
    blank: &'a Measures,
}

impl Describer<'_> {
    fn project_line(&self, measures: &mut Measures, sums: &LineSums) {
        let (own, library) = (Amount::of(measures), sums.library);
        // A line that no burst saw may still be on the stacks of others.
        let mut total = sums.total.clone();
        if sums.own == Amount::default() {
            total.amount += own;
        }
        if own.accesses() * UNSAMPLED_ACCESS_NS < NEGLIGIBLE_SHARE * total.amount.cost_ns {
            measures.cost_ns.get_or_insert(0);
        }
        let is_known = measures.cost_ns.is_some() || total.amount.cost_ns > 0.0;
        let charged_ns = measures.cost_ns.unwrap_or(0) + library.cost_ns.round() as u64;
        let detail = &mut measures.detail;
        detail.library_cost_ns = Some(library.cost_ns.round() as u64);
        // The sums differ by their rounding.
        let calls_more = total.amount.cost_ns > charged_ns as f64 + 2.0;
        detail.total_cost_ns = is_known.then_some(if calls_more {
            total.amount.cost_ns.round() as u64
        } else {
            charged_ns
        });
        (detail.charged, detail.total) = (None, None);
        if calls_more || own.accesses() + library.accesses() == 0.0 && total.amount.accesses() > 0.0
        {
            let mut whole = total.measures(self.table, self.objects, self.blank);
            whole.detail.estimated_counts =
                sums.is_total_sampled || measures.detail.estimated_counts;
            whole.cost_ns = whole.cost_ns.filter(|_| total.amount.samples > 0 || calls_more);
            measures.detail.total = Some(Box::new(whole));
        }
        let has_many_accesses = library.accesses() > SLIGHT_SHARE * own.accesses();
        if library.waited_ns() < 1.0 && !has_many_accesses {
            return;
        }
        let mut sum = sums.charged.clone();
        sum.amount = [own, library].into_iter().sum();
        let mut charged = sum.measures(self.table, self.objects, self.blank);
        charged.cost_ns = Some(charged_ns).filter(|&ns| ns > 0 || measures.cost_ns.is_some());
        let has_much_cost =
            library.waited_ns() > (SLIGHT_SHARE * own.waited_ns()).max(NOTICEABLE_NS);
        charged.detail.estimated_counts =
            has_many_accesses || has_much_cost || measures.detail.estimated_counts;
        charged.detail.faults = measures.detail.faults.clone();
        if has_much_cost {
            measures.detail.pace.take_if(|_| library.cost_ns > own.cost_ns);
            adopt(measures, &charged);
        } else if !has_many_accesses {
            adopt(&mut charged, measures);
            charged.footprint_bytes = measures.footprint_bytes;
        }
        measures.detail.charged = Some(Box::new(charged));
    }
}

fn adopt(measures: &mut Measures, from: &Measures) {
    (measures.pattern, measures.stride) = (from.pattern, from.stride);
    measures.detail.finding = from.detail.finding.clone();
}

/// Its finding goes with its cost, to a line that the user can edit.
fn library_line(measures: &mut Measures, sums: &LineSums) {
    measures.detail.charged = None;
    if sums.passed_on == Amount::default() {
        return;
    }
    let all = Amount::of(measures);
    let mut kept = all.zip_with(sums.passed_on, |all, passed| (all - passed).max(0.0));
    kept.samples =
        if sums.keeps_some { all.samples.saturating_sub(sums.passed_on.samples) } else { 0 };
    measures.detail.finding.take_if(|_| kept.waited_ns() < sums.passed_on.waited_ns());
    let Detail { faults, finding, time_samples, .. } = measures.detail.clone();
    let estimated_counts = kept.accesses() >= 1.0;
    let detail = Detail { faults, finding, time_samples, estimated_counts, ..Detail::default() };
    let mut charged = Measures { detail, footprint_bytes: None, ..*measures };
    kept.fill(&mut charged);
    measures.detail.charged = Some(Box::new(charged));
}

/// None unless there are several.
fn ranked_callers<'a>(callers: FxHashMap<u32, Breakdown<'a>>) -> Vec<(u32, Breakdown<'a>)> {
    let cost: f64 = callers.values().map(|it| it.amount.cost_ns).sum();
    if callers.len() < 2 || cost <= NOTICEABLE_NS {
        return Vec::new();
    }
    let rank = |(line, sum): &(u32, Breakdown)| {
        (sum.amount.cost_ns as u64, sum.amount.accesses() as u64, *line)
    };
    callers.into_iter().sorted_by_key(rank).rev().take(MOST_CALLERS).collect()
}

fn caller_of(source: &Source, calling: &LineMeasures, measures: &Measures) -> Caller {
    let Counts { loads, stores } = measures.counts.unwrap_or_default();
    Caller {
        user: DataUser {
            file: calling.file.and_then(|file| source.path(file)).map(str::to_owned),
            line: calling.line,
            function: calling.function.clone(),
            loads,
            stores,
            cost_ns: measures.cost_ns.unwrap_or(0),
        },
        pattern: measures.pattern,
        stride: measures.stride,
        finding: measures.detail.finding.clone(),
    }
}

/// Where a helper has several callers, the remedy lies with the one that makes it slow. That line
/// takes the finding, if the helper's `cost_ns` is most of what it does.
fn take_finding(calling: &mut Measures, cost_ns: f64) {
    let total = calling
        .detail
        .total
        .as_deref()
        .filter(|total| 2.0 * cost_ns > total.cost_ns.unwrap_or(0) as f64);
    if let Some(total) = total.cloned() {
        adopt(calling, &total);
    }
}
