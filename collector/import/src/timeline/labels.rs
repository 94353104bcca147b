//! What many events have in common, as a few bytes of each one's record.

use memlens_rows::{Text, Zone, ZoneKind};
use rustc_hash::{FxBuildHasher, FxHashMap};
use std::hash::BuildHasher;
use std::rc::Rc;

/// Labels beyond this much text are spelled out in each record.
const MAX_BYTES: usize = 32 << 20;
const SPELLED_OUT: u32 = 1 << 31;
const RECENT: usize = 1 << 12;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Label<'a> {
    pub kind: ZoneKind,
    pub name: &'a str,
    pub file: Option<&'a str>,
    pub line: Option<u32>,
}

impl<'a> Label<'a> {
    /// For a mark or a counter, which has no kind of zone.
    pub fn named(name: &'a str) -> Self {
        Self::new(ZoneKind::default(), name)
    }

    pub fn new(kind: ZoneKind, name: &'a str) -> Self {
        Self { kind, name, file: None, line: None }
    }

    fn of(zone: &'a Zone) -> Self {
        Self { kind: zone.kind, name: &zone.name, file: zone.file.as_deref(), line: zone.line }
    }
}

#[derive(Default)]
pub(super) struct Labels {
    known: Vec<Zone>,
    by_hash: FxHashMap<u64, u32>,
    bytes: usize,
    /// By a hash of only the name and the line, which is quicker than one of the whole.
    recent: Vec<u32>,
    encoded: Vec<u8>,
}

impl Labels {
    /// A number, or a length and the label as JSON.
    #[inline]
    pub fn encode(&mut self, label: Label<'_>) -> &[u8] {
        self.encoded.clear();
        self.recent.resize(RECENT, 0);
        let slot = FxBuildHasher.hash_one((label.name, label.line)) as usize % RECENT;
        let recent = Some(self.recent[slot]).filter(|&id| self.is(id, label));
        if let Some(id) = recent.or_else(|| self.number(label)) {
            self.recent[slot] = id;
            self.encoded.extend(id.to_le_bytes());
        } else {
            let Label { kind, name, file, line } = label;
            let json = serde_json::to_vec(&(kind, name, file, line)).unwrap_or_default();
            self.encoded.extend((SPELLED_OUT | json.len() as u32).to_le_bytes());
            self.encoded.extend(json);
        }
        &self.encoded
    }

    #[inline]
    fn is(&self, id: u32, label: Label<'_>) -> bool {
        self.known.get(id as usize).is_some_and(|zone| Label::of(zone) == label)
    }

    fn number(&mut self, label: Label<'_>) -> Option<u32> {
        let hash = FxBuildHasher.hash_one(label);
        if let Some(&id) = self.by_hash.get(&hash) {
            return self.is(id, label).then_some(id);
        }
        if self.bytes > MAX_BYTES {
            return None;
        }
        let Label { kind, name, file, line } = label;
        self.bytes += size_of::<Zone>() + name.len() + file.map_or(0, str::len);
        let id = self.known.len() as u32;
        let (name, file) = (name.into(), file.map(Into::into));
        self.known.push(Zone { kind, name, file, line, ..Zone::default() });
        self.by_hash.insert(hash, id);
        Some(id)
    }

    pub fn encoded_length(record: &[u8]) -> usize {
        4 + head(record).saturating_sub(SPELLED_OUT) as usize
    }

    pub fn into_decoder(self) -> LabelDecoder {
        LabelDecoder(self.known.into_iter().map(Rc::new).collect())
    }
}

/// Sharing a label takes one plain count, where its texts would take an atomic one each.
pub(super) struct LabelDecoder(Vec<Rc<Zone>>);

impl LabelDecoder {
    /// A zone that has only the label, and the rest of the record.
    #[inline]
    pub fn decode<'a>(&self, record: &'a [u8]) -> (Rc<Zone>, &'a [u8]) {
        let (label, rest) = record.split_at(Labels::encoded_length(record));
        let zone = self.0.get(head(label) as usize).cloned().unwrap_or_else(|| {
            let (kind, name, file, line): (ZoneKind, Text, _, _) =
                serde_json::from_slice(&label[4..]).unwrap_or_default();
            Rc::new(Zone { kind, name, file, line, ..Zone::default() })
        });
        (zone, rest)
    }
}

fn head(record: &[u8]) -> u32 {
    record.first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes))
}
