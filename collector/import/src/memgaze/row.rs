//! One line of a trace: `ip addr cpu time`, and then what its variant adds.

use crate::text::{MAX_TITLE_LINES, hex};
use crate::{BadRow, Head};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Touch {
    pub address: u64,
    pub cpu: Option<u32>,
    pub time_ns: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Row {
    pub ip: u64,
    pub first: Touch,
    /// MemCAMera's other operand.
    pub second: Option<Touch>,
    pub sample: Option<u64>,
    pub module: Option<u32>,
}

/// Enough that a few titles and bad rows do not decide what a file is.
const DETECTED_LINES: usize = 200;
pub const MODULES_HEADING: &str = "DSO:";
pub const ROWS_HEADING: &str = "TRACE:";

/// The words of a line. Spreadsheets separate them in their own ways.
#[inline]
pub fn fields(line: &str) -> impl Iterator<Item = &[u8]> {
    let separates = |c: &u8| *c <= b' ' || matches!(c, b',' | b';' | b'"');
    line.as_bytes().split(separates).filter(|field| !field.is_empty())
}

#[inline]
pub fn decimal(field: &[u8]) -> Option<u64> {
    let add = |sum: u64, &c: &u8| c.is_ascii_digit().then(|| sum * 10 + u64::from(c - b'0'));
    (1..=19).contains(&field.len()).then(|| field.iter().try_fold(0, add))?
}

/// Each byte's value as a digit. A branch would be mispredicted for every third digit of an address.
const DIGITS: [u8; 256] = {
    let (mut table, mut value) = ([u8::MAX; 256], 0);
    while value < 16 {
        table[b"0123456789abcdef"[value] as usize] = value as u8;
        value += 1;
    }
    table
};

/// The number of up to 16 digits that begins the text, and the rest.
#[inline]
fn leading<const RADIX: u8>(text: &[u8]) -> Option<(u64, &[u8])> {
    let digits = text.iter().take(16).map(|&byte| DIGITS[usize::from(byte)]);
    let add = |(sum, count), digit| (sum * u64::from(RADIX) + u64::from(digit), count + 1);
    let (value, count) = digits.take_while(|&digit| digit < RADIX).fold((0, 0), add);
    (count > 0).then(|| (value, &text[count..]))
}

/// Seconds with a fraction, or else nanoseconds.
#[inline]
fn time(field: &[u8]) -> Option<u64> {
    let Some(point) = field.iter().position(|&c| c == b'.') else { return decimal(field) };
    let (fraction, finer) = field[point + 1..].split_at((field.len() - point - 1).min(9));
    let nanoseconds = decimal(fraction)? * 10u64.pow(9 - fraction.len() as u32);
    let whole = decimal(&field[..point])?.checked_mul(1_000_000_000)?.checked_add(nanoseconds);
    whole.filter(|_| finer.iter().all(u8::is_ascii_digit))
}

#[cold]
fn no(field: &[u8], what: &str) -> BadRow {
    BadRow::unreadable(&String::from_utf8_lossy(field), what)
}

/// A number, or -1 for none.
#[inline]
fn id(field: &[u8], what: &str) -> Result<Option<u32>, BadRow> {
    match decimal(field).and_then(|id| u32::try_from(id).ok()) {
        Some(id) => Ok(Some(id).filter(|&id| id != u32::MAX)),
        None if field == b"-1" => Ok(None),
        None => Err(no(field, what)),
    }
}

#[inline]
fn touch(fields: &[&[u8]]) -> Result<Touch, BadRow> {
    Ok(Touch {
        address: hex(fields[0]).ok_or_else(|| no(fields[0], "hexadecimal address"))?,
        cpu: id(fields[1], "CPU number")?,
        time_ns: time(fields[2]).ok_or_else(|| no(fields[2], "time"))?,
    })
}

impl Row {
    #[inline]
    pub fn parse(line: &str) -> Result<Self, BadRow> {
        Self::parse_usual(line.as_bytes()).map_or_else(|| Self::parse_any(line), Ok)
    }

    /// `0xIP 0xADDR cpu sec.nsec sample` to the letter, in one pass. It saves 7 % of an import.
    #[inline]
    fn parse_usual(line: &[u8]) -> Option<Self> {
        let (ip, rest) = leading::<16>(line.strip_prefix(b"0x")?)?;
        let (address, rest) = leading::<16>(rest.strip_prefix(b" 0x")?)?;
        let (cpu, rest) = leading::<10>(rest.strip_prefix(b" ")?)?;
        let (seconds, fraction) = leading::<10>(rest.strip_prefix(b" ")?)?;
        let (nanoseconds, rest) = leading::<10>(fraction.strip_prefix(b".")?)?;
        let (sample, end) = leading::<10>(rest.strip_prefix(b" ")?)?;
        let time_ns = seconds.checked_mul(1_000_000_000)?.checked_add(nanoseconds)?;
        let first = Touch { address, cpu: Some(u16::try_from(cpu).ok()?.into()), time_ns };
        let row = Self { ip, first, second: None, sample: Some(sample), module: None };
        (end.is_empty() && fraction.len() - rest.len() == 10).then_some(row)
    }

    fn parse_any(line: &str) -> Result<Self, BadRow> {
        let mut words: [&[u8]; 8] = [&[]; 8];
        let count = words.iter_mut().zip(fields(line)).map(|(slot, field)| *slot = field).count();
        if !(4..=7).contains(&count) {
            let more = if count == words.len() { " or more" } else { "" };
            return Err(BadRow::other(format!("{count}{more} fields, where a trace has 4 to 7")));
        }
        let sample = || decimal(words[4]).ok_or_else(|| no(words[4], "sample id"));
        Ok(Self {
            ip: hex(words[0]).ok_or_else(|| no(words[0], "hexadecimal instruction address"))?,
            first: touch(&words[1..4])?,
            second: (count == 7).then(|| touch(&words[4..7])).transpose()?,
            sample: matches!(count, 5 | 6).then(sample).transpose()?,
            module: if count == 6 { id(words[5], "DSO id")? } else { None },
        })
    }
}

pub fn has_prefix(line: &str) -> bool {
    fields(line).next().is_some_and(|ip| ip.starts_with(b"0x") || ip.starts_with(b"0X"))
}

/// What MemGaze's perf script prints, before its halves of addresses are put together. It has a
/// path where the finished trace has a DSO id.
pub fn is_raw(line: &str) -> bool {
    let words: Vec<&str> = line.split_ascii_whitespace().take(6).collect();
    words.len() == 6
        && words[5].starts_with(['/', '['])
        && Row::parse(&words[..5].join(" ")).is_ok()
}

/// A table of four plain numbers is too common to be taken for a trace.
fn is_telling(line: &str) -> bool {
    let words: Vec<&[u8]> = fields(line).take(4).collect();
    let is_as_printed = || words[0].len() >= 4 && words[1].len() >= 4 && !line.contains([',', ';']);
    is_raw(line)
        || Row::parse(line).is_ok()
            && (has_prefix(line) || is_as_printed() && words[3].contains(&b'.'))
}

pub fn is_trace(head: &Head<'_>) -> bool {
    head.lines().take(MAX_TITLE_LINES).any(|line| line.starts_with("DSO: <name>"))
        || mostly(head, is_telling)
}

/// Whether a file's first lines are of one kind, but for a few titles or bad rows.
pub fn mostly(head: &Head<'_>, is_row: fn(&str) -> bool) -> bool {
    let is_filler = |line: &str| line.starts_with('#') || line.starts_with(super::call_paths::MARK);
    let lines = head.lines().filter(|line| !is_filler(line) && fields(line).next().is_some());
    let lines: Vec<&str> = lines.take(DETECTED_LINES).collect();
    let rows = lines.iter().filter(|line| is_row(line)).count();
    rows > 0 && rows * 2 + 2 >= lines.len()
}
