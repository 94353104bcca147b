//! Finds the expression that a column of debug info stands for.
//!
//! A column is one character, and compilers pick different ones. For `a[i]`, GCC gives `[` in C and
//! `]` in C++, while Clang and rustc give `a`. A load that is folded into `sum += a[i]` gets the
//! operator's column. Tokens and brackets tell enough, in any language and on half a statement.

use memlens_rows::tokens::{MAX_LINE_BYTES, Tokens, is_word, nesting};
use memlens_rows::{ColumnMeasures, Counts, Pattern};
use std::ops::{Deref, Range};

const KEYWORDS: [&str; 11] =
    ["case", "do", "else", "for", "if", "in", "let", "match", "return", "switch", "while"];
/// An access is outside the loop if it runs less than once in so many of the busiest one's.
const HOISTED_PARTS: u64 = 200;

/// The innermost part of the line that holds the byte at `cursor`, and that part's bytes.
pub fn part_at<'a>(
    line: &str,
    parts: &'a [ColumnMeasures],
    cursor: usize,
) -> Option<(&'a ColumnMeasures, Range<usize>)> {
    if line.len() > MAX_LINE_BYTES {
        return None;
    }
    let tokens = Syntax(Tokens::of(line));
    // The pointer of a vector is loaded once before a loop, but has the column of `v[i]`.
    let busiest = parts.iter().map(accesses).max()?;
    let is_hoisted = |part: &ColumnMeasures| {
        matches!(part.measures.pattern, None | Some(Pattern::Constant))
            && accesses(part) < busiest / HOISTED_PARTS
    };
    let parts = Vec::from_iter(parts.iter().filter(|part| !is_hoisted(part)));
    let anchors: Vec<_> = parts.iter().map(|part| tokens.at_column(part.column)).collect();
    let plain = Vec::from_iter(anchors.iter().flatten().map(|&at| tokens.access(at, &anchors)));
    let plain = Vec::from_iter(plain.into_iter().flatten());
    let extents = parts.into_iter().zip(&anchors).filter_map(|(part, &anchor)| {
        let anchor = anchor?;
        let span = match tokens.assignment_at(anchor) {
            Some(operator) => tokens.assigned(operator, part),
            None => tokens.access(anchor, &anchors).or_else(|| tokens.operand(anchor, &plain))?,
        };
        let bytes = tokens.bytes(&span)?;
        let rank = (usize::MAX - bytes.len(), part.measures.cost_ns, accesses(part));
        bytes.contains(&cursor).then_some((rank, part, bytes))
    });
    extents.max_by_key(|(rank, ..)| *rank).map(|(_, part, bytes)| (part, bytes))
}

fn accesses(part: &ColumnMeasures) -> u64 {
    part.measures.accesses()
}

/// The offset in `to` of the character at `offset` in `from`, for lines that differ in spacing.
pub fn respaced(from: &str, offset: usize, to: &str) -> Option<usize> {
    let is_solid = |&(_, character): &(usize, char)| !character.is_whitespace();
    let before = from.char_indices().filter(is_solid).take_while(|&(at, _)| at < offset).count();
    to.char_indices().filter(is_solid).nth(before).map(|(at, _)| at)
}

/// Reads tokens as expressions. Each `usize` below is a token's index.
struct Syntax<'a>(Tokens<'a>);

impl<'a> Deref for Syntax<'a> {
    type Target = Tokens<'a>;

    fn deref(&self) -> &Tokens<'a> {
        &self.0
    }
}

