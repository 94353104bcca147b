//! Keeps text from programs, debug info and users from acting on whatever displays it.

use itertools::Itertools;
use std::borrow::Cow;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Control characters, and those that reorder the text around them.
pub fn is_unsafe(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line that a terminal shows as it is.
pub fn printable(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe) {
        return text.into();
    }
    let mut escaped = String::new();
    for c in text.chars() {
        match c {
            '\n' | '\r' | '\t' => escaped.extend(c.escape_default()),
            c if c.is_ascii_control() => escaped += &format!("\\x{:02x}", c as u32),
            c if is_unsafe(c) => escaped.extend(c.escape_unicode()),
            c => escaped.push(c),
        }
    }
    escaped.into()
}

/// Like [`printable`], but it keeps the line breaks.
pub fn printable_lines(text: &str) -> String {
    text.lines().map(printable).join("\n")
}

pub fn markdown(text: &str) -> String {
    let characters: Vec<char> = printable(text).chars().collect();
    let is_word = |at: usize| characters.get(at).is_some_and(|c| c.is_alphanumeric());
    let mut escaped = String::new();
    for (at, &c) in characters.iter().enumerate() {
        let inside_word = is_word(at.wrapping_sub(1)) && is_word(at + 1);
        if "\\`*[]<>|&~$#".contains(c) || (c == '_' && !inside_word) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

pub fn trim_end(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    fitting(text.chars(), width).into_iter().chain(['…']).collect()
}

pub fn trim_start(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    ['…'].into_iter().chain(fitting(text.chars().rev(), width).into_iter().rev()).collect()
}

/// The first characters that leave a column free for an ellipsis.
fn fitting(characters: impl Iterator<Item = char>, width: usize) -> Vec<char> {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used < width
    };
    characters.take_while(fits).collect()
}

/// Breaks at spaces, or between the items of a list such as `L1 9 % · DRAM 91 %`. A piece that is
/// too long gets a line of its own.
pub fn wrap(text: &str, width: Option<usize>) -> Vec<String> {
    let mut lines: Vec<String> = Vec::new();
    let is_list = text.contains(" · ")
        && text.split(" · ").all(|item| width.is_none_or(|width| item.width() <= width));
    let gap = if is_list { " · " } else { " " };
    for word in text.split(gap) {
        match lines.last_mut() {
            Some(line)
                if width.is_none_or(|width| line.width() + gap.width() + word.width() <= width) =>
            {
                line.push_str(gap);
                line.push_str(word);
            }
            _ => lines.push(word.into()),
        }
    }
    lines
}

pub fn expand_tabs(line: &str) -> String {
    let mut expanded = String::new();
    for (position, piece) in line.split('\t').enumerate() {
        if position > 0 {
            expanded += &" ".repeat(4 - expanded.width() % 4);
        }
        expanded += piece;
    }
    expanded
}

/// For the content of an HTML or SVG element, or a quoted attribute.
pub fn escaped(text: &str) -> String {
    let text = printable(text).replace('&', "&amp;").replace('"', "&quot;");
    text.replace('<', "&lt;").replace('>', "&gt;").replace(['\u{fffe}', '\u{ffff}'], "?")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn control_characters_are_spelled_out() {
        assert_eq!(printable("é\x1b[2J\n\u{9b}\u{202e}"), r"é\x1b[2J\n\u{9b}\u{202e}");
    }

    #[test]
    fn markdown_leaves_identifiers_readable() {
        assert_eq!(markdown("cost_ns _start a|b <T>"), r"cost_ns \_start a\|b \<T\>");
    }

    #[test]
    fn trimming_counts_columns_not_characters() {
        assert_eq!(trim_end("日本語の名前", 6), "日本…");
        assert_eq!(trim_start("src/main.c:12", 8), "…in.c:12");
        assert_eq!(trim_end("exact", 5), "exact");
    }

    #[test]
    fn wrapping_fills_lines() {
        assert_eq!(wrap("aa bb cc toolongword", Some(5)), ["aa bb", "cc", "toolongword"]);
        assert_eq!(wrap("a 1 · b 2 · c 3", Some(13)), ["a 1 · b 2", "c 3"]);
    }

    #[test]
    fn tabs_go_to_the_next_stop() {
        assert_eq!(expand_tabs("\tab\tc"), "    ab  c");
    }
}
