//! The measures of objects.

use super::Attribution;
use super::cells;
use super::extent::Extent;
use crate::measures::{Measure, Measurer};
use crate::run::Run;
use memlens_rows::{Amount, LINE_BYTES, Moment, Object, ObjectId, ObjectKind, ObjectMeasures};

/// For the largest objects, what their sites have in common is worked out from the samples, until
/// so many of those have been looked at.
const CLOSELY_ESTIMATED_SAMPLES: u64 = 2 << 20;
/// A site takes as long to look at as so many samples.
const SAMPLES_FOR_A_SITE: u64 = 50;

/// What one site does to one object.
pub struct Use {
    pub site: u32,
    pub object: ObjectId,
    pub amount: Amount,
    footprint: Option<f64>,
    extent: Option<Extent>,
}

/// Covers every access of the run: a last object takes those that nothing is known of.
pub fn uses(of: &mut Attribution, run: &Run, measurer: &mut Measurer) -> Vec<Use> {
    let unsampled = ObjectId(of.objects.len() as u32);
    let stack = of.objects.iter().find(|object| object.kind == ObjectKind::Stack).map(|it| it.id);
    let by_code = |number: usize| {
        let site = &run.sites[run.split.whole(number as u32) as usize];
        let known = of.site_objects.get(&site.id).copied().filter(|&id| id < unsampled);
        (
            known.or_else(|| stack.filter(|_| run.is_frame_slot(number))).unwrap_or(unsampled),
            known.is_some(),
        )
    };
    let mut is_counted = vec![false; run.sites.len()];
    for cell in &mut of.cells {
        cell.row.object.get_or_insert_with(|| by_code(cell.site as usize).0);
        is_counted[cell.site as usize] |= !matches!(cell.row.moment, Moment::TimeSample(_));
    }
    let mut uses = Vec::new();
    for of_site in of.cells.chunk_by(|a, b| a.site == b.site) {
        let (site, lines) = (of_site[0].site, measurer.footprint(&[of_site[0].site]));
        uses.extend(of_site.chunk_by(|a, b| a.row.object == b.row.object).map(|part| Use {
            site,
            object: part[0].row.object.unwrap_or(unsampled),
            amount: of.total(part),
            footprint: of.footprint(part, of_site, lines),
            extent: cells::extent(part),
        }));
    }
    for (number, site) in run
        .sites
        .iter()
        .enumerate()
        .filter(|(number, site)| !is_counted[*number] && site.accesses() > 0)
    {
        let (object, is_named) = by_code(number);
        let amount =
            Amount { loads: site.loads as f64, stores: site.stores as f64, ..Amount::default() };
        let footprint = is_named.then_some(LINE_BYTES as f64);
        uses.push(Use { site: number as u32, object, amount, footprint, extent: None });
    }
    if uses.iter().any(|it| it.object == unsampled) {
        let row = Object {
            id: unsampled,
            name: "accesses that no burst sampled".into(),
            ..Object::default()
        };
        of.unsampled = Some(row.clone());
        of.objects.push(row);
    }
    uses
}

/// By object.
pub fn measures(
    of: &Attribution,
    uses: &[Use],
    run: &Run,
    measurer: &mut Measurer,
) -> Vec<ObjectMeasures> {
    let mut by_object = vec![Vec::<&Use>::new(); of.objects.len()];
    uses.iter().for_each(|it| by_object[it.object.index()].push(it));
    let row = |(id, uses): (u32, &Vec<&Use>)| {
        let mut sum = Amount::default();
        uses.iter().for_each(|it| sum += it.amount);
        let known = |value: f64| (!uses.is_empty()).then_some(value.round() as u64);
        let has_cost = uses.iter().any(|it| measurer.has_cost(it.site as usize));
        let footprint = uses.iter().filter_map(|it| it.footprint).reduce(|a, b| a + b);
        let spanned = uses.iter().filter_map(|it| it.extent).reduce(Extent::join);
        let bytes = of.objects[id as usize].bytes.map_or(f64::MAX, |bytes| bytes as f64);
        let most = spanned.map_or(bytes, |extent| extent.limit().min(bytes));
        ObjectMeasures {
            object: ObjectId(id),
            loads: known(sum.loads),
            stores: known(sum.stores),
            footprint_bytes: footprint.map(|bytes| whole_lines(bytes.min(most))),
            cost_ns: known(sum.cost_ns).filter(|_| has_cost),
            samples: sum.samples,
        }
    };
    let mut rows: Vec<ObjectMeasures> = (0..).zip(&by_object).map(row).collect();
    let mut largest: Vec<&mut ObjectMeasures> =
        rows.iter_mut().filter(|row| row.samples > 0).collect();
    largest.sort_by_key(|row| std::cmp::Reverse(row.footprint_bytes));
    let mut of_site = vec![0; run.sites.len()];
    uses.iter().for_each(|it| of_site[it.site as usize] += it.amount.samples);
    let mut left = CLOSELY_ESTIMATED_SAMPLES;
    for row in largest {
        let sampled = by_object[row.object.index()].iter().filter(|it| it.amount.samples > 0);
        let sites = Vec::from_iter(sampled.map(|it| it.site));
        let work = sites.iter().map(|&site| of_site[site as usize] + SAMPLES_FOR_A_SITE).sum();
        let Some(rest) = left.checked_sub(work).filter(|_| sites.len() > 1) else { continue };
        left = rest;
        let together = measurer.measure(&sites).footprint_bytes;
        row.footprint_bytes = row.footprint_bytes.map(|sum| sum.min(together.unwrap_or(sum)));
    }
    rows
}

pub fn whole_lines(bytes: f64) -> u64 {
    ((bytes / LINE_BYTES as f64).ceil() as u64).saturating_mul(LINE_BYTES)
}