impl Syntax<'_> {
    /// C compilers count bytes, and rustc counts characters.
    fn at_column(&self, column: u32) -> Option<usize> {
        let byte = column.checked_sub(1)? as usize;
        let starts_at = |at| self.spans.iter().position(|span| span.start == at);
        starts_at(byte)
            .or_else(|| starts_at(self.line.char_indices().nth(byte)?.0))
            .or_else(|| self.spans.iter().position(|span| span.contains(&byte)))
    }

    fn is_name(&self, token: usize) -> bool {
        self.text(token).starts_with(is_word) && !KEYWORDS.contains(&self.text(token))
    }

    fn ends_value(&self, token: usize) -> bool {
        self.is_name(token) || matches!(self.text(token), ")" | "]")
    }

    /// Where the chain of fields, indices and calls begins that `token` is part of.
    fn chain_start(&self, mut token: usize) -> usize {
        loop {
            token = match self.text(token) {
                ")" | "]" => match self.partner(token) {
                    Some(opening) => opening,
                    None => return token,
                },
                "(" | "[" | "." | "->" | "::" if self.ends_value(token.wrapping_sub(1)) => {
                    token - 1
                }
                _ if self.is_name(token) && matches!(self.before(token), "." | "->" | "::") => {
                    token - 1
                }
                _ => return token,
            }
        }
    }

    /// The end of the one field, index or call that begins at `token`.
    fn link_end(&self, token: usize) -> Option<usize> {
        match self.text(token) {
            "(" | "[" => Some(self.partner(token).map_or(self.spans.len(), |closing| closing + 1)),
            "." | "->" | "::" if self.is_name(token + 1) => Some(token + 2),
            _ => None,
        }
    }

    /// The end of the value that begins at `token`, with its prefixes and its chain.
    fn value_end(&self, mut token: usize) -> usize {
        while matches!(self.text(token), "*" | "&" | "-" | "!" | "~" | "++" | "--") {
            token += 1;
        }
        let is_cast = |end: usize| {
            self.text(token) == "("
                && self.is_name(end)
                && self.text(end) != "as"
                && !matches!(self.before(token), "if" | "while")
        };
        let mut end = match self.link_end(token) {
            Some(end) if is_cast(end) => end + 1,
            Some(end) => end,
            None => token + usize::from(self.is_name(token)),
        };
        while let Some(next) = self.link_end(end) {
            end = next;
        }
        end + usize::from(matches!(self.text(end), "++" | "--"))
    }

    /// The field, element, call or dereference that `anchor` marks.
    fn access(&self, anchor: usize, anchors: &[Option<usize>]) -> Option<Range<usize>> {
        let start = self.chain_start(anchor);
        match self.text(anchor) {
            "*" if !self.ends_value(anchor.wrapping_sub(1)) => Some(anchor..self.value_end(anchor)),
            ")" | "]" => Some(start..anchor + 1),
            "[" | "." | "->" => Some(start..self.link_end(anchor)?),
            "(" if start < anchor => Some(start..self.link_end(anchor)?),
            _ if self.is_name(anchor) || self.text(anchor) == "(" => {
                // A chain's head stands for all of it, up to a link that has a column of its own.
                let mut end = self.link_end(anchor).unwrap_or(anchor + 1);
                while let Some(next) = self.link_end(end) {
                    let is_field = nesting(self.text(end)) == 0;
                    let marks = [end, next - 1];
                    if marks.iter().any(|&mark| anchors.contains(&Some(mark)))
                        || is_field && start < anchor
                    {
                        break;
                    }
                    end = next;
                }
                Some(start..end)
            }
            _ => None,
        }
    }

    /// The `=` or `+=` that `anchor` is, or that follows the variable which it declares.
    fn assignment_at(&self, anchor: usize) -> Option<usize> {
        let is_assignment =
            |text: &str| text.ends_with('=') && !["==", "!=", "<=", ">="].contains(&text);
        let is_variable = self.is_name(anchor) && self.chain_start(anchor) == anchor;
        let operator = anchor + usize::from(is_variable);
        is_assignment(self.text(operator)).then_some(operator)
    }

    /// Stores are on the left of an assignment, and mere loads on the right.
    fn assigned(&self, operator: usize, part: &ColumnMeasures) -> Range<usize> {
        let mut end = operator + 1;
        while !matches!(self.text(end), "" | ";" | "," | ")" | "]" | "{" | "}") {
            end = self.link_end(end).unwrap_or(end + 1);
        }
        let (start, measures) = (self.value_start(operator), &part.measures);
        let Counts { loads, stores } = measures.counts.unwrap_or_default();
        let is_update = self.text(operator) != "=" && loads <= stores;
        match (loads, stores) {
            (_, 0) if self.text(operator) == "=" || !self.is_memory(&(start..operator)) => {
                operator + 1..end
            }
            (0, _) => start..operator,
            (_, 1..) if is_update => start..operator,
            _ => start..end,
        }
    }

    /// The start of the value that ends before `token`.
    fn value_start(&self, token: usize) -> usize {
        let mut start = token;
        start -= usize::from(matches!(self.before(start), "++" | "--"));
        if self.ends_value(start.wrapping_sub(1)) {
            start = self.chain_start(start - 1);
        }
        while self.before(start) == "*" && !self.ends_value(start.wrapping_sub(2)) {
            start -= 1;
        }
        start
    }

    fn is_memory(&self, tokens: &Range<usize>) -> bool {
        self.text(tokens.start) == "*"
            || tokens.clone().any(|token| matches!(self.text(token), "[" | "." | "->"))
    }

    /// The access that was folded into an operator or a keyword: the operand in memory that has no
    /// column of its own, or else the whole operation.
    fn operand(&self, operator: usize, claimed: &[Range<usize>]) -> Option<Range<usize>> {
        let after = operator + 1 + usize::from(matches!(self.text(operator + 1), "<" | ">"));
        let mut sides = vec![self.value_start(operator)..operator, after..self.value_end(after)];
        if self.text(operator) == "?" {
            let colon = (after..self.spans.len()).find(|&token| self.text(token) == ":");
            sides.extend(colon.map(|colon| colon + 1..self.value_end(colon + 1)));
        }
        let mut open = sides.iter().filter(|side| self.is_memory(side) && !claimed.contains(side));
        match (open.next(), open.next()) {
            (Some(side), None) => Some(side.clone()),
            _ if matches!(self.text(operator), "{" | "}" | ";") => None,
            _ => Some(sides[0].start..sides[sides.len() - 1].end),
        }
    }
}
