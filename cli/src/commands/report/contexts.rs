//! The report by calling context: a tree, cut down to its costliest nodes.

use super::{Frame, rank};
use crate::describe::{Paths, UNKNOWN, or_unknown, share_of_cost};
use crate::render::{Fit, Heading, Table, number, string};
use anyhow::Result;
use memlens_model::attribution::contexts_inside;
use memlens_report::wording::{bytes, count, duration, percent};
use memlens_rows::Totals;
use memlens_rows::{Context, ContextId, ContextMeasures};
use memlens_store::{Filter, RunFile};
use std::collections::{BinaryHeap, HashMap, HashSet};

type Row = (Context, ContextMeasures);

const COLUMNS: [&str; 14] = [
    "context",
    "parent",
    "depth",
    "function",
    "file",
    "line",
    "loads",
    "stores",
    "footprint_bytes",
    "time_ns",
    "cost_ns",
    "self_cost_ns",
    "samples",
    "path",
];

const PROVENANCE: &str = "All but `self` include the callees. Each instruction's loads, stores and \
    modelled cost (the time saved if every access hit L1) are shared out by its sampled stacks.";

/// Deeper nodes are not indented further.
const MAX_INDENT: usize = 24;

struct Tree<'a> {
    rows: HashMap<ContextId, &'a Row>,
    /// Costliest first.
    children: HashMap<Option<ContextId>, Vec<&'a Row>>,
    /// A profile of time or of other events says nothing of accesses.
    has_counts: bool,
}

pub fn write(frame: Frame<'_>, file: &RunFile, filter: &Filter) -> Result<()> {
    let mut rows = file.contexts()?;
    let has_none = rows.is_empty();
    if !filter.is_all() {
        contexts_inside(&mut rows, &file.burst_shares(filter)?);
    }
    let tree = Tree::new(&rows);
    let roots = tree.children(None);
    let whole: Totals = roots.iter().map(|row| totals(row)).sum();
    let is_data = frame.output.format.is_data();
    let roots = if is_data { roots.to_vec() } else { tree.past_start_up(roots, &whole) };
    let all = tree.in_order(&roots, usize::MAX).len();
    let shown = tree.in_order(&roots, frame.limit);
    let omission = match has_none {
        true => Some("The run holds no call stacks.".into()),
        false => frame.omission(all),
    };
    let unplaced = frame.run.totals.loads.saturating_sub(whole.loads);
    let unplaced = (filter.is_all() && !has_none && unplaced > whole.loads / 50).then(|| {
        let share = percent(unplaced, frame.run.totals.loads);
        format!(
            "{share} of the run's loads are in code that no burst sampled, and have no context."
        )
    });
    frame.output.write(|output| {
        if is_data {
            output.data(&COLUMNS, shown.iter().map(|&(depth, row)| tree.values(depth, row)))?;
        } else {
            output.heading(&frame.heading(&whole, PROVENANCE.into()))?;
            output.table(table(&shown, &whole, tree.has_counts))?;
        }
        omission.iter().chain(&unplaced).chain(&frame.notes).try_for_each(|note| output.note(note))
    })
}

fn totals((_, measures): &Row) -> Totals {
    let ContextMeasures { loads, stores, time_ns, cost_ns, samples, .. } = *measures;
    Totals { loads, stores, time_ns, cost_ns, samples, ..Totals::default() }
}

fn named(row: &Row) -> &str {
    row.0.function.as_deref().unwrap_or("?")
}

/// What the C, Rust and Go runtimes call on the way to `main` or to a thread's function.
fn is_start_up(function: &str) -> bool {
    const NAMES: [&str; 8] = [
        "_start",
        "clone",
        "clone3",
        "__clone",
        "__clone3",
        "start_thread",
        "runtime.goexit",
        "runtime.main",
    ];
    const PARTS: [&str; 8] = [
        "__libc_start",
        "std::rt::",
        "std::sys::",
        "std::panic",
        "std::thread::",
        "core::ops::function::",
        "execute_native_thread_routine",
        "__rust_try",
    ];
    NAMES.contains(&function) || PARTS.iter().any(|part| function.starts_with(part))
}

impl<'a> Tree<'a> {
    fn new(rows: &'a [Row]) -> Self {
        let mut children = HashMap::<_, Vec<&Row>>::new();
        rows.iter().for_each(|row| {
            children.entry(row.0.parent.filter(|&id| id < row.0.id)).or_default().push(row)
        });
        children.values_mut().for_each(|rows| rows.sort_by_key(|row| rank(totals(row))));
        let has_counts = rows.iter().any(|row| row.1.loads > 0 || row.1.stores > 0);
        Self { rows: rows.iter().map(|row| (row.0.id, row)).collect(), children, has_counts }
    }

