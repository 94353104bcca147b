//! Tables with a header: columns by name, any usual separator, title lines above.
//!
//! The `csv` crate splits `a, "x,y"` in three, drops quotes from Tracy's `"say "hi" now"`, and puts
//! no bound on an unclosed quote.

use super::lines::{Line, Lines, MAX_LINE_BYTES};
use super::number::{integer_field, unformatted};
use crate::{BadRow, Input, Result, RowError, Rows};
use std::borrow::Cow;
use std::ops::Range;

/// How far down the header may be.
pub const MAX_TITLE_LINES: usize = 30;
const SEPARATORS: [u8; 4] = *b",;\t|";
/// Four times what a spreadsheet holds.
const MAX_FIELDS: usize = 1 << 16;
const MAX_TITLE_CHARS: usize = 4096;
/// A quote after more spaces than this is an ordinary character.
const MAX_INDENT: usize = 3;

/// What people call a row that they add in a spreadsheet.
pub fn is_sum_name(name: &str) -> bool {
    ["total", "sum", "grand total"].iter().any(|sum| name.eq_ignore_ascii_case(sum))
}

#[derive(Debug, Clone)]
pub struct Header {
    pub separator: u8,
    /// As the file spells them, trimmed.
    pub names: Vec<String>,
}

#[derive(Debug, Clone, Copy)]
pub struct Column<'n> {
    /// `None` if the file lacks the column, whose fields then read as empty.
    pub index: Option<usize>,
    pub name: &'n str,
}

/// Case, spaces and punctuation do not tell names apart.
fn key(name: &str) -> impl Iterator<Item = u8> {
    let matters = |c: &u8| c.is_ascii_alphanumeric() || *c == b'%' || !c.is_ascii();
    name.bytes().filter(matters).map(|c| c.to_ascii_lowercase())
}

impl Header {
    /// `None` unless the line has all the required columns.
    pub fn parse(line: &str, required: &[&str]) -> Option<Self> {
        let mut fields = Vec::new();
        let headers = SEPARATORS.into_iter().rev().map(|separator| {
            split(line, separator, &mut fields);
            let name = |field: &Range<usize>| unquote(&line[field.clone()]).trim().into();
            Self { separator, names: fields.iter().map(name).collect() }
        });
        let complete = headers.filter(|header| required.iter().all(|name| header.has(name)));
        complete.max_by_key(|header| header.names.len())
    }

    pub fn column<'n>(&self, name: &'n str) -> Column<'n> {
        Column { index: self.names.iter().position(|own| key(own).eq(key(name))), name }
    }

    /// The first of these names that the file has.
    pub fn any_column<'n>(&self, names: &[&'n str]) -> Column<'n> {
        let found = names.iter().map(|name| self.column(name)).find(|c| c.index.is_some());
        found.unwrap_or(Column { index: None, name: names.first().unwrap_or(&"") })
    }

    pub fn has(&self, name: &str) -> bool {
        self.column(name).index.is_some()
    }
}

pub struct Csv {
    pub header: Header,
    /// The lines above the header that are not blank.
    pub titles: Vec<String>,
    /// For a producer whose rows are not CSV.
    pub lines: Lines,
    header_line: String,
    fields: Vec<Range<usize>>,
    /// A record of several lines.
    joined: String,
}

impl Csv {
    /// Reads up to the first line that has all the required columns.
    pub fn open(input: &mut Input, required: &[&str]) -> Result<Self> {
        let (mut lines, mut titles) = (Lines::open(input)?, Vec::new());
        while titles.len() < MAX_TITLE_LINES
            && let Some(line) = lines.read()?
        {
            if let Some(header) = Header::parse(line.text, required) {
                let (header_line, fields, joined) = (line.text.into(), Vec::new(), String::new());
                return Ok(Self { header, titles, lines, header_line, fields, joined });
            }
            if !line.text.trim().is_empty() {
                titles.push(line.text.chars().take(MAX_TITLE_CHARS).collect());
            }
        }
        Err(input.error(format!("no header has the columns {}", required.join(", "))))
    }

    /// Whether a line is blank, only separators, or the header again.
    #[inline]
    pub fn is_filler(&self, line: &str) -> bool {
        let is_empty = |c: u8| c == self.header.separator || c == b'"' || c <= b' ';
        line.bytes().all(is_empty) || line == self.header_line
    }

    /// Gives `take` each row that is not filler, and rejects those that it finds bad. A quoted
    /// field may span lines.
    pub fn each_record(
        &mut self,
        rows: &mut Rows<'_>,
        mut take: impl FnMut(&Record<'_>, &mut Rows<'_>) -> Result<(), RowError>,
    ) -> Result<()> {
        let separator = self.header.separator;
        while self.lines.advance()? {
            let mut line = self.lines.current();
            if self.is_filler(line.text) {
                continue;
            }
            if !split(line.text, separator, &mut self.fields) {
                let (number, is_ended) = (line.number, self.join()?);
                split(&self.joined, separator, &mut self.fields);
                line = Line { text: &self.joined, number, is_ended, file: &self.lines.name };
            }
            let record = Record { line, fields: &self.fields, header: &self.header };
            line.report(take(&record, rows), rows)?;
        }
        Ok(())
    }

