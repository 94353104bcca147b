//! Completes the names of views and columns, and asks for more lines until a statement ends.

use memlens_store::sql::split_statements;
use rustyline::validate::{ValidationContext, ValidationResult, Validator};
use std::collections::BTreeSet;

/// The words of an input that is meant for the shell itself.
pub fn as_command(input: &str) -> Option<Vec<&str>> {
    let input = input.trim().trim_end_matches(';');
    let bare = ["quit", "exit", "help"].contains(&input).then_some(input);
    Some(input.strip_prefix(['.', '\\']).or(bare)?.split_whitespace().collect())
}

pub struct Helper {
    pub words: BTreeSet<String>,
}

impl rustyline::completion::Completer for Helper {
    type Candidate = String;

    fn complete(
        &self,
        line: &str,
        cursor: usize,
        _: &rustyline::Context<'_>,
    ) -> rustyline::Result<(usize, Vec<String>)> {
        let start =
            line[..cursor].trim_end_matches(|c: char| c.is_alphanumeric() || c == '_').len();
        let prefix = line[start..cursor].to_lowercase();
        Ok((start, self.words.iter().filter(|word| word.starts_with(&prefix)).cloned().collect()))
    }
}

impl Validator for Helper {
    fn validate(&self, context: &mut ValidationContext<'_>) -> rustyline::Result<ValidationResult> {
        let input = context.input();
        let is_whole = as_command(input).is_some() || split_statements(input).unfinished.is_none();
        Ok(if is_whole { ValidationResult::Valid(None) } else { ValidationResult::Incomplete })
    }
}

impl rustyline::hint::Hinter for Helper {
    type Hint = String;
}

impl rustyline::highlight::Highlighter for Helper {}

impl rustyline::Helper for Helper {}
