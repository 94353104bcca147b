//! Finds the variables and fields that a line of C, C++ or Rust names, and gives them their types.
//!
//! The text says which, and the debug info what they are. Locations of variables would not do: an
//! optimized loop walks an array with a pointer that belongs to no variable.

use super::dwarf::{Shape, Type};
use memlens_rows::tokens::{Tokens, is_word};
use memlens_rows::{Expression, Field};

const MAX_TEXT_BYTES: usize = 60;

/// Gives the type of a name, and whether it is a global.
pub type Names<'n, 'a> = &'n mut dyn FnMut(&str) -> Option<(Type<'a>, bool)>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Step<'t> {
    Field(&'t str),
    Index,
}

/// A name and what follows it, such as `rows[i]->cells`. Each part comes with its end in the line.
#[derive(Debug, PartialEq, Eq)]
pub(super) struct Chain<'t> {
    pub start: usize,
    pub root: &'t str,
    steps: Vec<(Step<'t>, usize)>,
}

pub(super) fn chains(line: &str) -> Vec<Chain<'_>> {
    let tokens = Tokens::of(line);
    let chain = |at: usize| {
        let (root, start) = (tokens.text(at), tokens.spans[at].start);
        let is_name = root.starts_with(|first: char| is_word(first) && !first.is_ascii_digit());
        let is_member = matches!(tokens.before(at), "." | "->");
        (is_name && !is_member).then(|| Chain { start, root, steps: steps(&tokens, at) })
    };
    (0..tokens.spans.len()).filter_map(chain).collect()
}

/// Those that follow the token `last`.
fn steps<'t>(tokens: &Tokens<'t>, mut last: usize) -> Vec<(Step<'t>, usize)> {
    let next = || {
        let (name, is_method) =
            (tokens.text(last + 2), matches!(tokens.text(last + 3), "(" | "::"));
        let (step, end) = match tokens.text(last + 1) {
            "." | "->" if name.starts_with(is_word) && !is_method => (Step::Field(name), last + 2),
            "[" => (Step::Index, tokens.partner(last + 1)?),
            _ => return None,
        };
        // A range of Rust's gives a slice, not an element.
        let is_slice = (last..end).any(|inner| tokens.text(inner) == "..");
        last = end;
        (!is_slice).then(|| (step, tokens.spans[end].end))
    };
    std::iter::from_fn(next).collect()
}

/// A chain, as far as the types could be followed.
#[derive(Clone)]
pub(super) struct Typed<'a> {
    start: usize,
    pub end: usize,
    pub of: Type<'a>,
    pub field: Option<Field>,
    /// It cannot be held in a register.
    is_in_memory: bool,
}

impl Typed<'_> {
    pub(super) fn expression(self, line: &str) -> Expression {
        let text = &line[self.start..self.end];
        let shown = &text[..text.floor_char_boundary(MAX_TEXT_BYTES)];
        let text = if shown.len() < text.len() { format!("{shown}…") } else { text.into() };
        Expression { text, type_name: self.of.name(), field: self.field }
    }

    /// Whether it is a container or another record, or a reference to one.
    pub(super) fn is_record(&self) -> bool {
        self.of.target().unwrap_or(self.of).shape() == Shape::Record
    }
}

/// The chain's root, and what each further step makes of it.
pub(super) fn follow<'a>(chain: &Chain<'_>, names: Names<'_, 'a>) -> Vec<Typed<'a>> {
    let (start, end) = (chain.start, chain.start + chain.root.len());
    let root = match names(chain.root) {
        Some((of, is_global)) if !is_global => Some((of, None, false)),
        global => match names("this").and_then(|(this, _)| this.field(chain.root)) {
            Some((of, field, _)) => Some((of, Some(field), true)),
            None => global.map(|(of, _)| (of, None, true)),
        },
    };
    let Some((of, field, is_in_memory)) = root else { return Vec::new() };
    let mut all = vec![Typed { start, end, of, field, is_in_memory }];
    for &(step, end) in &chain.steps {
        let last = all[all.len() - 1].clone();
        all.push(match step {
            Step::Index => {
                let Some(of) = last.of.element() else { break };
                // An array within a record is still that field.
                let field = last.field.filter(|_| last.of.shape() == Shape::Array);
                Typed { start, end, of, field, is_in_memory: true }
            }
            Step::Field(name) => {
                let Some((of, field, followed)) = last.of.field(name) else { break };
                let is_in_memory = last.is_in_memory || followed;
                Typed { start, end, of, field: Some(field), is_in_memory }
            }
        });
    }
    all
}

