//! The members of one trace event.

use crate::text::members;
use std::borrow::Cow;

/// Where an id means the same thing.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum IdScope {
    Process,
    Global,
    Unstated,
}

/// Each is JSON, or empty if it is absent or null.
pub struct TraceEvent<'a> {
    pub ph: &'a str,
    pub name: &'a str,
    pub cat: &'a str,
    pub pid: &'a str,
    pub tid: &'a str,
    pub ts: &'a str,
    pub dur: &'a str,
    pub args: &'a str,
    pub id: &'a str,
    /// An id that says whether it holds beyond its process.
    pub id2: &'a str,
    pub scope: &'a str,
    /// Rust's `tracing-chrome` gives the place in the source.
    pub file: &'a str,
    pub line: &'a str,
}

impl<'a> TraceEvent<'a> {
    /// The event that begins the bytes, and its length.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Option<(Self, usize)> {
        let mut found = [const { 0..0 }; 13];
        let length = members(bytes, |key, value| {
            let slot = match key {
                _ if bytes[value.clone()] == *b"null" => return,
                b"ph" => 0,
                b"name" => 1,
                b"cat" => 2,
                b"pid" => 3,
                b"tid" => 4,
                b"ts" => 5,
                b"dur" => 6,
                b"args" => 7,
                b"id" => 8,
                b".file" => 9,
                b".line" => 10,
                b"id2" => 11,
                b"scope" => 12,
                _ => return,
            };
            found[slot] = value;
        })?;
        let text = str::from_utf8(&bytes[..length]).ok()?;
        let [ph, name, cat, pid, tid, ts, dur, args, id, file, line, id2, scope] =
            found.map(|at| &text[at]);
        Some((Self { ph, name, cat, pid, tid, ts, dur, args, id, id2, scope, file, line }, length))
    }

    /// Empty if it has none.
    pub fn id(&self) -> (Cow<'a, str>, IdScope) {
        let mut found = (text(self.id), IdScope::Unstated);
        members(self.id2.as_bytes(), |key, value| {
            let id_scope = if key == b"global" { IdScope::Global } else { IdScope::Process };
            found = (text(self.id2.get(value).unwrap_or_default()), id_scope);
        });
        found
    }
}

/// A string's text, or a number's digits: writers use both for ids and times.
#[inline]
pub fn text(json: &str) -> Cow<'_, str> {
    match json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.bytes().any(|byte| byte == b'\\') => unescaped(json, inner),
        inner => inner.unwrap_or(json).into(),
    }
}

#[cold]
fn unescaped<'a>(json: &str, inner: &'a str) -> Cow<'a, str> {
    serde_json::from_str::<String>(json).map_or(inner.into(), Cow::Owned)
}
