//! The functions and calling contexts of a run, as sets of rows.

use super::{Locality, NoFunction};
use crate::lists::Lists;
use itertools::Itertools;
use memlens_rows::{LINE_BYTES, ModuleId};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

/// Names a function, or a function in one calling context.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Label {
    pub function: Option<String>,
    pub module: Option<ModuleId>,
    pub context: Option<u32>,
    pub parent: Option<u32>,
    pub depth: u32,
}

pub struct CodeRows {
    pub label: Label,
    /// In order.
    pub rows: Vec<u32>,
    /// Its footprint by the run's own analysis.
    pub lines: Option<f64>,
}

pub fn lines(bytes: Option<u64>) -> Option<f64> {
    bytes.map(|bytes| (bytes / LINE_BYTES) as f64)
}

/// `Table::find` of `Table::find(int) const`, and of its instrumented or cloned copies.
fn plain(function: &str) -> &str {
    let function = function.strip_suffix("_dyninst").unwrap_or(function);
    let is_end = |&(at, _): &(usize, &str)| at > 0 && !function[at..].starts_with("(anonymous");
    let end = function.match_indices(['(', '.', '@']).find(is_end);
    end.map_or(function, |(at, _)| &function[..at])
}

impl Locality {
    pub(super) fn label_of(&self, row: u32) -> Label {
        let site = &self.run.sites[self.trace.rows[row as usize].site as usize];
        let function = self.run.source.function_name(site.location, None);
        Label { function, module: Some(site.module), ..Label::default() }
    }

    /// Chooses the sites in the function of this name, or inlined from it. Only if there is none
    /// will a part of a name do.
    pub(super) fn choose(&mut self, name: &str) -> Result<(), NoFunction> {
        let sampled =
            self.trace.rows.iter().map(|row| row.site).sorted_unstable().dedup().collect_vec();
        let tests: [&dyn Fn(&str) -> bool; 3] = [
            &|function| function == name || plain(function) == name,
            &|function| {
                plain(function).strip_suffix(name).is_some_and(|scope| scope.ends_with("::"))
            },
            &|function| function.contains(name),
        ];
        let known = self.extras.functions.iter().filter_map(|row| row.function.as_deref());
        let is_whole_name = known.into_iter().any(tests[0]);
        for test in &tests[..if is_whole_name { 1 } else { 3 }] {
            let is_inside = |&&site: &&u32| {
                self.run.source.location(self.run.sites[site as usize].location).is_some_and(|at| {
                    let inlined = at.frames.iter().map(|frame| &frame.function);
                    inlined.chain([&at.function]).flatten().any(|function| test(function))
                })
            };
            let found: Vec<&u32> = sampled.iter().filter(is_inside).collect();
            if !found.is_empty() {
                found.iter().for_each(|&&site| self.trace.sites[site as usize].is_chosen = true);
                return Ok(());
            }
        }
        let all: Vec<u32> = (0..self.trace.rows.len() as u32).collect();
        let names = self.functions_of(&all).into_iter().filter_map(|part| part.label.function);
        let mut busiest: Vec<_> =
            names.take(5).map(|name| plain(&name).chars().take(60).collect()).collect();
        if busiest.is_empty() {
            busiest.push("none, since the run has no symbols".into());
        }
        Err(NoFunction { name: name.into(), busiest })
    }

    /// The busiest first.
    pub(super) fn functions_of(&self, rows: &[u32]) -> Vec<CodeRows> {
        let count =
            self.trace.sites.iter().map(|site| site.function as usize + 1).max().unwrap_or(0);
        let groups =
            Lists::group(count, rows.iter().map(|&row| (self.trace.site(row).function, row)));
        let mut is_whole = vec![true; count];
        for row in (0..self.trace.rows.len() as u32).map(|row| self.trace.site(row)) {
            is_whole[row.function as usize] &= row.is_chosen;
        }
        let stored: FxHashMap<_, _> = (self.extras.functions.iter())
            .map(|row| ((Some(row.module), &row.function), row.measures.footprint_bytes))
            .collect();
        let part = |(rows, is_whole): (&[u32], bool)| {
            let label = self.label_of(*rows.first()?);
            let bytes = stored.get(&(label.module, &label.function)).filter(|_| is_whole);
            let lines = lines(bytes.copied().flatten());
            Some(CodeRows { label, rows: rows.to_vec(), lines })
        };
        let mut parts: Vec<CodeRows> = groups.iter().zip(is_whole).filter_map(part).collect();
        parts.sort_by_cached_key(|part| Reverse(self.trace.weight(&part.rows).to_bits()));
        parts
    }

    /// The `most` busiest, each with all that it calls, in pre-order. Also how many there are in all.
    pub(super) fn contexts(&self, most: usize) -> (impl Iterator<Item = CodeRows>, usize) {
        let places: FxHashMap<_, u32> =
            self.extras.contexts.iter().map(|row| row.0.id.0).zip(0..).collect();
        let place_of = |row: u32| places.get(&self.trace.context_of[row as usize]?).copied();
        let count = self.extras.contexts.len();
        let own =
            Lists::group(count, self.chosen.iter().filter_map(|&row| Some((place_of(row)?, row))));
        let parent_of = |at: u32| {
            let parent =
                self.extras.contexts[at as usize].0.parent.and_then(|id| places.get(&id.0));
            parent.copied().filter(|&parent| parent < at)
        };
        let mut weights: Vec<f64> = own.iter().map(|rows| self.trace.weight(rows)).collect();
        for at in (0..count as u32).rev() {
            if let Some(parent) = parent_of(at) {
                weights[parent as usize] += weights[at as usize];
            }
        }
        // A parent weighs no less than its child and comes first, so the chosen make a tree.
        let mut busiest: Vec<u32> =
            (0..count as u32).filter(|&at| weights[at as usize] > 0.0).collect();
        busiest.sort_by_key(|&at| Reverse(weights[at as usize].to_bits()));
        let mut is_shown = vec![false; count];
        busiest.iter().take(most).for_each(|&at| is_shown[at as usize] = true);
        let edges = busiest.iter().map(|&at| (parent_of(at).unwrap_or(count as u32), at));
        let children = Lists::group(count + 1, edges);

        let mut waiting: Vec<_> =
            children.get(count).iter().rev().map(|&at| (at as usize, 0)).collect();
        let next = move || {
            let (at, depth) = std::iter::from_fn(|| waiting.pop()).find(|&(at, _)| is_shown[at])?;
            waiting.extend(children.get(at).iter().rev().map(|&child| (child as usize, depth + 1)));
            let (mut rows, mut below) = (Vec::new(), vec![at as u32]);
            while let Some(at) = below.pop() {
                rows.extend_from_slice(own.get(at as usize));
                below.extend_from_slice(children.get(at as usize));
            }
            rows.sort();
            let (context, measures) = &self.extras.contexts[at];
            let label = Label {
                function: context.function.clone(),
                module: context.module,
                context: Some(context.id.0),
                parent: context.parent.map(|parent| parent.0),
                depth,
            };
            let lines = lines(measures.footprint_bytes).filter(|_| !self.is_filtered);
            Some(CodeRows { label, rows, lines })
        };
        (std::iter::from_fn(next), busiest.len())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_plain_name_has_no_parameters_and_no_suffix() {
        for (function, name) in [
            ("Table::find(int) const", "Table::find"),
            ("(anonymous namespace)::f(int)", "(anonymous namespace)::f"),
            ("fill.constprop.0", "fill"),
            ("init_shuffle_dyninst", "init_shuffle"),
        ] {
            assert_eq!(super::plain(function), name);
        }
    }
}
