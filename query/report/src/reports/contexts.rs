//! The report by calling context: a tree, cut down to its costliest nodes.

use super::request::Request;
use crate::error::Result;
use crate::measures::{COST_FIRST, FOOTPRINT, LOADS, SAMPLES, SELF_COST, STORES, TIME};
use crate::ranking::rank;
use crate::sheet::Kind::{Path, Text};
use crate::sheet::{Audience, Note, Sheet, Table, data, people};
use crate::wording::{UNKNOWN, file_and_line, percent};
use memlens_model::attribution::contexts_inside;
use memlens_rows::names::short_name;
use memlens_rows::{Context, ContextId, ContextMeasures, Totals};
use memlens_store::{Filter, RunFile};
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::rc::Rc;

type Row = Rc<(Context, ContextMeasures)>;

const PROVENANCE: &str = "All but `self` include the callees. Each instruction's loads, stores and \
    modelled cost (the time saved if every access hit L1) are shared out by its sampled stacks.";

/// Deeper nodes are not indented further.
const MAX_INDENT: usize = 24;
/// Loads without a context get a note above one such part of those with one.
const UNPLACED_PARTS: u64 = 50;
/// A frame of start-up code is passed over while its own cost is at most one such part of the whole.
const START_UP_PARTS: u64 = 100;

/// What the C, Rust and Go runtimes call on the way to `main` or to a thread's function. A name
/// that ends in `*` stands for all that begin so.
const START_UP: &str = "_start clone clone3 __clone __clone3 start_thread runtime.goexit \
    runtime.main __libc_start* std::rt::* std::sys::* std::panic* std::thread::* \
    core::ops::function::* execute_native_thread_routine* __rust_try*";

struct Tree {
    rows: HashMap<ContextId, Row>,
    /// Costliest first.
    children: HashMap<Option<ContextId>, Vec<Row>>,
    /// A profile of time or of other events says nothing of accesses.
    has_counts: bool,
}

