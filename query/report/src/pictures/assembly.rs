//! The memory instructions of some lines.

use super::Selection;
use crate::measures::{COST, L1_MISS_RATE, LOADS, PATTERN, STORES, text_of};
use crate::sheet::{Kind, Table, people};
use crate::text::trim_end;
use memlens_model::place::Place;
use memlens_rows::LineMeasures;
use memlens_store::{MeasuredSite, Result};
use rustc_hash::FxHashMap;
use std::cmp::Reverse;

#[derive(Debug, Clone, Default)]
pub struct Assembly {
    /// The costliest, in order of address. Their figures are those of the whole run.
    pub sites: Vec<MeasuredSite>,
    /// With those beyond the limit.
    pub count: u64,
}

impl Assembly {
    pub fn table(&self) -> Table<'_> {
        let mut table = Table::of(&self.sites)
            .with(people("address", Kind::Word), |site| format!("{:#x}", site.ip))
            .with(people("instruction", Kind::Word), |site| trim_end(&site.instruction, 200));
        for column in [PATTERN, COST, LOADS, STORES, L1_MISS_RATE] {
            table = table.with(column.clone().named(""), move |it| text_of(&column, &it.measures));
        }
        table.hide_empty_columns(true).finish()
    }
}

/// For each of `lines`, at most `most` instructions.
pub fn of_lines(run: &Selection, lines: &[&LineMeasures], most: usize) -> Result<Vec<Assembly>> {
    let wanted: FxHashMap<_, usize> =
        lines.iter().map(|row| Place::of_line(row)).zip(0..).collect();
    let locations = run.file.locations()?;
    let ids: Vec<_> = locations.iter().map(|location| location.id).collect();
    let source = crate::stored::source(run.files.values().cloned(), locations);
    let line_of = |id| {
        let [place, _] = Place::of_location(source.location(id)?, &source);
        Some((id, *wanted.get(&place)?))
    };
    let mut lines_of: FxHashMap<_, _> =
        ids.into_iter().filter_map(line_of).map(|(id, line)| (id, (line, true))).collect();

    let mut found = vec![Assembly::default(); lines.len()];
    for site in run.file.sites_at(&Vec::from_iter(lines_of.keys().copied()), most)? {
        let Some((line, is_first)) = lines_of.get_mut(&site.location) else { continue };
        found[*line].count += if std::mem::take(is_first) { site.peers } else { 0 };
        found[*line].sites.push(site);
    }
    for Assembly { sites, .. } in &mut found {
        sites.sort_by_key(|it| (Reverse((it.measures.cost_ns, it.measures.accesses())), it.ip));
        sites.truncate(most);
        sites.sort_by_key(|site| site.ip);
    }
    Ok(found)
}
