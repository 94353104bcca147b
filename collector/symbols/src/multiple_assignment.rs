//! Pairs the variables and the values of `a, b := f(), g()` and `let (a, b) = (f(), g())`.

use memlens_rows::tokens::{Tokens, is_word, nesting};

/// Where a variable begins in the line, and where its value does.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Assignment {
    pub variable: usize,
    pub value: usize,
}

/// Empty unless the line assigns as many values to several variables.
pub fn assignments(line: &str) -> Vec<Assignment> {
    let tokens = Tokens::of(line);
    let Some(equals) = (0..tokens.spans.len()).find(|&token| tokens.text(token) == "=") else {
        return Vec::new();
    };
    let is_tuple =
        tokens.text(0) == "let" && tokens.text(1) == "(" && tokens.text(equals + 1) == "(";
    let [variables, values] = if is_tuple {
        [items(&tokens, 2, equals), items(&tokens, equals + 2, tokens.spans.len())]
    } else {
        [
            items(&tokens, (tokens.text(0) == "var").into(), equals),
            items(&tokens, equals + 1, tokens.spans.len()),
        ]
    };
    let variables = Vec::from_iter(
        variables.into_iter().map(|token| token + usize::from(tokens.text(token) == "mut")),
    );
    // In `int a, b = 1, c` the first item is a declaration.
    let is_variable = |&token: &usize| {
        tokens.text(token).starts_with(is_word)
            && matches!(tokens.text(token + 1), "," | ")" | ":" | "=" | "." | "[")
    };
    if variables.len() < 2 || variables.len() != values.len() || !variables.iter().all(is_variable)
    {
        return Vec::new();
    }
    let start = |token: usize| tokens.spans[token].start;
    variables
        .into_iter()
        .zip(values)
        .map(|(variable, value)| Assignment { variable: start(variable), value: start(value) })
        .collect()
}

/// The first token of each item of the list that begins at `first`.
fn items(tokens: &Tokens<'_>, first: usize, end: usize) -> Vec<usize> {
    let (mut items, mut depth) = (Vec::new(), 0);
    for token in first..end {
        if depth == 0 && (token == first || tokens.before(token) == ",") {
            items.push(token);
        }
        depth += nesting(tokens.text(token));
        if depth < 0 {
            break;
        }
    }
    items
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_value_has_its_variable() {
        let pairs = |line: &str| {
            Vec::from_iter(
                assignments(line)
                    .iter()
                    .map(|it| format!("{}{}", &line[it.variable..][..1], &line[it.value..][..1])),
            )
        };
        assert_eq!(pairs("a, b := f(1, 2), g([]int{3, 4})"), ["af", "bg"]);
        assert_eq!(pairs("let (a, mut b): (A, B) = (f(1, 2), g![0; 9]);"), ["af", "bg"]);
        for line in
            ["a, err := f(1, 2)", "int a, b = f(), c;", "a = f(1, 2);", "let (a, b) = f();", "="]
        {
            assert!(pairs(line).is_empty(), "{line}");
        }
    }
}
