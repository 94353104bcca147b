//! What an importer tells the framework about itself.

use super::{Input, Result, Rows, text};

pub struct Format {
    /// One word. It becomes the run's `source`, unless the format has a [`Family`].
    pub name: &'static str,
    /// For the list of known formats.
    pub title: &'static str,
    pub detect: fn(&Head<'_>) -> bool,
    pub reader: Reader,
}

pub enum Reader {
    /// Each file is a run.
    Alone(fn(&mut Input, &mut Rows<'_>) -> Result<()>),
    /// The file may be one of several that describe a run.
    Together(&'static Family),
}

/// Formats whose files make one run together.
pub struct Family {
    /// The run's `source`.
    pub name: &'static str,
    /// Gets at most one file of each format, in the order of [`super::FORMATS`].
    pub read: fn(&mut [Input], &mut Rows<'_>) -> Result<()>,
}

/// The start of a file, after decompression.
pub struct Head<'a> {
    pub bytes: &'a [u8],
    /// The same as text, with no byte order mark. The last line may be incomplete.
    pub text: String,
}

impl<'a> Head<'a> {
    pub(crate) const BYTES: usize = 64 << 10;

    pub fn new(bytes: &'a [u8]) -> Self {
        Self { bytes, text: text::decode_all(bytes) }
    }

    /// The lines that are not blank, trimmed.
    pub(crate) fn lines(&self) -> impl Iterator<Item = &str> {
        self.text.split(['\n', '\r']).map(str::trim).filter(|line| !line.is_empty())
    }

    /// Whether one of the first lines is a CSV header with all these columns.
    pub(crate) fn has_columns(&self, names: &[&str]) -> bool {
        let mut candidates = self.lines().take(text::MAX_TITLE_LINES);
        candidates.any(|line| text::Header::parse(line, names).is_some())
    }

    /// Whether it begins as an object does, or a list of objects. A bracket alone does not tell,
    /// since a thread may be called `[NET 0]`.
    pub(crate) fn is_json(&self) -> bool {
        let is_lead = |c: char| c.is_whitespace() || matches!(c, '[' | ',');
        let members = self.text.trim_start_matches(is_lead).strip_prefix('{');
        members.is_some_and(|members| members.trim_start().starts_with(['"', '}']))
    }

    /// Whether this is JSON in which some object, at any depth, has the key.
    pub(crate) fn has_json_key(&self, key: &str) -> bool {
        let quoted = format!("\"{key}\"");
        let is_key =
            |(at, _): (usize, &str)| self.text[at + quoted.len()..].trim_start().starts_with(':');
        self.is_json() && self.text.match_indices(&quoted).any(is_key)
    }
}
