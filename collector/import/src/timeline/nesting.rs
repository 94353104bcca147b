//! Finds each zone's parent and self time, from one track's zones in order of their start.

use crate::{Result, Rows};
use memlens_rows::{Stat, Text, Zone};
use std::rc::Rc;
use std::sync::Arc;

/// Zones that lie deeper count as children of the zone at this depth.
pub const MAX_DEPTH: usize = 1 << 14;
/// Zones that are open together may hold this much text. Deeper ones are treated as beyond
/// [`MAX_DEPTH`].
const MAX_OPEN_BYTES: usize = 128 << 20;

#[derive(Default)]
pub(super) struct Nesting {
    pub track: Text,
    /// Its zones overlap freely, so they have no parents and no self times.
    pub may_overlap: bool,
    open: Vec<OpenSpan>,
}

pub(super) struct Span {
    pub label: Rc<Zone>,
    pub start: i64,
    pub duration: Option<u64>,
    pub args: Option<Text>,
}

struct OpenSpan {
    span: Span,
    end: i64,
    self_ns: u64,
    /// Its text, and that of the zones around it.
    bytes: usize,
}

impl Nesting {
    #[inline]
    pub fn add(&mut self, span: Span, rows: &mut Rows<'_>) -> Result<()> {
        let (start, duration) = (span.start, span.duration);
        let end = start.saturating_add_unsigned(duration.unwrap_or(0));
        // Rounded times can leave a child a little beyond its parent. It is mostly inside, though.
        let middle = start.midpoint(end);
        let is_over = |last: &mut OpenSpan| last.end < middle || last.end <= start;
        while let Some(done) = self.open.pop_if(is_over) {
            self.send(done.span, Some(done.self_ns), rows)?;
        }
        if let Some(parent) = self.open.last_mut() {
            parent.self_ns = parent.self_ns.saturating_sub(end.min(parent.end).abs_diff(start));
        }
        let around = self.open.last().map_or(0, |parent| parent.bytes);
        let bytes = around + span.label.name.len() + span.args.as_deref().map_or(0, str::len);
        let has_room = self.open.len() < MAX_DEPTH && bytes < MAX_OPEN_BYTES;
        match duration {
            None => rows.count(Stat::UnendedZones, 1),
            Some(self_ns) if has_room && !self.may_overlap => {
                self.open.push(OpenSpan { span, end, self_ns, bytes });
                return Ok(());
            }
            Some(_) => {}
        }
        self.send(span, duration.filter(|_| !self.may_overlap), rows)
    }

    pub fn close_all(&mut self, rows: &mut Rows<'_>) -> Result<()> {
        while let Some(done) = self.open.pop() {
            self.send(done.span, Some(done.self_ns), rows)?;
        }
        Ok(())
    }

    /// Its parent is the innermost zone that is still open.
    #[inline]
    fn send(&self, span: Span, self_ns: Option<u64>, rows: &mut Rows<'_>) -> Result<()> {
        let Span { label, start, duration, args } = span;
        rows.zone_in_place(|zone| {
            zone.kind = label.kind;
            share(&mut zone.name, &label.name);
            share_any(&mut zone.file, label.file.as_ref());
            share_any(&mut zone.track, Some(&self.track));
            share_any(&mut zone.parent, self.open.last().map(|parent| &parent.span.label.name));
            (zone.start_ns, zone.duration_ns, zone.self_ns) = (Some(start), duration, self_ns);
            (zone.line, zone.args, zone.calls) = (label.line, args, None);
        })
    }
}

/// Counting references is the slowest part of making a zone, and the text is often there already.
#[inline]
fn share(slot: &mut Text, text: &Text) {
    if !Arc::ptr_eq(slot, text) {
        *slot = text.clone();
    }
}

#[inline]
fn share_any(slot: &mut Option<Text>, text: Option<&Text>) {
    match (slot, text) {
        (Some(slot), Some(text)) => share(slot, text),
        (slot, text) => *slot = text.cloned(),
    }
}