    /// Gathers lines until the open quote closes. False if the file ends first.
    fn join(&mut self) -> Result<bool> {
        let first = self.lines.current().number;
        self.lines.current().text.clone_into(&mut self.joined);
        while let Some(line) = self.lines.read()? {
            self.joined.push('\n');
            self.joined.push_str(line.text);
            if self.joined.len() > MAX_LINE_BYTES {
                return Err(Line { number: first, ..line }.error("a quote is never closed"));
            }
            if split(&format!("\"{}", line.text), self.header.separator, &mut self.fields) {
                return Ok(true);
            }
        }
        Ok(false)
    }
}

/// False if the line ends inside quotes. A quote counts only at the start of a field.
#[inline]
pub fn split(line: &str, separator: u8, fields: &mut Vec<Range<usize>>) -> bool {
    let (bytes, mut start, mut at) = (line.as_bytes(), 0, 0);
    fields.clear();
    // Fields are too short for `memchr` to pay, so a line without quotes goes a word at a time.
    if bytes.len() < MAX_FIELDS && memchr::memchr(b'"', bytes).is_none() {
        for &word in bytes.as_chunks().0 {
            let mut found = matching_bytes(word, separator);
            while found != 0 {
                let end = at + found.trailing_zeros() as usize / 8;
                fields.push(start..end);
                (start, found) = (end + 1, found & (found - 1));
            }
            at += word.len();
        }
    }
    while at < bytes.len() && fields.len() < MAX_FIELDS {
        if bytes[at] == separator {
            fields.push(start..at);
            start = at + 1;
        } else if bytes[at] == b'"'
            && at - start <= MAX_INDENT
            && bytes[start..at].trim_ascii().is_empty()
        {
            let Some(closing) = closing_quote(bytes, at) else {
                fields.push(start..bytes.len());
                return false;
            };
            at = closing;
        }
        at += 1;
    }
    fields.push(start..bytes.len());
    true
}

/// The top bit of each byte that is `wanted`.
#[inline]
fn matching_bytes(word: [u8; 8], wanted: u8) -> u64 {
    const LOW_BITS: u64 = u64::from_le_bytes([0x7f; 8]);
    let differs = u64::from_le_bytes(word) ^ u64::from_le_bytes([wanted; 8]);
    !(((differs & LOW_BITS) + LOW_BITS) | differs | LOW_BITS)
}

/// A doubled quote stands for itself.
fn closing_quote(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr(b'"', &bytes[at + 1..])? + 1;
        if bytes.get(at + 1) != Some(&b'"') {
            return Some(at);
        }
        at += 1;
    }
}

/// Tracy puts quotes around a text without doubling those inside it, so they are halved only if
/// all are doubled.
#[inline]
fn unquote(field: &str) -> Cow<'_, str> {
    match field.trim_ascii().strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if inner.contains('"') && !inner.replace("\"\"", "").contains('"') => {
            inner.replace("\"\"", "\"").into()
        }
        inner => inner.unwrap_or(field).into(),
    }
}

pub struct Record<'a> {
    pub line: Line<'a>,
    pub fields: &'a [Range<usize>],
    pub header: &'a Header,
}

impl<'a> Record<'a> {
    /// Fails if the row has fewer fields than the header.
    pub fn require_whole(&self) -> Result<(), BadRow> {
        let (count, width) = (self.fields.len(), self.header.names.len());
        if count < width { Err(BadRow::TooFewFields { count, width }) } else { Ok(()) }
    }

    /// As it is written; empty if the row lacks it.
    #[inline]
    pub fn raw(&self, column: Column<'_>) -> &'a str {
        let field = column.index.and_then(|index| self.fields.get(index));
        field.map_or("", |field| &self.line.text[field.clone()])
    }

    /// Unquoted, with its spaces.
    #[inline]
    pub fn untrimmed(&self, column: Column<'_>) -> Cow<'a, str> {
        unquote(self.raw(column))
    }

    /// Unquoted and trimmed.
    #[inline]
    pub fn text(&self, column: Column<'_>) -> Cow<'a, str> {
        match self.untrimmed(column) {
            Cow::Borrowed(text) => text.trim_ascii().into(),
            Cow::Owned(text) => text.trim_ascii().to_owned().into(),
        }
    }

    /// `None` for an empty field, or a usual spelling of one.
    #[inline]
    pub fn optional<T>(
        &self,
        column: Column<'_>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>, BadRow> {
        let text = self.text(column);
        if let Some(value) = parse(&text) {
            return Ok(Some(value));
        }
        let blanks = ["", "-", "nan", "-nan", "n/a", "na", "null", "none"];
        if blanks.iter().any(|blank| text.eq_ignore_ascii_case(blank)) {
            return Ok(None);
        }
        let value = unformatted(&text, self.header.separator).and_then(|plain| parse(&plain));
        value.map(Some).ok_or_else(|| BadRow::unreadable(&text, column.name))
    }

    #[inline]
    pub fn required<T>(
        &self,
        column: Column<'_>,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<T, BadRow> {
        self.optional(column, parse)?.ok_or_else(|| BadRow::Missing(column.name.into()))
    }

    #[inline]
    pub fn integer(&self, column: Column<'_>) -> Result<i64, BadRow> {
        let parse = |text: &str| integer_field(text, self.header.separator);
        self.raw(column).parse().or_else(|_| self.required(column, parse))
    }

    pub fn unsigned(&self, column: Column<'_>) -> Result<u64, BadRow> {
        self.integer(column)?.try_into().map_err(|_| BadRow::Negative(column.name.into()))
    }
}
