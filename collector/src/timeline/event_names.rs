//! What the name of an event says about the phase that follows it.

/// The name of the phase that an event starts. One such as `End` or `LoadEnd` starts none.
pub fn phase_after(event: &str) -> Option<&str> {
    match without_word(event, &["start", "begin"]) {
        _ if without_word(event, &["end", "done", "stop"]).is_some() => None,
        Some("ModelLoad") => Some("Load"),
        Some("Decoding") => Some("Decode"),
        Some("") | None => Some(event),
        stem => stem,
    }
}

/// What is left of `name` if its first or last word is one of `words`. `Backend` has no word `end`.
fn without_word<'a>(name: &'a str, words: &[&str]) -> Option<&'a str> {
    let is_separator = |c: char| !c.is_alphanumeric();
    words.iter().find_map(|word| {
        let last = name.len().checked_sub(word.len()).and_then(|at| name.split_at_checked(at));
        let last = last.filter(|(rest, last)| {
            let is_camel =
                last.starts_with(char::is_uppercase) && !rest.ends_with(char::is_uppercase);
            last.eq_ignore_ascii_case(word)
                && (is_camel || rest.is_empty() || rest.ends_with(is_separator))
        });
        let first = name.split_at_checked(word.len());
        let first = first.filter(|(first, rest)| {
            first.eq_ignore_ascii_case(word) && rest.starts_with([' ', ':'])
        });
        Some(last.map(|(rest, _)| rest).or(first.map(|(_, rest)| rest))?.trim_matches(is_separator))
    })
}
