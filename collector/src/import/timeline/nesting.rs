//! Finds each zone's parent and self time, from one track's zones in order of their start.

use super::MAX_DEPTH;
use crate::import::{Result, Rows};
use memlens_store::rows::Zone;

#[derive(Default)]
pub(super) struct Nesting {
    open: Vec<Open>,
}

struct Open {
    zone: Zone,
    end: i64,
}

impl Nesting {
    #[inline]
    pub fn add(&mut self, mut zone: Zone, rows: &mut Rows<'_>) -> Result<()> {
        let start = zone.start_ns.unwrap_or(0);
        let end = start.saturating_add_unsigned(zone.duration_ns.unwrap_or(0));
        // Rounded times can leave a child a little beyond its parent. It is mostly inside, though.
        let middle = start.midpoint(end);
        let is_over = |last: &mut Open| last.end < middle || last.end <= start;
        while let Some(done) = self.open.pop_if(is_over) {
            rows.zone(done.zone)?;
        }
        if let Some(parent) = self.open.last_mut() {
            zone.parent = Some(parent.zone.name.clone());
            let inside = end.min(parent.end).abs_diff(start);
            parent.zone.self_ns = parent.zone.self_ns.map(|own| own.saturating_sub(inside));
        }
        zone.self_ns = zone.duration_ns;
        if zone.duration_ns.is_none() {
            rows.count("unended_zones", 1);
        } else if self.open.len() < MAX_DEPTH {
            self.open.push(Open { zone, end });
            return Ok(());
        }
        rows.zone(zone)
    }

    pub fn close_all(&mut self, rows: &mut Rows<'_>) -> Result<()> {
        self.open.drain(..).rev().try_for_each(|open| rows.zone(open.zone))
    }
}
