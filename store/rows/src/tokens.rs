//! Splits one line of source code into words, operators and brackets, without its comments.
//!
//! A grammar would not do: tree-sitter finds no access inside a macro of Rust's, and takes a line
//! such as `n * cells[i];` for a declaration. Parsing all of SQLite takes it 0.9 s and 170 MB.

use std::ops::Range;

/// Longest first.
const OPERATORS: [&str; 22] = [
    "<<=", ">>=", "->", "::", "..", "++", "--", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=",
    "==", "!=", "<=", ">=", "&&", "||", "//",
];
/// A longer line was not written by a person, and is read only this far.
pub const MAX_LINE_BYTES: usize = 2000;

pub struct Tokens<'a> {
    pub line: &'a str,
    /// The bytes of each token.
    pub spans: Vec<Range<usize>>,
}

impl<'a> Tokens<'a> {
    pub fn of(line: &'a str) -> Self {
        let (mut spans, mut at) = (Vec::new(), 0);
        while let Some(first) = line[at..].chars().next().filter(|_| at < MAX_LINE_BYTES) {
            let rest = &line[at..];
            let length = match first {
                _ if is_word(first) => rest.find(|next| !is_word(next)).unwrap_or(rest.len()),
                '"' => string_length(rest),
                '\'' if rest.get(2..3) == Some("'") => 3,
                '/' if rest.starts_with("/*") => rest.find("*/").map_or(rest.len(), |end| end + 2),
                _ => (OPERATORS.iter().find(|operator| rest.starts_with(**operator)))
                    .map_or(first.len_utf8(), |operator| operator.len()),
            };
            if rest.starts_with("//") {
                break;
            }
            if !first.is_whitespace() && !rest.starts_with("/*") {
                spans.push(at..at + length);
            }
            at += length;
        }
        Self { line, spans }
    }

    /// Empty beyond both ends.
    pub fn text(&self, token: usize) -> &'a str {
        self.spans.get(token).map_or("", |span| &self.line[span.clone()])
    }

    pub fn before(&self, token: usize) -> &'a str {
        self.text(token.wrapping_sub(1))
    }

    pub fn bytes(&self, tokens: &Range<usize>) -> Option<Range<usize>> {
        let spans = self.spans.get(tokens.clone())?;
        Some(spans.first()?.start..spans.last()?.end)
    }

    /// The other bracket of a pair, if it is on this line.
    pub fn partner(&self, bracket: usize) -> Option<usize> {
        let mut depth = 0;
        let mut balances = |token: &usize| {
            depth += nesting(self.text(*token));
            depth == 0
        };
        match nesting(self.text(bracket)) {
            1 => (bracket..self.spans.len()).find(&mut balances),
            _ => (0..=bracket).rev().find(&mut balances),
        }
    }
}

/// 1 for an opening bracket, and -1 for a closing one.
pub fn nesting(token: &str) -> i32 {
    i32::from(matches!(token, "(" | "[")) - i32::from(matches!(token, ")" | "]"))
}

pub fn is_word(character: char) -> bool {
    character.is_alphanumeric() || character == '_'
}

fn string_length(text: &str) -> usize {
    let mut is_escaped = true;
    let closes = |character| {
        let closes = character == '"' && !is_escaped;
        is_escaped = character == '\\' && !is_escaped;
        closes
    };
    text.find(closes).map_or(text.len(), |end| end + 1)
}
