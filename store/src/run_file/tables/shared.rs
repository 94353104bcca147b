//! Numbers what many sites have in common, so that it is stored once. A large program has half a
//! million sites, but a sixth as many instruction texts and far fewer distinct measures.

use memlens_rows::*;
use rustc_hash::FxHashMap;
use std::hash::{Hash, Hasher};

/// Outcomes are then forgotten, and stored again when they recur. In a profile, few do.
const MAX_OUTCOMES: usize = 100_000;

/// Each row's number, and the first row of each number that is new.
pub(super) struct Numbered<'a, Row> {
    pub ids: Vec<u32>,
    pub new_ids: Vec<u32>,
    pub new: Vec<&'a Row>,
}

/// Gives equal keys one number.
#[derive(Default)]
struct Numbering {
    known: FxHashMap<Box<[u8]>, u32>,
    count: u32,
}

impl Numbering {
    fn number<'a, Row>(&mut self, rows: &'a [Row], write: fn(&Row, &mut Key)) -> Numbered<'a, Row> {
        let (mut new_ids, mut new, mut key) = (Vec::new(), Vec::new(), Key::default());
        let number = |row| {
            key.0.clear();
            write(row, &mut key);
            self.known.get(&key.0[..]).copied().unwrap_or_else(|| {
                self.known.insert(key.0[..].into(), self.count);
                new_ids.push(self.count);
                new.push(row);
                self.count += 1;
                self.count - 1
            })
        };
        Numbered { ids: rows.iter().map(number).collect(), new_ids, new }
    }
}

/// Keeps all that a value gives a hasher. So values that differ never have the same key, and a new
/// field cannot be left out of it.
#[derive(Default)]
struct Key(Vec<u8>);

impl Hasher for Key {
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    /// Only an enum's variant comes as this type, and each `Option` has one.
    fn write_isize(&mut self, variant: isize) {
        self.0.push(variant as u8);
    }

    fn finish(&self) -> u64 {
        unreachable!("a key is compared whole")
    }
}

#[derive(Default)]
pub(super) struct Shared {
    forms: Numbering,
    outcomes: Numbering,
}

impl Shared {
    pub fn forms<'a>(&mut self, sites: &'a [Site]) -> Numbered<'a, Site> {
        self.forms.number(sites, |site, key| (site.module, site.basis, &site.instruction).hash(key))
    }

    pub fn outcomes<'a>(&mut self, rows: &'a [SiteMeasures]) -> Numbered<'a, SiteMeasures> {
        if self.outcomes.known.len() > MAX_OUTCOMES {
            self.forget_outcomes();
        }
        self.outcomes.number(rows, |row, key| {
            let counts = row.measures.counts.map(|_| Counts::default());
            Measures { counts, ..row.measures.clone() }.hash(key);
        })
    }

    pub fn forget_outcomes(&mut self) {
        self.outcomes.known = FxHashMap::default();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn outcomes_differ_in_all_but_the_counts_and_last_across_batches() {
        let row = |change: fn(&mut Measures)| {
            let mut measures = Measures { counts: Some(Counts::default()), ..Measures::default() };
            change(&mut measures);
            SiteMeasures { site: SiteId(0), measures }
        };
        let rows = [
            row(|_| {}),
            row(|measures| measures.cost_ns = Some(0)),
            row(|measures| measures.time_ns = Some(0)),
            row(|measures| measures.detail.time_samples = Some(0)),
            row(|measures| measures.counts = Some(Counts { loads: 5, stores: 0 })),
        ];
        let mut shared = Shared::default();
        for expected_new in [4, 0] {
            let Numbered { ids, new, .. } = shared.outcomes(&rows);
            assert_eq!((ids, new.len()), (vec![0, 1, 2, 3, 0], expected_new));
        }
    }

    #[test]
    fn forms_differ_in_text_module_and_basis() {
        let site = |instruction: &str, module, basis| Site {
            id: SiteId(0),
            module: ModuleId(module),
            ip: ModuleAddress(0),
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
        let Numbered { ids, new, .. } = Shared::default().forms(&sites);
        assert_eq!((ids, new.len()), (vec![0, 1, 2, 3, 0], 4));
    }
}
