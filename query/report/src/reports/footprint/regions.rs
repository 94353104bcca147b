//! `--view zoom` and `--view affinity`

use super::request::{Question, REAL, RowKind, ViewTables, finished, tidy, whole};
use crate::sheet::Kind::{Address, Bytes, Count, Share, Text};
use crate::sheet::{Cell, Table, both, data};
use memlens_model::locality::Neighbours;
use std::cmp::Reverse;

const AFFINITY: &str = "Inside samples. SA: the share of the accesses to the first that the second \
    follows before the first recurs. SI: the accesses between the two. SD: the second's share of \
    the accesses while the first is in use.";

pub fn zoom(request: Question<'_>) -> ViewTables<'_> {
    // A parent has no less than its child and comes first, so the hottest make a tree.
    let mut rows = Vec::from_iter(request.locality.zoom(request.bits).into_iter().enumerate());
    rows.sort_by_key(|(_, region)| Reverse(region.share.to_bits()));
    let left_out = rows.drain(rows.len().min(request.limit)..).count();
    rows.sort_by_key(|&(number, _)| number);
    let table = Table::of(rows)
        .with(both("region", "region", Text), |(number, it)| {
            Cell::worded(*number, format!("{}{number}", "· ".repeat(it.depth as usize)))
        })
        .with(data("parent"), |(_, it)| it.parent)
        .with(data("depth"), |(_, it)| it.depth)
        .with(data("pid"), |(_, it)| it.pid)
        .with(both("addr", "start", Address), |(_, it)| it.start.cast_signed())
        .with(both("bytes", "size", Bytes), |(_, it)| (it.last - it.start).saturating_add(1))
        .with(both("share", "accesses", Share), |(_, it)| tidy(it.share))
        .with(data("accesses"), move |(_, it)| whole(request.scaled(it.accesses)))
        .with(both("footprint_bytes", "footprint", Bytes), move |(_, it)| {
            request.size(request.scaled(it.whole.round()))
        })
        .with(both("function", "used most by", Text), move |(_, it)| request.function(&it.user))
        .with(both("sampled_accesses", "sampled", Count), |(_, it)| it.sampled)
        .with(both("sampled_blocks", "F", Count), |(_, it)| it.seen)
        .with(both("mean_distance", "distance", REAL), |(_, it)| tidy(it.distance));
    let caption = format!(
        "Hot regions, each inside the one above it. Footprints are estimates, in {}; distance is the mean reuse distance.",
        request.blocks()
    );
    let mut table = finished(table, caption);
    table.left_out = left_out;
    (Vec::new(), vec![(RowKind::Region, table)])
}

pub fn affinity(request: Question<'_>) -> ViewTables<'_> {
    let regions = request.locality.zoom(request.bits);
    let (between, within): (Vec<_>, Vec<_>) =
        request.locality.affinity(request.bits).into_iter().partition(|set| set.region.is_none());
    let region =
        |at: u64| Some(Cell::worded(at, format!("{at} at {:#x}", regions.get(at as usize)?.start)));
    let line = |address: u64| Some(Cell::worded(address.cast_signed(), format!("{address:#x}")));
    let between = pairs(RowKind::Region, "The innermost regions of --view zoom", &between, &region);
    let caption = format!("{} on the ten hottest pages of the hottest regions", request.blocks());
    let tables = [
        (RowKind::Region, between),
        (RowKind::Block, pairs(RowKind::Block, &caption, &within, &line)),
    ];
    (vec![AFFINITY.into()], tables.map(|(by, table)| (by, table.limited(request.limit))).into())
}

/// `name` names one of a set's blocks.
fn pairs(
    by: RowKind,
    caption: &str,
    sets: &[Neighbours],
    name: &dyn Fn(u64) -> Option<Cell>,
) -> Table<'static> {
    let mut pairs: Vec<_> =
        sets.iter().flat_map(|set| set.pairs.iter().map(move |pair| (set, *pair))).collect();
    // That something else follows a line says little.
    pairs.sort_by_key(|(set, pair)| (pair.other == set.blocks.len(), Reverse(pair.followed)));
    let rows = pairs.into_iter().map(|(set, pair)| {
        let names =
            [pair.reference, pair.other].map(|at| set.blocks.get(at).copied().and_then(name));
        (set.region, names.map(|it| it.unwrap_or(Cell::worded(None::<u64>, "elsewhere"))), pair)
    });
    let first = if by == RowKind::Block { "block" } else { "region" };
    let table = Table::of(rows)
        .with(both("region", "region", Count).only_if(by == RowKind::Block), |(region, ..)| *region)
        .with(both("reference", first, Text), |(_, names, _)| names[0].clone())
        .with(both("other", "then", Text), |(_, names, _)| names[1].clone())
        .with(both("sa", "SA", Share), |(.., pair)| tidy(pair.anticipation()))
        .with(both("si", "SI", REAL), |(.., pair)| tidy(pair.interval))
        .with(both("sd", "SD", Share), |(.., pair)| tidy(pair.density))
        .with(both("followed", "followed", Count), |(.., pair)| pair.followed)
        .with(both("sampled_accesses", "of", Count), |(.., pair)| pair.reference_accesses);
    finished(table, caption)
}
