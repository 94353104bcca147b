//! Beyond a run's first zones, what they have in common is stored once. Compressing six columns of
//! text for each would take longer than all the rest of an import.

use super::{Columns, Table, timeline};
use memlens_rows::{Text, Zone};
use rustc_hash::FxHashMap;

/// So many go to the plain table, which keeps their order.
const PLAIN_ZONES: usize = 1 << 16;
/// Forms are then forgotten, and stored again when they recur.
const MAX_FORMS: usize = 1 << 15;

/// The later zones in the shape of the plain table.
pub(crate) const JOINED: &str =
    "SELECT run, kind, name, track, start_ns, duration_ns, self_ns, parent,
    file, line, args, calls FROM stored.zone_times t JOIN stored.zone_forms f USING (run, form)";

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
            return vec![timeline::zones(rows)];
        }
        if self.known.len() > MAX_FORMS {
            self.known.clear();
        }
        let address = |text: Option<&Text>| text.map_or(0, |text| text.as_ptr().addr());
        let mut new = Vec::new();
        let mut ids = Vec::with_capacity(rows.len());
        for zone in rows {
            let Zone { kind, name, track, parent, file, line, .. } = zone;
            let texts = [Some(name), track.as_ref(), parent.as_ref(), file.as_ref()];
            let [name, track, parent, file] = texts.map(address);
            let key = [
                *kind as usize,
                name,
                track,
                parent,
                file,
                line.map_or(0, |line| line as usize + 1),
            ];
            let add = || {
                self.count += 1;
                new.push((self.count, zone));
                (self.count, Zone { args: None, ..zone.clone() })
            };
            ids.push(self.known.entry(key).or_insert_with(add).0);
        }
        vec![times(rows, ids), forms(&new)]
    }
}

pub(super) fn times(rows: &[Zone], forms: Vec<u32>) -> Table {
    Columns::of("zone_times", rows)
        .ids("form", forms)
        .int("start_ns", |row| row.start_ns)
        .wide("duration_ns", |row| row.duration_ns)
        .wide("self_ns", |row| row.self_ns)
        .text("args", |row| row.args.as_ref())
        .wide("calls", |row| row.calls)
        .table
}

pub(super) fn forms(rows: &[(u32, &Zone)]) -> Table {
    Columns::of("zone_forms", rows)
        .id("form", |row| row.0)
        .text("kind", |row| Some(row.1.kind.name()))
        .text("name", |row| Some(&row.1.name))
        .text("track", |row| row.1.track.as_ref())
        .text("parent", |row| row.1.parent.as_ref())
        .text("file", |row| row.1.file.as_ref())
        .int("line", |row| row.1.line)
        .table
}