/// Whether the text ends in `operator` as a prefix, rather than between two operands.
fn ends_in_prefix(before: &str, operator: char) -> bool {
    let is_operand = |c: char| c.is_alphanumeric() || "_)]*&>".contains(c);
    let rest = before.strip_suffix(operator).map(str::trim_end);
    rest.is_some_and(|rest| !rest.ends_with(is_operand) || rest.ends_with("return"))
}

/// What the line reads and writes in memory, the nearest to `column` first. If it spells out no
/// access, the pointers and containers that it names.
pub fn accessed(line: &str, column: Option<u32>, names: Names<'_, '_>) -> Vec<Expression> {
    let (mut found, mut handles) = (Vec::new(), Vec::new());
    for chain in chains(line) {
        let Some(mut typed) = follow(&chain, names).pop() else { continue };
        let before = &line[..chain.start];
        if ends_in_prefix(before, '*')
            && let Some(of) = typed.of.target()
        {
            typed = Typed { start: chain.start - 1, of, field: None, is_in_memory: true, ..typed };
        }
        let is_unread = ends_in_prefix(before, '&')
            || line[..typed.start].trim_end_matches([' ', '(']).ends_with("sizeof");
        if !is_unread && typed.is_in_memory {
            found.push(typed);
        } else if !is_unread && typed.of.shape() != Shape::Scalar {
            handles.push(typed);
        }
    }
    let mut found = if found.is_empty() { handles } else { found };
    // Compilers point at the bracket or the arrow, or else at an operator that takes the value.
    let at = column.map_or(0, |column| column as usize - 1);
    found.sort_by_key(|typed| match typed.start..typed.end {
        range if range.contains(&at) => (0, range.len()),
        range if range.start > at => (1, range.start - at),
        range => (2, at - range.end),
    });
    found.into_iter().map(|typed| typed.expression(line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn chains_nest_and_stop_at_methods_strings_and_comments() {
        let line = r#"s += a[p->k].x * v.len() + f("q.r", t.0) /* c[1] */ + w[1..n]; // z"#;
        let text = |chain: &Chain| {
            let end = chain.steps.last().map_or(chain.start + chain.root.len(), |step| step.1);
            &line[chain.start..end]
        };
        let texts: Vec<_> = chains(line).iter().map(text).collect();
        assert_eq!(texts, ["s", "a[p->k].x", "p->k", "v", "f", "t.0", "w", "n"]);
    }

    #[test]
    fn spaces_and_quoted_quotes_do_not_end_a_chain() {
        let found = chains(r#"f("\"", '"', rows [i] -> key)"#);
        let shapes: Vec<_> = found.iter().map(|chain| (chain.root, chain.steps.len())).collect();
        assert_eq!(shapes, [("f", 0), ("rows", 2), ("i", 0)]);
    }

    proptest! {
            #![proptest_config(ProptestConfig { rng_seed: proptest::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]
            #[test]
            fn any_text_is_taken(line in r#"[a1é_.\->\[\]("/*; ]{0,24}"#, column in 1..30u32) {
                for chain in chains(&line) {
                    prop_assert!(line[chain.start..].starts_with(chain.root));
                    prop_assert!(chain.steps.iter().all(|step| line.is_char_boundary(step.1)));
                }
                let found = crate::receiver::receiver(&line, Some(column), None, &mut |_| None);
    prop_assert!(found.is_none_or(|it| line.contains(&it.name)));
            }
        }
}
