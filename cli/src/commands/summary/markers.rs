//! Replaces the part of a Markdown file between two marker lines, and no other byte.

use anyhow::{Result, bail, ensure};

pub const START: &str = "<!-- memlens:summary:start -->";
pub const END: &str = "<!-- memlens:summary:end -->";
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// A file, less what lies between its markers.
pub struct Surroundings {
    before: Vec<u8>,
    after: Vec<u8>,
    newline: &'static str,
    pub had_markers: bool,
}

/// Whether a line is a start or an end marker, however it is punctuated: `<!-- BEGIN memlens -->`
/// and `<!-- /memlens summary -->` will do.
fn is_start(line: &str) -> Option<bool> {
    let inside = line.strip_prefix("<!--")?.strip_suffix("-->")?.trim().to_lowercase();
    let words: Vec<_> =
        inside.split([' ', ':', '-', '_', '/']).filter(|it| !it.is_empty()).collect();
    let is_known =
        |word: &&str| ["memlens", "summary", "runs", "start", "begin", "end"].contains(word);
    (words.contains(&"memlens") && words.iter().all(is_known))
        .then(|| !words.contains(&"end") && !inside.starts_with('/'))
}

/// The backticks or tildes with which a line opens or closes a block of code.
fn fence(line: &str) -> Option<&str> {
    let mark = line.chars().next().filter(|mark| "`~".contains(*mark))?;
    let rest = line.trim_start_matches(mark);
    Some(&line[..line.len() - rest.len()]).filter(|fence| fence.len() >= 3 && !rest.contains('`'))
}

impl Surroundings {
    /// A file with no markers gets them at its end. Those in blocks of code are only examples.
    pub fn of(file: &[u8]) -> Result<Self> {
        ensure!(!file.contains(&0), "it is not UTF-8 text");
        let (mut starts, mut ends) = (Vec::new(), Vec::new());
        let mut open_fence: Option<(usize, String)> = None;
        let mut offset = if file.starts_with(BYTE_ORDER_MARK) { BYTE_ORDER_MARK.len() } else { 0 };
        for (number, bytes) in (1..).zip(file[offset..].split_inclusive(|&byte| byte == b'\n')) {
            let line = String::from_utf8_lossy(bytes);
            let line = line.trim();
            match (&open_fence, fence(line), is_start(line)) {
                (Some((_, open)), Some(fence), _) if fence == line && fence.starts_with(open) => {
                    open_fence = None
                }
                (None, Some(fence), _) => open_fence = Some((number, fence.into())),
                (None, None, Some(true)) => starts.push((number, offset + bytes.len())),
                (None, None, Some(false)) => ends.push((number, offset)),
                _ => {}
            }
            offset += bytes.len();
        }
        let newline_of = |text: &[u8]| match text.iter().rposition(|&byte| byte == b'\n') {
            Some(at) if text[..at].ends_with(b"\r") => "\r\n",
            _ => "\n",
        };
        match (&starts[..], &ends[..], open_fence) {
            (&[(_, start)], &[(_, end)], _) if start <= end => {
                let (before, after) = (file[..start].to_vec(), file[end..].to_vec());
                Ok(Self { newline: newline_of(&before), before, after, had_markers: true })
            }
            ([], [], Some((line, _))) => bail!("the block of code at line {line} is never closed"),
            ([], [], None) => {
                let newline = newline_of(file);
                let gap = match file.strip_prefix(BYTE_ORDER_MARK).unwrap_or(file).last() {
                    None => 0,
                    Some(b'\n') => 1,
                    Some(_) => 2,
                };
                let heading = format!("{}{START}{newline}", newline.repeat(gap));
                let after = format!("{END}{newline}").into_bytes();
                Ok(Self {
                    before: [file, heading.as_bytes()].concat(),
                    after,
                    newline,
                    had_markers: false,
                })
            }
            _ => bail!(
                "it must have one line {START} and, below it, one line {END}. It has {} and {}",
                places("start", &starts),
                places("end", &ends)
            ),
        }
    }

    /// Blank lines round the table let every Markdown dialect see it.
    pub fn around(&self, table: &str) -> Vec<u8> {
        let table = format!("\n{table}\n").replace('\n', self.newline);
        [&self.before, table.as_bytes(), &self.after].concat()
    }
}

fn places(kind: &str, markers: &[(usize, usize)]) -> String {
    let lines: Vec<_> = markers.iter().take(5).map(|marker| marker.0.to_string()).collect();
    match markers.len() {
        0 => format!("no {kind} marker"),
        1 => format!("its {kind} marker at line {}", lines[0]),
        _ => format!("{kind} markers at lines {}", lines.join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn updated(file: &str) -> String {
        String::from_utf8(Surroundings::of(file.as_bytes()).unwrap().around("T\n")).unwrap()
    }

    #[test]
    fn markers_in_code_and_in_prose_are_only_examples() {
        let file = format!("````\n```\n{START}\n````\nPut `{END}` last.");
        assert_eq!(updated(&file), format!("{file}\n\n{START}\n\nT\n\n{END}\n"));
    }

    #[test]
    fn any_file_is_refused_or_keeps_its_text_and_settles_at_once() {
        let lines = [START, END, "<!-- BEGIN memlens -->\r", "<!-- /memlens -->", "```", "é\r", ""];
        for number in 0..lines.len().pow(4) {
            let line = |place: u32| lines[number / lines.len().pow(place) % lines.len()];
            let file = format!("\u{feff}{}", [0, 1, 2, 3].map(line).join("\n"));
            if let Ok(surroundings) = Surroundings::of(file.as_bytes()) {
                let once = updated(&file);
                assert_eq!(updated(&once), once);
                assert!(surroundings.had_markers || once.starts_with(&file), "{file:?}");
            }
        }
    }
}
