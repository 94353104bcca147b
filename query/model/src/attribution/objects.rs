//! The measures of objects.

use super::Attribution;
use super::cells::{self, Extent};
use crate::measures::{Measure, Measurer};
use crate::run::Run;
use memlens_rows::{
    Amount, Batch, LINE_BYTES, Object, ObjectId, ObjectKind, ObjectMeasures, Sink, SinkError,
};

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
pub fn uses(of: &mut Attribution, run: &Run, sink: &mut dyn Sink) -> Result<Vec<Use>, SinkError> {
    let unsampled = ObjectId(of.objects.len() as u32);
    let stack = of.objects.iter().find(|object| object.kind == ObjectKind::Stack).map(|it| it.id);
    let (mut uses, mut is_sampled) = (Vec::new(), vec![false; run.sites.len()]);
    for of_site in of.cells.chunk_by(|a, b| a.site == b.site) {
        is_sampled[of_site[0].site as usize] = true;
        uses.extend(of_site.chunk_by(|a, b| a.object == b.object).map(|part| Use {
            site: part[0].site,
            object: part[0].object.unwrap_or(unsampled),
            amount: cells::total(part),
            footprint: cells::footprint(of, part, of_site),
            extent: Some(Extent::of(part)),
        }));
    }
    for (number, site) in (0..).zip(&run.sites).filter(|(number, _)| !is_sampled[*number as usize])
    {
        let is_frame_slot = || {
            let operands = run.instruction(number as usize).map(|it| it.semantics.operands);
            run.is_fixed(number as usize)
                && operands.is_some_and(|all| all.iter().flatten().all(|it| it.base.is_some()))
        };
        let known = of.site_objects.get(&site.id).copied().filter(|&id| id < unsampled);
        let object = known.or_else(|| stack.filter(|_| is_frame_slot())).unwrap_or(unsampled);
        let cost_ns = of.outcome(number).cost_ns.unwrap_or(0) as f64;
        let (loads, stores) = (site.loads as f64, site.stores as f64);
        let amount = Amount { loads, stores, cost_ns, ..Amount::default() };
        let footprint = known.map(|_| LINE_BYTES as f64);
        if site.accesses() > 0 {
            uses.push(Use { site: number, object, amount, footprint, extent: None });
        }
    }
    if uses.iter().any(|it| it.object == unsampled) {
        let row = Object {
            id: unsampled,
            name: "accesses that no burst sampled".into(),
            ..Object::default()
        };
        sink.accept(Batch::Objects(std::slice::from_ref(&row)))?;
        of.objects.push(row);
    }
    Ok(uses)
}

/// By object.
pub fn measures(of: &Attribution, uses: &[Use], measurer: &mut Measurer) -> Vec<ObjectMeasures> {
    let mut by_object = vec![Vec::<&Use>::new(); of.objects.len()];
    uses.iter().for_each(|it| by_object[it.object.index()].push(it));
    let row = |(id, uses): (u32, &Vec<&Use>)| {
        let mut sum = Amount::default();
        uses.iter().for_each(|it| sum += it.amount);
        let known = |value: f64| (!uses.is_empty()).then_some(value.round() as u64);
        let has_cost = uses.iter().any(|it| of.outcome(it.site).cost_ns.is_some());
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
    let mut of_site = vec![0; of.outcomes.len()];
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
