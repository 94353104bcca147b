//! The inclusive measures of calling contexts.

use super::Attribution;
use super::cells;
use super::extent::Extent;
use super::objects::whole_lines;
use crate::measures::Measurer;
use memlens_rows::{Amount, Context, ContextId, ContextMeasures, ObjectId, Totals};
use rustc_hash::FxHashMap;

/// For each object, the sum of the sites' footprints in it and the addresses that they span.
type Reach = FxHashMap<Option<ObjectId>, (f64, Extent)>;

fn widen(reach: &mut Reach, object: Option<ObjectId>, (bytes, extent): (f64, Extent)) {
    let known = reach.entry(object).or_insert((0.0, extent));
    *known = (known.0 + bytes, known.1.join(extent));
}

/// A parent that does not come before its child is ignored, so there are no cycles.
pub fn parent(context: &Context) -> Option<usize> {
    context.parent.filter(|&parent| parent < context.id).map(ContextId::index)
}

/// Data that several sites or callees touch counts once, as far as this can tell: no more is
/// touched of an object than its own footprint, or than the samples span.
pub fn measures(
    of: &Attribution,
    footprints: &[Option<u64>],
    whole: &Totals,
    measurer: &mut Measurer,
) -> Vec<ContextMeasures> {
    let mut own = vec![Amount::default(); of.contexts.len()];
    let mut reaches = vec![Reach::default(); own.len()];
    for of_site in of.cells.chunk_by(|a, b| a.site == b.site) {
        let lines = measurer.footprint(&[of_site[0].site]);
        for part in
            of_site.chunk_by(|a, b| (a.row.object, a.row.context) == (b.row.object, b.row.context))
        {
            let Some(context) = part[0].row.context.map(ContextId::index) else { continue };
            own[context] += of.total(part);
            if let Some(reach) = of.footprint(part, of_site, lines).zip(cells::extent(part)) {
                widen(&mut reaches[context], part[0].row.object, reach);
            }
        }
    }
    let (mut all, mut rows) = (own.clone(), Vec::with_capacity(own.len()));
    // A parent touches at least what its child does.
    let mut least = vec![None; own.len()];
    for (index, context) in of.contexts.iter().enumerate().rev() {
        let (mut reach, amount) = (std::mem::take(&mut reaches[index]), all[index]);
        let touched = |(object, (bytes, extent)): (&Option<ObjectId>, &(f64, Extent))| {
            let whole = object.and_then(|object| *footprints.get(object.index())?);
            bytes.min(extent.limit()).min(whole.map_or(f64::MAX, |whole| whole as f64))
        };
        let footprint_bytes =
            reach.iter().map(touched).reduce(|a, b| a + b).map(whole_lines).max(least[index]);
        rows.push(ContextMeasures {
            context: ContextId(index as u32),
            totals: amount.rounded(whole),
            footprint_bytes,
            self_cost_ns: own[index].rounded(whole).cost_ns,
        });
        if let Some(parent) = parent(context) {
            all[parent] += amount;
            least[parent] = least[parent].max(footprint_bytes);
            if reach.len() > reaches[parent].len() {
                std::mem::swap(&mut reach, &mut reaches[parent]);
            }
            reach.into_iter().for_each(|(object, part)| widen(&mut reaches[parent], object, part));
        }
    }
    rows.reverse();
    rows
}
