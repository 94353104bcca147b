//! The footprint of a zone. Footprints do not add up, so it cannot come from the cells alone.

use crate::attribution::SiteCell;
use crate::cell_table::CellTable;
use crate::footprint::{self, Union};
use crate::measures::{Measure, Measurer};
use crate::run::Run;
use crate::samples::{Samples, addresses};
use crate::source::Source;
use memlens_rows::{Burst, LINE_BYTES, Site};
use std::collections::BTreeMap;

/// A site with so much of its accesses in a zone is the zone's alone, but for bursts at the edges.
const ALL: f64 = 0.97;
/// A site with less of a zone's accesses, and of its own, strayed in with a burst at an edge.
const STRAY: f64 = 0.02;

/// What a zone has of one site.
#[derive(Clone, Copy)]
struct SiteShare {
    site: u32,
    accesses: f64,
    share: f64,
}

pub fn of_zone<'a>(
    run: &Run,
    table: &CellTable,
    cells: &[&SiteCell],
    bursts: impl Iterator<Item = &'a Burst>,
    measurer: &mut Measurer,
) -> Option<u64> {
    let mut sums = BTreeMap::<u32, f64>::new();
    cells
        .iter()
        .for_each(|cell| *sums.entry(cell.site).or_default() += table.amount(&cell.row).accesses());
    let least = sums.values().sum::<f64>() * STRAY;
    let share = |(site, accesses)| SiteShare {
        site,
        accesses,
        share: accesses / run.accesses(site as usize).max(1) as f64,
    };
    let shares = Vec::from_iter(sums.into_iter().filter(|it| it.1 > 0.0).map(share));
    let is_own = |it: &SiteShare| it.share >= 0.5 || it.accesses >= least && it.share >= STRAY;
    let kept = || shares.iter().filter(|it| is_own(it) || it.accesses >= least);
    // The run's own analysis knows the loops of a site, but not what it did in each zone.
    let alone = Vec::from_iter(shares.iter().filter(|it| it.share >= ALL).map(|it| it.site));
    let known = measurer.measure(&alone).footprint_bytes.filter(|_| !alone.is_empty());
    if kept().all(|it| it.share >= ALL || run.is_fixed(it.site as usize)) {
        return known;
    }
    // The bursts name whole sites.
    let mut sites = BTreeMap::<u32, Site>::new();
    for &SiteShare { site, share, .. } in kept() {
        let (whole, part) = (run.split.whole(site), &run.sites[site as usize]);
        let sum = sites.entry(whole).or_insert_with(|| Site {
            loads: 0,
            stores: 0,
            ..run.sites[whole as usize].clone()
        });
        sum.loads += (part.loads as f64 * share) as u64;
        sum.stores += (part.stores as f64 * share) as u64;
    }
    let sites = sites.into_values().collect();
    let part = Run::new(run.machine.clone(), Source::new(vec![], vec![]), sites, vec![]);
    let samples = Samples::new(&part.numbers, part.sites.len(), bursts.cloned().collect());
    let footprints = footprint::estimate(&part, &samples, &addresses(&samples));
    let lines =
        Union::new(&samples, &footprints).lines(&Vec::from_iter(0..part.sites.len() as u32));
    lines.map(|lines| lines.round() as u64 * LINE_BYTES).max(known)
}