    fn children(&self, of: Option<ContextId>) -> &[&'a Row] {
        self.children.get(&of).map_or(&[], Vec::as_slice)
    }

    /// A frame with code of the program's inlined into it has a cost of its own, and stays.
    fn past_start_up(&self, roots: &[&'a Row], whole: &Totals) -> Vec<&'a Row> {
        let (mut pending, mut past) = (roots.to_vec(), Vec::new());
        while let Some(row) = pending.pop() {
            let children = self.children(Some(row.0.id));
            let is_cheap = row.1.self_cost_ns.unwrap_or(0) <= whole.cost_ns.unwrap_or(0) / 100;
            // Rust's `main` is not the program's.
            let is_shim =
                children.iter().any(|child| named(child).starts_with("std::rt::lang_start"));
            match (is_start_up(named(row)) || is_shim) && is_cheap && !children.is_empty() {
                true => pending.extend(children),
                false => past.push(row),
            }
        }
        past.sort_by_key(|row| rank(totals(row)));
        past
    }

    /// The `limit` costliest nodes with their depths, each before its descendants.
    fn in_order(&self, roots: &[&'a Row], limit: usize) -> Vec<(usize, &'a Row)> {
        let entry = |row: &&Row| (std::cmp::Reverse(rank(totals(row))), row.0.id);
        let (mut frontier, mut chosen) =
            (BinaryHeap::from_iter(roots.iter().map(entry)), HashSet::new());
        while let Some((_, id)) = frontier.pop().filter(|_| chosen.len() < limit) {
            chosen.insert(id);
            frontier.extend(self.children(Some(id)).iter().map(entry));
        }
        let (mut pending, mut ordered) =
            (Vec::from_iter(roots.iter().rev().map(|&row| (0, row))), Vec::new());
        while let Some((depth, row)) = pending.pop() {
            if chosen.contains(&row.0.id) {
                ordered.push((depth, row));
                pending.extend(
                    self.children(Some(row.0.id)).iter().rev().map(|&child| (depth + 1, child)),
                );
            }
        }
        ordered
    }

    fn values(&self, depth: usize, row: &Row) -> Vec<memlens_store::sql::Value> {
        let chain = std::iter::successors(Some(row), |row| self.rows.get(&row.0.parent?).copied());
        let mut path: Vec<&str> = chain.take(depth + 1).map(named).collect();
        path.reverse();
        let (context, measures) = row;
        vec![
            number(Some(context.id.0)),
            number(context.parent.map(|parent| parent.0)),
            number(Some(depth as u64)),
            string(context.function.as_ref()),
            string(context.file.as_ref()),
            number(context.line),
            number(self.has_counts.then_some(measures.loads)),
            number(self.has_counts.then_some(measures.stores)),
            number(measures.footprint_bytes),
            number(measures.time_ns),
            number(measures.cost_ns),
            number(measures.self_cost_ns),
            number(Some(measures.samples)),
            string(Some(path.join(" > "))),
        ]
    }
}

fn table(rows: &[(usize, &Row)], whole: &Totals, has_counts: bool) -> Table {
    let headings = vec![
        Heading::new("cost", Fit::Number),
        Heading::new("share", Fit::Number).optional(6),
        Heading::new("self", Fit::Number).optional(5),
        Heading::new("time", Fit::Number).optional(2),
        Heading::new("loads", Fit::Number).optional(4),
        Heading::new("stores", Fit::Number).optional(1),
        Heading::new("footprint", Fit::Number).optional(7),
        Heading::new("context", Fit::TrimEnd),
        Heading::new("called at", Fit::TrimStart).optional(3),
    ];
    let paths = Paths::new();
    let cells = |&(depth, (context, measures)): &(usize, &Row)| {
        let indent = match depth {
            ..=MAX_INDENT => "· ".repeat(depth),
            _ => format!("{}{depth} ", "· ".repeat(MAX_INDENT)),
        };
        let place = context.file.as_deref().zip(context.line);
        vec![
            or_unknown(measures.cost_ns, duration),
            share_of_cost(measures.cost_ns, whole),
            or_unknown(measures.self_cost_ns, duration),
            or_unknown(measures.time_ns, duration),
            or_unknown(has_counts.then_some(measures.loads), count),
            or_unknown(has_counts.then_some(measures.stores), count),
            or_unknown(measures.footprint_bytes, bytes),
            indent + context.function.as_deref().unwrap_or(UNKNOWN),
            or_unknown(place, |(file, line)| format!("{}:{line}", paths.short(file))),
        ]
    };
    Table { headings, rows: rows.iter().map(cells).collect() }
}
