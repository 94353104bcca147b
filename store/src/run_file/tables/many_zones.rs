//! Beyond a run's first zones, what they have in common is stored once. Compressing six columns of
//! text for each would take longer than all the rest of an import.

use super::table::{Choice, Table};
use memlens_rows::{Text, Zone};
use rustc_hash::FxHashMap;

/// So many go to the plain table, which keeps their order.
const PLAIN_ZONES: usize = 1 << 16;
/// Forms are then forgotten, and stored again when they recur.
const MAX_FORMS: usize = 1 << 15;

/// The columns that are stored once.
const FORM: &[&str] = &["kind", "name", "track", "parent", "file", "line"];

/// The later zones, with the columns of the plain table.
pub(crate) const JOINED: &str =
    "SELECT * EXCLUDE (form) FROM stored.zone_times JOIN stored.zone_forms USING (run, form)";

#[derive(Default)]
pub(crate) struct ZoneForms {
    plain_zones: usize,
    /// By the addresses of the texts, which importers share. The zone keeps those from being reused.
    known: FxHashMap<[usize; 6], (u32, Zone)>,
    count: u32,
}

impl ZoneForms {
    pub(super) fn tables(&mut self, rows: &[Zone]) -> Vec<Table> {
        if self.plain_zones < PLAIN_ZONES {
            self.plain_zones += rows.len();
            return vec![Table::of(rows)];
        }
        self.split(rows).into()
    }

    pub(super) fn split(&mut self, rows: &[Zone]) -> [Table; 2] {
        if self.known.len() > MAX_FORMS {
            self.known.clear();
        }
        let address = |text: Option<&Text>| text.map_or(0, |text| text.as_ptr().addr());
        let (mut new, mut new_ids) = (Vec::new(), Vec::new());
        let mut ids = Vec::with_capacity(rows.len());
        for zone in rows {
            let Zone { kind, name, track, parent, file, line, .. } = zone;
            let texts = [Some(name), track.as_ref(), parent.as_ref(), file.as_ref()];
            let [name, track, parent, file] = texts.map(address);
            let line = line.map_or(0, |line| line as usize + 1);
            let key = [*kind as usize, name, track, parent, file, line];
            let add = || {
                self.count += 1;
                new.push(zone);
                new_ids.push(self.count);
                (self.count, Zone { args: None, ..zone.clone() })
            };
            ids.push(self.known.entry(key).or_insert_with(add).0);
        }
        let times = Table::named("zone_times").with_ids("form", ids);
        let forms = Table::named("zone_forms").with_ids("form", new_ids);
        [
            times.with(rows.iter(), Choice::AllBut(FORM)),
            forms.with(new.into_iter(), Choice::Only(FORM)),
        ]
    }
}
