//! The samples as `perf mem report -D` prints them, with any field separator.

use super::data_source::DataSource;
use super::printed::{Printed, PrintedPlaces};
use crate::profile::{Moment, Observation, Profile};
use crate::text::{Lines, MAX_TITLE_LINES, hex, integer};
use crate::{BadRow, Format, Input, Reader, Result, Rows};
use memlens_rows::{AccessKind, Basis, SampledAccess, SiteId, Stat};
use rustc_hash::FxHashMap;

pub static FORMAT: Format = Format {
    name: "perf-mem",
    title: "the text of `perf mem report -D`",
    detect: |head| head.lines().take(MAX_TITLE_LINES).any(|line| columns(line).is_some()),
    reader: Reader::Alone(read),
};

/// With so many samples that say nothing, the recording is taken to have no others.
const MAX_UNDECIDED: usize = 1 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Column {
    Pid,
    Thread,
    Ip,
    Addr,
    Weight,
    Source,
    Symbol,
    Other,
}

/// `# PID, TID, IP, ADDR, LOCAL WEIGHT, DSRC, SYMBOL`
fn columns(line: &str) -> Option<Vec<Column>> {
    let column = |name: &str| match &*name.trim_matches([' ', '#', '"']).to_ascii_uppercase() {
        "PID" => Column::Pid,
        "TID" => Column::Thread,
        "IP" => Column::Ip,
        "ADDR" => Column::Addr,
        "LOCAL WEIGHT" | "WEIGHT" => Column::Weight,
        "DSRC" => Column::Source,
        "SYMBOL" => Column::Symbol,
        _ => Column::Other,
    };
    let columns: Vec<_> = line.split([',', ';', '\t', '|']).take(32).map(column).collect();
    [Column::Ip, Column::Addr, Column::Source]
        .iter()
        .all(|c| columns.contains(c))
        .then_some(columns)
}

#[derive(Default)]
struct Row<'a> {
    at: Moment,
    place: Printed<'a>,
    addr: Option<u64>,
    weight: Option<u64>,
    source: DataSource,
}

fn is_separator(byte: u8) -> bool {
    byte.is_ascii()
        && !byte.is_ascii_alphanumeric()
        && !matches!(byte, b'-' | b'/' | b'[' | b'?' | b'.' | b'+')
}

fn skip_separators(text: &str) -> &str {
    &text[text.bytes().position(|byte| !is_separator(byte)).unwrap_or(text.len())..]
}

fn parse<'a>(line: &'a str, columns: &[Column]) -> Result<Row<'a>, BadRow> {
    let (mut row, mut rest) = (Row::default(), line);
    for (number, &column) in (1..).zip(columns) {
        rest = skip_separators(rest);
        let length = match column {
            // C++ names hold every separator.
            Column::Symbol if number == columns.len() => rest.len(),
            Column::Symbol => rest.find([',', ';', '\t', '|']).unwrap_or(rest.len()),
            _ => rest.bytes().position(is_separator).unwrap_or(rest.len()),
        };
        let field;
        (field, rest) = rest.split_at(length);
        let wrong = |what| match field {
            "" => BadRow::Missing(format!("the {what}").into()),
            _ => BadRow::unreadable(field, what),
        };
        let id = || integer(field).map(|id| u32::try_from(id).ok());
        match column {
            Column::Pid => row.at.pid = id().ok_or_else(|| wrong("process id"))?,
            Column::Thread => row.at.thread = id().ok_or_else(|| wrong("thread id"))?,
            Column::Ip => row.place.ip = hex(field).ok_or_else(|| wrong("instruction address"))?,
            // perf's format for its first row has `016` in the wrong place, so it is printed.
            Column::Addr => {
                let digits = field.strip_prefix("0x016").filter(|rest| !rest.is_empty());
                row.addr = Some(hex(digits.unwrap_or(field)).ok_or_else(|| wrong("address"))?);
            }
            Column::Weight => {
                let weight = field.parse().ok().or_else(|| integer(field)?.try_into().ok());
                row.weight = Some(weight.ok_or_else(|| wrong("weight"))?);
            }
            Column::Source => row.source.0 = hex(field).ok_or_else(|| wrong("data source"))?,
            Column::Symbol => {
                let field = field.trim_end_matches([' ', '\t', '"', ';', ',']);
                (row.place.module, row.place.symbol) =
                    field.split_once(':').ok_or_else(|| wrong("module and symbol"))?;
            }
            Column::Other => {}
        }
    }
    Ok(row)
}

fn read(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let (mut lines, mut header) = (Lines::open(input)?, Vec::new());
    let (mut profile, mut places) =
        (Profile::new(rows.options.binary.as_deref()), PrintedPlaces::default());
    // A sample with no operation and no address is a load if no sample says more, and else one of
    // the other operations that AMD's processors sample too.
    let mut undecided: FxHashMap<(SiteId, Option<u32>, Option<u32>), u64> = FxHashMap::default();
    let mut has_kinds = false;
    while let Some(line) = lines.read()? {
        let text = skip_separators(line.text);
        let row = match parse(text, &header) {
            Ok(row) if !header.is_empty() && (line.is_ended || !row.place.symbol.is_empty()) => row,
            outcome => {
                if let Some(columns) = columns(line.text) {
                    header = columns;
                } else if !header.is_empty() && !text.is_empty() && !line.text.starts_with("# ") {
                    line.reject(rows, outcome.err().map_or(String::new(), |bad| bad.to_string()));
                }
                continue;
            }
        };
        let site = places.site(row.place, &mut profile.code, rows)?;
        let kind = row.source.kind();
        let access = row.source.access(kind.unwrap_or(AccessKind::Load), row.addr, row.weight);
        has_kinds |= kind.is_some();
        profile.new_thread(row.at);
        if kind.is_none() && access.addr.is_none() && undecided.len() < MAX_UNDECIDED {
            *undecided.entry((site, row.at.pid, row.at.thread)).or_default() += 1;
            continue;
        }
        rows.count(Stat::SamplesWithoutPeriod, 1);
        rows.count(Stat::SamplesTakenForLoads, kind.is_none().into());
        profile.sample(row.at, (site, None), 1, Observation::Access(access), rows)?;
    }
    for ((site, pid, thread), count) in undecided {
        if has_kinds {
            rows.count(Stat::SamplesOfOtherOperations, count);
            continue;
        }
        rows.count(Stat::SamplesWithoutPeriod, count);
        rows.count(Stat::SamplesTakenForLoads, count);
        let at = Moment { pid, thread, ..Moment::default() };
        let load = Observation::Access(SampledAccess::of(AccessKind::Load));
        (0..count).try_for_each(|_| profile.sample(at, (site, None), 1, load.clone(), rows))?;
    }
    profile.finish(Basis::Hardware, rows)
}
