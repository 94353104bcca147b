//! Lays out a hover as Markdown or plain text. Names and paths are the user's, and stay text.

use tower_lsp_server::ls_types::{MarkupContent, MarkupKind};

pub struct Markup {
    is_plain: bool,
    lines: Vec<String>,
}

impl Markup {
    pub fn new(is_plain: bool) -> Self {
        Self { is_plain, lines: Vec::new() }
    }

    pub fn line(&mut self, text: &str) {
        self.wrap("", text);
    }

    pub fn bold(&mut self, text: &str) {
        self.wrap("**", text);
    }

    pub fn italic(&mut self, text: &str) {
        self.wrap("*", text);
    }

    /// Source text, in a span whose fence is longer than any run of backticks in it.
    pub fn code(&mut self, text: &str) {
        let text = text.replace(char::is_control, " ");
        let longest = text.split(|character| character != '`').map(str::len).max().unwrap_or(0);
        let (fence, space) = ("`".repeat(longest + 1), if longest > 0 { " " } else { "" });
        self.lines.push(if self.is_plain {
            text
        } else {
            format!("{fence}{space}{text}{space}{fence}")
        });
    }

    /// Puts a line before all others.
    pub fn lead_with(&mut self, text: &str) {
        self.line(text);
        self.lines.rotate_right(1);
    }

    pub fn finish(self) -> MarkupContent {
        if self.is_plain {
            MarkupContent { kind: MarkupKind::PlainText, value: self.lines.join("\n") }
        } else {
            // Two spaces keep a line break without starting a paragraph.
            MarkupContent { kind: MarkupKind::Markdown, value: self.lines.join("  \n") }
        }
    }

    fn wrap(&mut self, mark: &str, text: &str) {
        let text = text.replace(char::is_control, " ");
        self.lines.push(if self.is_plain {
            text
        } else {
            format!("{mark}{}{mark}", escape(text.trim()))
        });
    }
}

/// Escapes no more than it must, because some editors show the backslashes.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for (at, character) in text.char_indices() {
        let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
        let is_markup = match character {
            '\\' | '`' | '*' | '[' | ']' | '&' | '~' | '|' | '$' | '@' => true,
            '<' => !after.starts_with("1 %"),
            '_' => {
                !(before.ends_with(char::is_alphanumeric)
                    && after.starts_with(char::is_alphanumeric))
            }
            // These would make a link of a bare address.
            ':' => after.starts_with("//"),
            '.' => before.ends_with("www"),
            '#' | '>' | '-' | '+' | '=' => before.is_empty(),
            _ => false,
        };
        escaped.extend(is_markup.then_some('\\'));
        escaped.push(character);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_cannot_become_markup() {
        let mut markup = Markup::new(false);
        markup.bold("Vec<T>::operator*[a](b) __x_y\n# `z` ");
        markup.line("L1 <1 % · MADV_HUGEPAGE");
        let expected =
            "**Vec\\<T>::operator\\*\\[a\\](b) \\_\\_x_y # \\`z\\`**  \nL1 <1 % · MADV_HUGEPAGE";
        assert_eq!(markup.finish().value, expected);
    }
}
