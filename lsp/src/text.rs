//! A document's lines, and the protocol's positions in them.

use memlens_report::line_links::key;
use std::ops::Range;
use tower_lsp_server::ls_types::{self as lsp, Position};

/// The unit in which the client counts columns.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Encoding {
    Utf8,
    #[default]
    Utf16,
}

impl Encoding {
    pub fn width(self, text: &str) -> u32 {
        match self {
            Self::Utf8 => text.len() as u32,
            Self::Utf16 => text.encode_utf16().count() as u32,
        }
    }

    /// The byte offset of a column, moved back to the line's end or a character's start.
    pub fn offset(self, line: &str, column: u32) -> usize {
        let mut end = 0;
        let is_past = |&(_, character): &(usize, char)| {
            end += if self == Self::Utf8 { character.len_utf8() } else { character.len_utf16() };
            end > column as usize
        };
        line.char_indices().find(is_past).map_or(line.len(), |(offset, _)| offset)
    }
}

/// There is always at least one line. Lines count from 0 and have no terminators.
#[derive(Debug, Clone)]
pub struct Text {
    lines: Vec<String>,
    /// Equal for lines that differ only in spacing.
    keys: Vec<u64>,
    has_crlf: bool,
}

/// The lines that an edit took out, and how many it put in their place.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Splice {
    pub removed: Range<usize>,
    pub inserted: usize,
}

impl Text {
    pub fn new(text: &str) -> Self {
        let lines = split(text.trim_start_matches('\u{feff}'));
        Self {
            keys: lines.iter().map(|line| key(line)).collect(),
            lines,
            has_crlf: text.contains("\r\n"),
        }
    }

    pub fn lines(&self) -> &[String] {
        &self.lines
    }

    pub fn newline(&self) -> &'static str {
        if self.has_crlf { "\r\n" } else { "\n" }
    }

    pub fn keys(&self) -> &[u64] {
        &self.keys
    }

    /// The line without the space around it.
    pub fn range_of(&self, line: usize, encoding: Encoding) -> lsp::Range {
        let text = self.lines[line].trim_end();
        let indent = &text[..text.len() - text.trim_start().len()];
        let at = |before| Position::new(line as u32, encoding.width(before));
        lsp::Range::new(at(indent), at(text))
    }

    pub fn replace(&mut self, range: lsp::Range, text: &str, encoding: Encoding) -> Splice {
        let (start, end) = (self.locate(range.start, encoding), self.locate(range.end, encoding));
        let (start, end) = (start.min(end), start.max(end));
        let (head, tail) = (&self.lines[start.0][..start.1], &self.lines[end.0][end.1..]);
        let lines = split(&format!("{head}{text}{tail}"));
        let keys: Vec<_> = lines.iter().map(|line| key(line)).collect();

        // A line survives if the edit only touches its edge, as when whole lines come or go.
        let mut splice = Splice { removed: start.0..end.0 + 1, inserted: lines.len() };
        if self.lines[end.0][..end.1].trim().is_empty() && keys.last() == Some(&self.keys[end.0]) {
            splice.removed.end -= 1;
            splice.inserted -= 1;
        }
        if !splice.removed.is_empty()
            && splice.inserted > 0
            && self.lines[start.0][start.1..].trim().is_empty()
            && keys[0] == self.keys[start.0]
        {
            splice.removed.start += 1;
            splice.inserted -= 1;
        }
        self.lines.splice(start.0..=end.0, lines);
        self.keys.splice(start.0..=end.0, keys);
        splice
    }

    /// A line and a byte offset in it. A position past the end is the end.
    fn locate(&self, position: Position, encoding: Encoding) -> (usize, usize) {
        let last = self.lines.len() - 1;
        match self.lines.get(position.line as usize) {
            Some(line) => (position.line as usize, encoding.offset(line, position.character)),
            None => (last, self.lines[last].len()),
        }
    }
}

fn split(text: &str) -> Vec<String> {
    text.split("\r\n").flat_map(|part| part.split(['\n', '\r'])).map(str::to_owned).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::{prelude::*, sample::Index};

    proptest! {
        #[test]
        fn edits_agree_with_a_plain_string(
            start in "[aé𝄞 \n]{0,20}",
            edits in prop::collection::vec(("[bß😀 \n]{0,5}", any::<[Index; 2]>()), 1..8),
            encoding in prop_oneof![Just(Encoding::Utf8), Just(Encoding::Utf16)],
            newline in prop_oneof![Just("\n"), Just("\r\n")],
        ) {
            let mut text = Text::new(&start.replace('\n', newline));
            let mut plain: Vec<char> = start.chars().collect();
            for (insert, ends) in edits {
                let mut ends = ends.map(|end| end.index(plain.len() + 1));
                ends.sort_unstable();
                let [from, to] = ends.map(|end| {
                    let before: String = plain[..end].iter().collect();
                    let column = encoding.width(before.rsplit('\n').next().unwrap());
                    Position::new(before.matches('\n').count() as u32, column)
                });
                let mut keys = text.keys.iter().copied().map(Some).collect::<Vec<_>>();
                let splice = text.replace(lsp::Range::new(from, to), &insert.replace('\n', newline), encoding);
                plain.splice(ends[0]..ends[1], insert.chars());
                prop_assert_eq!(text.lines.join("\n"), plain.iter().collect::<String>());

                keys.splice(splice.removed, vec![None; splice.inserted]);
                prop_assert_eq!(keys.len(), text.keys.len());
                prop_assert!(keys.iter().zip(&text.keys).all(|(old, new)| old.is_none_or(|old| old == *new)));
            }
        }
    }

    #[test]
    fn impossible_positions_are_clamped() {
        let mut text = Text::new("a😀b\nc");
        let backwards = lsp::Range::new(Position::new(9, 9), Position::new(0, 2));
        text.replace(backwards, "!", Encoding::Utf16);
        assert_eq!(text.lines, ["a!"]);
    }
}