pub fn sheet(request: &Request<'_>, file: &RunFile, filter: &Filter) -> Result<Sheet<'static>> {
    let mut rows = file.contexts()?;
    let has_none = rows.is_empty();
    if !filter.is_all() {
        contexts_inside(&mut rows, &crate::slice::shares(file, filter)?);
    }
    let tree = Rc::new(Tree::new(rows.into_iter().map(Rc::new).collect()));
    let (roots, most) = (tree.children(None), request.limit.rows());
    let whole: Totals = roots.iter().map(totals).sum();
    let of_program = tree.table(&tree.past_start_up(roots, &whole), most, whole);
    let mut sheet = request.ranking(of_program.only_for(Audience::People), &whole);
    sheet.tables.push(tree.table(roots, most, whole).only_for(Audience::Data));

    let unplaced = request.run.totals.loads.saturating_sub(whole.loads);
    if has_none {
        sheet.notes = vec![Note::caveat("The run holds no call stacks.")];
    } else if filter.is_all() && unplaced > whole.loads / UNPLACED_PARTS {
        let share = percent(unplaced, request.run.totals.loads);
        sheet.notes.push(Note::caveat(format!(
            "{share} of the run's loads are in code that no burst sampled, and have no context."
        )));
    }
    Ok(sheet.with_provenance(PROVENANCE))
}

fn totals(row: &Row) -> Totals {
    row.1.totals
}

fn named(row: &Row) -> &str {
    row.0.function.as_deref().unwrap_or("?")
}

fn is_start_up(function: &str) -> bool {
    let is_it =
        |name: &str| name.strip_suffix('*').is_some_and(|start| function.starts_with(start));
    START_UP.split(' ').any(|name| name == function || is_it(name))
}

fn indented(depth: usize, row: &Row) -> String {
    let number = if depth > MAX_INDENT { format!("{depth} ") } else { String::new() };
    "· ".repeat(depth.min(MAX_INDENT))
        + &number
        + &short_name(row.0.function.as_deref().unwrap_or(UNKNOWN))
}

impl Tree {
    fn new(rows: Vec<Row>) -> Self {
        let mut children = HashMap::<_, Vec<Row>>::new();
        for row in &rows {
            children.entry(row.0.parent.filter(|&id| id < row.0.id)).or_default().push(row.clone());
        }
        children.values_mut().for_each(|rows| rows.sort_by_key(|row| rank(totals(row))));
        let has_counts = rows.iter().any(|row| row.1.totals.loads > 0 || row.1.totals.stores > 0);
        Self { rows: rows.into_iter().map(|row| (row.0.id, row)).collect(), children, has_counts }
    }

    fn children(&self, of: Option<ContextId>) -> &[Row] {
        self.children.get(&of).map_or(&[], Vec::as_slice)
    }

    /// A frame with code of the program's inlined into it has a cost of its own, and stays.
    fn past_start_up(&self, roots: &[Row], whole: &Totals) -> Vec<Row> {
        let (mut pending, mut past) = (roots.to_vec(), Vec::new());
        while let Some(row) = pending.pop() {
            let children = self.children(Some(row.0.id));
            let own = row.1.self_cost_ns.unwrap_or(0);
            let is_cheap = own <= whole.cost_ns.unwrap_or(0) / START_UP_PARTS;
            // Rust's `main` is not the program's.
            let is_shim = children.iter().any(|it| named(it).starts_with("std::rt::lang_start"));
            if (is_start_up(named(&row)) || is_shim) && is_cheap && !children.is_empty() {
                pending.extend_from_slice(children);
            } else {
                past.push(row);
            }
        }
        past.sort_by_key(|row| rank(totals(row)));
        past
    }

    /// The `limit` costliest nodes with their depths, each before its descendants, and the number
    /// of the others.
    fn in_order(&self, roots: &[Row], limit: usize) -> (Vec<(usize, Row)>, usize) {
        let entry = |row: &Row| (std::cmp::Reverse(rank(totals(row))), row.0.id);
        let mut frontier = BinaryHeap::from_iter(roots.iter().map(entry));
        let mut chosen = HashSet::new();
        while let Some((_, id)) = frontier.pop().filter(|_| chosen.len() < limit) {
            chosen.insert(id);
            frontier.extend(self.children(Some(id)).iter().map(entry));
        }
        let mut pending = Vec::from_iter(roots.iter().rev().map(|row| (0, row)));
        let (mut ordered, mut all) = (Vec::new(), 0);
        while let Some((depth, row)) = pending.pop() {
            all += 1;
            ordered.extend(chosen.contains(&row.0.id).then(|| (depth, row.clone())));
            pending.extend(self.children(Some(row.0.id)).iter().rev().map(|it| (depth + 1, it)));
        }
        (ordered, all - chosen.len())
    }

    /// `main > solve > probe`
    fn path(&self, depth: usize, row: &Row) -> String {
        let chain = std::iter::successors(Some(row), |row| self.rows.get(&row.0.parent?));
        let mut path: Vec<&str> = chain.take(depth + 1).map(named).collect();
        path.reverse();
        path.join(" > ")
    }

    fn table(self: &Rc<Self>, roots: &[Row], limit: usize, whole: Totals) -> Table<'static> {
        let (rows, left_out) = self.in_order(roots, limit);
        let (tree, has_counts) = (self.clone(), self.has_counts);
        let mut table = Table::of(rows)
            .with(data("context"), |(_, row)| row.0.id.0)
            .with(data("parent"), |(_, row)| row.0.parent.map(|parent| parent.0))
            .with(data("depth"), |(depth, _)| *depth)
            .with(data("function"), |(_, row)| row.0.function.clone())
            .with(data("file"), |(_, row)| row.0.file.clone())
            .with(data("line"), |(_, row)| row.0.line)
            .with(LOADS.optional(4), move |(_, row)| has_counts.then_some(row.1.totals.loads))
            .with(STORES.optional(1), move |(_, row)| has_counts.then_some(row.1.totals.stores))
            .with(FOOTPRINT.optional(8), |(_, row)| row.1.footprint_bytes)
            .with(TIME.optional(2), |(_, row)| row.1.totals.time_ns)
            .with_cost(whole.cost_ns, |(_, row)| row.1.totals.cost_ns)
            .with(SELF_COST, |(_, row)| row.1.self_cost_ns)
            .with(SAMPLES, |(_, row)| row.1.totals.samples)
            .with(data("path"), move |(depth, row)| tree.path(*depth, row))
            .with(people("context", Text), |(depth, row)| indented(*depth, row))
            .with(people("called at", Path).optional(3), |(_, row)| {
                file_and_line(row.0.file.as_deref(), row.0.line)
            })
            .order(COST_FIRST, &[])
            .finish();
        table.left_out = left_out;
        table
    }
}
