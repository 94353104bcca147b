//! `--view zoom` and `--view affinity`

use super::sheet::Figure::{self, Address, Bytes, Count, Real, Share, Worded};
use super::sheet::{Cell, Sheet};
use super::{Answer, By, Request};
use crate::render::number;
use memlens_model::locality::{Affinity, Neighbours, Region};
use std::cmp::Reverse;

pub fn zoom(request: &Request) -> Answer {
    let regions = request.locality.zoom(request.bits);
    let cells = |&(number, region): &(usize, &Region)| {
        let place = format!("{}{number}", "· ".repeat(region.depth as usize));
        let blocks = request.scaled(region.whole.round());
        vec![
            ("region", "region", Worded(place, crate::render::number(Some(number)))),
            ("parent", "", Count(region.parent.map(|parent| parent as f64))),
            ("depth", "", Figure::count(region.depth.into())),
            ("pid", "", Figure::count(region.pid.into())),
            ("addr", "start", Address(Some(region.start))),
            ("bytes", "size", Bytes(Some((region.last - region.start) as f64 + 1.0))),
            ("share", "accesses", Share(Some(region.share))),
            ("accesses", "", Count(request.scaled(region.accesses))),
            ("footprint_bytes", "footprint", Bytes(blocks.map(|blocks| request.size(blocks)))),
            ("function", "used most by", request.function(&region.user)),
            ("sampled_accesses", "sampled", Figure::count(region.sampled)),
            ("sampled_blocks", "F", Figure::count(region.seen)),
            ("mean_distance", "distance", Real(region.distance)),
        ]
    };
    // A parent has no less than its child and comes first, so the hottest make a tree.
    let mut shown: Vec<_> = regions.iter().enumerate().collect();
    shown.sort_by_key(|(_, region)| Reverse(region.share.to_bits()));
    shown.truncate(request.limit);
    shown.sort_by_key(|&(number, _)| number);
    let caption = format!(
        "Hot regions, each inside the one above it. Footprints are estimates, in {}; distance is the mean reuse distance.",
        request.blocks()
    );
    let sheet =
        Sheet::new(By::Region, &caption, &shown, &(0, &Region::default()), usize::MAX, cells);
    (Vec::new(), vec![Sheet { count: regions.len(), ..sheet }])
}

pub fn affinity(request: &Request) -> Answer {
    let regions = request.locality.zoom(request.bits);
    let (between, within): (Vec<_>, Vec<_>) =
        request.locality.affinity(request.bits).into_iter().partition(|set| set.region.is_none());
    let region = |at: Option<&u64>| match at.and_then(|&at| Some((at, regions.get(at as usize)?))) {
        Some((at, region)) => Worded(format!("{at} at {:#x}", region.start), number(Some(at))),
        None => Worded("elsewhere".into(), number(None::<u64>)),
    };
    let line = |address: Option<&u64>| {
        let text = address.map_or("elsewhere".into(), |address| format!("{address:#x}"));
        Worded(text, number(address.map(|address| address.cast_signed())))
    };
    let of_regions = |set: &Neighbours, pair: &Affinity| {
        vec![
            ("reference", "region", region(set.blocks.get(pair.reference))),
            ("other", "then", region(set.blocks.get(pair.other))),
        ]
    };
    let of_lines = |set: &Neighbours, pair: &Affinity| {
        vec![
            ("region", "region", Count(set.region.map(|region| region as f64))),
            ("reference", "block", line(set.blocks.get(pair.reference))),
            ("other", "then", line(set.blocks.get(pair.other))),
        ]
    };
    let summary = "Inside samples. SA: the share of the accesses to the first that the second follows before the first \
                   recurs. SI: the accesses between the two. SD: the second's share of the accesses while the first is in use.";
    let caption = format!("{} on the ten hottest pages of the hottest regions", request.blocks());
    let sheets = vec![
        pairs(request, By::Region, "The innermost regions of --view zoom", &between, &of_regions),
        pairs(request, By::Block, &caption, &within, &of_lines),
    ];
    (vec![summary.into()], sheets)
}

fn pairs(
    request: &Request,
    by: By,
    caption: &str,
    sets: &[Neighbours],
    names: &dyn Fn(&Neighbours, &Affinity) -> Vec<Cell>,
) -> Sheet {
    let mut pairs: Vec<_> =
        sets.iter().flat_map(|set| set.pairs.iter().map(move |pair| (set, pair))).collect();
    // That something else follows a line says little.
    pairs.sort_by_key(|(set, pair)| (pair.other == set.blocks.len(), Reverse(pair.followed)));
    let cells = |&(set, pair): &(&Neighbours, &Affinity)| {
        let mut cells = names(set, pair);
        cells.extend([
            ("sa", "SA", Share(Some(pair.anticipation()))),
            ("si", "SI", Real(Some(pair.interval))),
            ("sd", "SD", Share(pair.density)),
            ("followed", "followed", Figure::count(pair.followed)),
            ("sampled_accesses", "of", Figure::count(pair.reference_accesses)),
        ]);
        cells
    };
    Sheet::new(
        by,
        caption,
        &pairs,
        &(&Neighbours::default(), &Affinity::default()),
        request.limit,
        cells,
    )
}
