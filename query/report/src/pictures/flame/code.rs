//! Stacks of functions, or failing that of module, function and line.

use super::Weight;
use super::tree::{ROOT, Tree, apportion};
use crate::pictures::Selection;
use crate::pictures::selection::last_name;
use memlens_model::attribution::contexts_inside;
use memlens_store::Result;
use rustc_hash::FxHashMap;

/// `None` if no calling context has any of the weight.
pub fn by_calls(run: &Selection, weight: Weight, total: u64) -> Result<Option<Tree>> {
    let mut contexts = run.file.contexts()?;
    if !run.filter.is_all() {
        contexts_inside(&mut contexts, &crate::slice::shares(&run.file, &run.filter)?);
    }
    let mut tree = Tree::default();
    let (mut rows, mut frames, mut own) = (FxHashMap::default(), Vec::new(), Vec::<u64>::new());
    let mut names = Vec::new();
    for (context, measures) in &contexts {
        let all = weight.of_context(measures);
        let parent: Option<usize> = context.parent.and_then(|id| rows.get(&id).copied());
        if let Some(parent) = parent {
            own[parent] = own[parent].saturating_sub(all);
        }
        let name = run.function_name(context.function.as_deref(), context.module);
        rows.insert(context.id, frames.len());
        frames.push(tree.child(parent.map_or(ROOT, |parent| frames[parent]), &name));
        own.push(all);
        names.push(name);
    }
    let placed = own.iter().copied().fold(0, u64::saturating_add);
    if placed == 0 {
        return Ok(None);
    }
    // Each context's figure is rounded, which is no reason for another frame.
    if total.saturating_sub(placed) > own.len() as u64 {
        add_unplaced(&mut tree, run, weight, names.iter().zip(&own), total - placed);
    } else {
        apportion(&mut own, total);
    }
    frames.into_iter().zip(own).for_each(|(frame, own)| tree.add(frame, own));
    Ok(Some(tree))
}

/// Gives the `rest` to the functions that have more weight than their stacks account for.
fn add_unplaced<'a>(
    tree: &mut Tree,
    run: &Selection,
    weight: Weight,
    placed: impl Iterator<Item = (&'a String, &'a u64)>,
    rest: u64,
) {
    let group = tree.group("[no sampled stack]");
    let mut lacking = std::collections::BTreeMap::<String, u64>::new();
    for row in &run.functions {
        let name = run.function_name(row.function.as_deref(), Some(row.module));
        let sum = lacking.entry(name).or_default();
        *sum = sum.saturating_add(weight.of(&row.measures));
    }
    for (name, &own) in placed {
        if let Some(sum) = lacking.get_mut(name) {
            *sum = sum.saturating_sub(own);
        }
    }
    let mut parts: Vec<u64> = lacking.values().copied().collect();
    let known = parts.iter().copied().fold(0, u64::saturating_add).min(rest);
    apportion(&mut parts, known);
    tree.add(group, rest - known);
    for (name, part) in lacking.keys().zip(parts).filter(|&(_, part)| part > 0) {
        let frame = tree.child(group, name);
        tree.add(frame, part);
    }
}

pub fn by_place(run: &Selection, weight: Weight, total: u64) -> Tree {
    let (mut tree, mut rest) = (Tree::default(), total);
    for row in run.lines.iter().filter(|row| weight.of(&row.measures) > 0) {
        let module = tree.group(run.module_name(row.module));
        let mut frame = tree.child(module, row.function.as_deref().unwrap_or("?"));
        if let Some((path, line)) = run.place(row) {
            frame = tree.child(frame, &format!("{}:{line}", last_name(path)));
        }
        tree.add(frame, weight.of(&row.measures));
        rest = rest.saturating_sub(weight.of(&row.measures));
    }
    let unknown = tree.group("[unknown code]");
    tree.add(unknown, rest);
    tree
}
