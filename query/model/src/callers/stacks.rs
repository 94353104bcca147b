//! The lines of the project on a cell's stack, inlined frames included.

use crate::cell_table::CellTable;
use crate::numbering::{NumberedMap, NumberedSet};
use crate::place::{Place, line_row};
use crate::source::Source;
use memlens_rows::{CallId, Cell, FileId, LineMeasures, LocationId, Measures};
use rustc_hash::FxHashMap;
use std::rc::Rc;

/// A frame of the project's.
#[derive(Debug, Clone, Copy)]
pub struct Link<'a> {
    /// A number among [`Stacks::lines`].
    pub line: u32,
    /// Numbers the functions of the source, whether or not they were inlined.
    pub function: u32,
    /// What it calls. `None` for the line's own instruction.
    pub callee: Option<&'a str>,
    pub is_inlined: bool,
}

pub type StackedCell<'c> = ((Option<CallId>, LocationId), &'c Cell);

/// Where the project is when some cells are made.
pub struct Stack<'a> {
    /// The row that has their instruction.
    pub own: u32,
    /// The innermost frame of the project's. Its line is `own`, unless they are a library's.
    pub holder: Option<Link<'a>>,
    /// Each line once, at its outermost place. Innermost first.
    pub links: Vec<Link<'a>>,
}

impl<'a> Stack<'a> {
    /// The nearest frame of another function than the holder's.
    pub fn caller(&self) -> Option<Link<'a>> {
        let holder = self.holder?;
        self.links.iter().copied().find(|link| link.function != holder.function)
    }
}

pub struct Stacks<'a> {
    table: &'a CellTable,
    source: &'a Source,
    /// Rows without measures.
    pub lines: NumberedMap<Place, LineMeasures>,
    functions: NumberedSet<(Option<FileId>, Option<&'a str>)>,
    at_location: FxHashMap<LocationId, (u32, Rc<[Link<'a>]>)>,
    /// Lists that share their outer ends. Each has a line once, so recursion does not lengthen it.
    lists: Vec<(Link<'a>, Option<u32>)>,
    /// By call: its innermost frame of the project's, and its list.
    of_call: Vec<(Option<Link<'a>>, Option<u32>)>,
}

impl<'a> Stacks<'a> {
    pub fn new(table: &'a CellTable, source: &'a Source) -> Self {
        let (lines, functions, at_location, lists, of_call) = Default::default();
        let mut stacks = Self { table, source, lines, functions, at_location, lists, of_call };
        for call in table.chains.calls() {
            let (mut holder, mut list) = stacks.outside(call.parent);
            for link in stacks.at(call.location).iter().flat_map(|found| found.1.iter().rev()) {
                let link = Link {
                    callee: link.callee.or(call.callee.as_deref()),
                    is_inlined: false,
                    ..*link
                };
                if stacks.walk(list).all(|outer| outer.line != link.line) {
                    stacks.lists.push((link, list));
                    list = Some(stacks.lists.len() as u32 - 1);
                }
                holder = Some(link);
            }
            stacks.of_call.push((holder, list));
        }
        stacks
    }

    fn outside(&self, call: Option<CallId>) -> (Option<Link<'a>>, Option<u32>) {
        call.and_then(|call| self.of_call.get(call.index()).copied()).unwrap_or_default()
    }

    fn walk(&self, list: Option<u32>) -> impl Iterator<Item = Link<'a>> {
        std::iter::successors(list, |&at| self.lists[at as usize].1)
            .map(|at| self.lists[at as usize].0)
    }

    pub fn function_name(&self, link: Link<'_>) -> Option<String> {
        self.functions[link.function as usize].1.map(String::from)
    }

    pub fn number(&mut self, row: LineMeasures) -> u32 {
        let entry = self.lines.entry(Place::of_line(&row));
        let number = entry.index() as u32;
        entry.or_insert(row);
        number
    }

    /// A location's own row, and its frames of the project's, innermost first.
    fn at(&mut self, id: LocationId) -> Option<(u32, Rc<[Link<'a>]>)> {
        if let Some(known) = self.at_location.get(&id) {
            return Some(known.clone());
        }
        let (source, location) = (self.source, self.source.location(id)?);
        let own = self.number(line_row(source, location, Source::project_frame));
        let links = source.project_frames(id).map(|(depth, frame)| {
            let (file, line, function) =
                (frame.file, frame.line, source.function_name(id, Some(frame)));
            let row = LineMeasures {
                file,
                line,
                function,
                module: location.module,
                measures: Measures::default(),
            };
            Link {
                line: self.number(row),
                function: self
                    .functions
                    .insert_full((file, frame.function.as_deref().or(location.function.as_deref())))
                    .0 as u32,
                callee: depth
                    .checked_sub(1)
                    .and_then(|inner| location.frames[inner].function.as_deref()),
                is_inlined: true,
            }
        });
        let found = (own, links.collect());
        Some(self.at_location.entry(id).insert_entry(found).get().clone())
    }

    /// Puts the cells that have one stack together.
    pub fn sorted<'c>(&self, cells: impl Iterator<Item = &'c Cell>) -> Vec<StackedCell<'c>> {
        let mut order = Vec::from_iter(
            cells.map(|cell| ((cell.call, self.table.parts[cell.part as usize].location), cell)),
        );
        order.sort_unstable_by_key(|(stack, cell)| (*stack, std::ptr::from_ref(*cell)));
        order
    }

    /// Hands over the [sorted](Self::sorted) cells a stack at a time. `take` also gets the rows so far.
    pub fn for_each(
        &mut self,
        order: &[StackedCell<'_>],
        mut take: impl FnMut(&Stack<'a>, &[&Cell], &Self),
    ) {
        let (mut stack, mut same) = (Stack { own: 0, holder: None, links: Vec::new() }, Vec::new());
        for chunk in order.chunk_by(|a, b| a.0 == b.0) {
            let (call, location) = chunk[0].0;
            let Some((own, inlined)) = self.at(location) else { continue };
            let (holder, list) = self.outside(call);
            (stack.own, stack.holder) = (own, inlined.first().copied().or(holder));
            stack.links.clear();
            let is_outermost = |&(at, link): &(usize, &Link)| {
                inlined[at + 1..]
                    .iter()
                    .copied()
                    .chain(self.walk(list))
                    .all(|outer| outer.line != link.line)
            };
            stack.links.extend(inlined.iter().enumerate().filter(is_outermost).map(|it| *it.1));
            stack.links.extend(self.walk(list));
            same.clear();
            same.extend(chunk.iter().map(|it| it.1));
            take(&stack, &same, self);
        }
    }
}
