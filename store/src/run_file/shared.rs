//! Numbers what many sites have in common, so that it is stored once. A large program has half a
//! million sites, but a sixth as many instruction texts and far fewer distinct measures.

use memlens_rows::*;
use rustc_hash::FxHashMap;

/// Outcomes are then forgotten, and stored again when they recur. In a profile, few do.
const MAX_OUTCOMES: usize = 100_000;

/// What sites share apart from their measures.
pub(super) struct Form<'a> {
    pub id: u32,
    pub site: &'a Site,
}

/// A site's measures apart from its two counts, which the site's own row has.
pub(super) struct Outcome<'a> {
    pub id: u32,
    pub measures: &'a Measures,
}

#[derive(PartialEq, Eq, Hash)]
struct OutcomeKey {
    figures: [u64; 9],
    /// A bit for each figure that is known.
    known: u16,
    pattern: Option<Pattern>,
    basis: Basis,
    detail: u32,
}

#[derive(Default)]
pub(crate) struct Shared {
    pub(super) zones: super::tables::many_zones::ZoneForms,
    forms: FxHashMap<(ModuleId, Basis), FxHashMap<Box<str>, u32>>,
    form_count: u32,
    outcomes: FxHashMap<OutcomeKey, u32>,
    outcome_count: u32,
    /// By their JSON.
    details: FxHashMap<String, u32>,
    /// Nearly every site has the detail of the one before, which spares writing its JSON.
    last_detail: Option<(Detail, u32)>,
}

impl Shared {
    /// Each site's form, and the forms that are new.
    pub(super) fn forms<'a>(&mut self, sites: &'a [Site]) -> (Vec<u32>, Vec<Form<'a>>) {
        let mut new = Vec::new();
        let number = |site: &'a Site| {
            let texts = self.forms.entry((site.module, site.basis)).or_default();
            texts.get(site.instruction.as_str()).copied().unwrap_or_else(|| {
                let id = self.form_count;
                self.form_count += 1;
                texts.insert(site.instruction.as_str().into(), id);
                new.push(Form { id, site });
                id
            })
        };
        (sites.iter().map(number).collect(), new)
    }

    /// Each site's outcome, and the outcomes that are new.
    pub(super) fn outcomes<'a>(
        &mut self,
        rows: &'a [SiteMeasures],
    ) -> (Vec<u32>, Vec<Outcome<'a>>) {
        if self.outcomes.len() > MAX_OUTCOMES {
            self.forget_outcomes();
        }
        let mut new = Vec::new();
        let number = |SiteMeasures { measures, .. }: &'a SiteMeasures| {
            let (key, id) = (self.key(measures), self.outcome_count);
            *self.outcomes.entry(key).or_insert_with(|| {
                self.outcome_count += 1;
                new.push(Outcome { id, measures });
                id
            })
        };
        (rows.iter().map(number).collect(), new)
    }

    pub(super) fn forget_outcomes(&mut self) {
        (self.outcomes, self.details, self.last_detail) = Default::default();
    }

    fn key(&mut self, measures: &Measures) -> OutcomeKey {
        // Every field is named, so that a new one cannot be left out of the key.
        let &Measures {
            loads: _,
            stores: _,
            pattern,
            stride,
            footprint_bytes,
            l1_misses,
            l2_misses,
            llc_misses,
            tlb_misses,
            time_ns,
            cost_ns,
            samples,
            basis,
            ref detail,
        } = measures;
        let figures = [
            stride.map(i64::cast_unsigned),
            footprint_bytes,
            l1_misses,
            l2_misses,
            llc_misses,
            tlb_misses,
            time_ns,
            cost_ns,
            Some(samples),
        ];
        OutcomeKey {
            figures: figures.map(Option::unwrap_or_default),
            known: figures.iter().fold(0, |bits, figure| bits << 1 | u16::from(figure.is_some())),
            pattern,
            basis,
            detail: self.detail(detail),
        }
    }

    fn detail(&mut self, detail: &Detail) -> u32 {
        if let Some((last, id)) = &self.last_detail
            && last == detail
        {
            return *id;
        }
        let next = self.details.len() as u32;
        let json = serde_json::to_string(detail).unwrap_or_default();
        let id = *self.details.entry(json).or_insert(next);
        self.last_detail = Some((detail.clone(), id));
        id
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outcomes_differ_in_all_but_the_counts_and_last_across_batches() {
        let row = |change: fn(&mut Measures)| {
            let mut measures = Measures::default();
            change(&mut measures);
            SiteMeasures { site: SiteId(0), measures }
        };
        let rows = [
            row(|_| {}),
            row(|measures| measures.cost_ns = Some(0)),
            row(|measures| measures.time_ns = Some(0)),
            row(|measures| measures.detail.time_samples = Some(0)),
            row(|measures| measures.loads = 5),
        ];
        let mut shared = Shared::default();
        for expected_new in [4, 0] {
            let (ids, new) = shared.outcomes(&rows);
            assert_eq!((ids, new.len()), (vec![0, 1, 2, 3, 0], expected_new));
        }
    }

    #[test]
    fn forms_differ_in_text_module_and_basis() {
        let site = |instruction: &str, module, basis| Site {
            id: SiteId(0),
            module: ModuleId(module),
            ip: 0,
            instruction: instruction.into(),
            location: LocationId(0),
            loads: 0,
            stores: 0,
            basis,
        };
        let sites = [
            site("ret", 0, Basis::Exact),
            site("leave", 0, Basis::Exact),
            site("ret", 1, Basis::Exact),
            site("ret", 0, Basis::Sampled),
            site("ret", 0, Basis::Exact),
        ];
        let (ids, new) = Shared::default().forms(&sites);
        assert_eq!((ids, new.len()), (vec![0, 1, 2, 3, 0], 4));
    }
}
