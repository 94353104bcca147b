//! Splits a script at its semicolons, so that each statement gives its own result and a shell
//! knows when to ask for another line.

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Script<'a> {
    /// Without their semicolons. Those that are only comments are left out.
    pub complete: Vec<&'a str>,
    /// What follows the last semicolon, if it is more than comments.
    pub unfinished: Option<&'a str>,
}

pub fn split_statements(text: &str) -> Script<'_> {
    let mut script = Script::default();
    let (mut start, mut position) = (None, 0);
    while position < text.len() {
        let rest = &text[position..];
        let (length, is_code) = token(rest);
        if rest.starts_with(';') {
            script.complete.extend(start.take().map(|start| text[start..position].trim_end()));
        } else if is_code {
            start.get_or_insert(position);
        }
        position += length;
    }
    script.unfinished = start.map(|start| text[start..].trim_end());
    script
}

/// DuckDB answers these with a placeholder, which would spoil the JSON or CSV of the query after.
pub fn is_silent(statement: &str) -> bool {
    const SILENT: &str =
        "ALTER ATTACH BEGIN COMMIT COPY CREATE DETACH DROP LOAD RESET ROLLBACK SET USE";
    let first = &statement[..token(statement).0.min(statement.len())];
    let is = |words: &str| words.split(' ').any(|word| word.eq_ignore_ascii_case(first));
    is(SILENT) || (is("DELETE INSERT UPDATE") && !statement.to_uppercase().contains("RETURNING"))
}

/// The length of the first token, and whether it is more than space or a comment. An unclosed
/// quote or comment takes all the rest.
fn token(text: &str) -> (usize, bool) {
    let through = |from: usize, end: &str| text[from..].find(end).map(|at| from + at + end.len());
    let is_word = |c: char| c.is_alphanumeric() || c == '_';
    let word_end =
        |from: usize| text[from..].find(|c| !is_word(c)).map_or(text.len(), |at| from + at);
    let (end, is_code) = match text.chars().next().unwrap_or(' ') {
        _ if text.starts_with("--") => (through(2, "\n"), false),
        _ if text.starts_with("/*") => {
            let end = comment_end(text);
            (end, end.is_none())
        }
        'e' | 'E' if text[1..].starts_with('\'') => (escaped_string_end(text), true),
        '\'' | '"' => (through(1, &text[..1]), true),
        '$' if text[word_end(1)..].starts_with('$') => {
            let tag = &text[..=word_end(1)];
            (through(tag.len(), tag), true)
        }
        first if is_word(first) => (Some(word_end(0)), true),
        first => (Some(first.len_utf8()), !first.is_whitespace()),
    };
    (end.unwrap_or(text.len()), is_code)
}

fn comment_end(text: &str) -> Option<usize> {
    let (mut depth, mut position) = (1, 2);
    while depth > 0 {
        let (change, length) = match text.as_bytes().get(position..position + 2)? {
            b"/*" => (1, 2),
            b"*/" => (-1, 2),
            _ => (0, 1),
        };
        depth += change;
        position += length;
    }
    Some(position)
}

fn escaped_string_end(text: &str) -> Option<usize> {
    let mut position = 2;
    loop {
        match text.as_bytes().get(position..)? {
            [b'\\', ..] | [b'\'', b'\'', ..] => position += 2,
            [b'\'', ..] => return Some(position + 1),
            _ => position += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn semicolons_in_quotes_and_comments_do_not_split() {
        for statement in [
            "SELECT 'a;''b;'",
            "SELECT 1 AS \"é;\"",
            "SELECT $$a;b$$, $x$ $$; $x$",
            r"SELECT E'\';', date'\'",
            "SELECT /* a; /* b; */ c; */ 1",
            "SELECT -- it's;\n1",
        ] {
            let text = format!("{statement};; SELECT 2");
            let expected = Script { complete: vec![statement], unfinished: Some("SELECT 2") };
            assert_eq!(split_statements(&text), expected);
        }
    }

    #[test]
    fn comments_alone_are_no_statement() {
        assert_eq!(split_statements(" -- a\n/* b */ ; -- c"), Script::default());
    }

    #[test]
    fn unclosed_tokens_are_unfinished() {
        for text in ["SELECT 'a;", "/* a;", r"SELECT e'\", "SELECT $a$;", "SELECT $"] {
            assert_eq!(split_statements(text), Script { complete: vec![], unfinished: Some(text) });
        }
    }
}
