//! The forms of `csvexport`.

use super::csv_row::{Row, Splitter};
use super::output::arguments;
use crate::text::{Column, Csv, Line, MAX_LINE_BYTES, SUM_ROW, integer_field, is_sum_name};
use crate::timeline::{Label, Timeline};
use crate::tt_metal::Operators;
use crate::{Head, Input, Result, Rows};
use memlens_rows::{Mark, Stat, Text, Zone, ZoneKind};
use serde_json::{Map, Value};

pub(super) const ZONES: [&str; 3] = ["name", "ns_since_start", "exec_time_ns"];
pub(super) const TOTALS: [&str; 3] = ["name", "total_ns", "counts"];
pub(super) const GPU_ZONES: [&str; 3] =
    ["name", "Time from start of program", "GPU execution time"];
pub(super) const MESSAGES: [&str; 2] = ["MessageName", "total_ns"];

/// What came of a row: a failure of the import, a cause to reject the row, or neither.
type Outcome = Result<Result<(), String>>;

/// Gives `take` each row. `stray` may claim a line that is none, and says whether it did.
fn each_row<S>(
    csv: &mut Csv,
    (state, rows): (&mut S, &mut Rows<'_>),
    mut take: impl FnMut(&mut S, &Row<'_>, &mut Rows<'_>) -> Outcome,
    mut stray: impl FnMut(&mut S, &str) -> bool,
) -> Result<()> {
    let mut splitter = Splitter::new(csv);
    let mut joined = String::new();
    let [name, file] = ["name", "src_file"].map(|name| csv.header.column(name));
    let is_sum = |row: &Row<'_>| {
        file.index.is_some() && row.text(file).is_empty() && is_sum_name(&row.text(name))
    };
    while csv.lines.advance()? {
        let mut line = csv.lines.current();
        if csv.is_filler(line.text) {
            continue;
        }
        // The fork's quoted text may have several lines.
        if memchr::memchr(b'"', line.text.as_bytes()).is_some()
            && line.text.contains(",\"")
            && splitter.split(line.text).is_none()
        {
            let number = line.number;
            line.text.clone_into(&mut joined);
            while joined.len() < MAX_LINE_BYTES && csv.lines.advance()? {
                let more = csv.lines.current().text;
                if splitter.split(more).is_some() {
                    csv.lines.unread();
                    break;
                }
                joined.extend(["\n", more]);
                if more.contains("\",") {
                    break;
                }
            }
            line = Line { text: &joined, number, ..csv.lines.current() };
        }
        let outcome = match splitter.split(line.text) {
            Some(row) if is_sum(&row) => Err(SUM_ROW.into()),
            Some(row) => take(state, &row, rows)?,
            None if line.is_ended && stray(state, line.text) => Ok(()),
            None => Err("its numbers are not where the header has them".into()),
        };
        outcome.unwrap_or_else(|cause| line.reject(rows, cause));
    }
    Ok(())
}

#[inline]
fn line_number(row: &Row<'_>, column: Column<'_>) -> Option<u32> {
    column.index?;
    row.integer(column).ok()?.try_into().ok().filter(|&line| line > 0)
}

fn filled(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

#[derive(Default)]
struct Unwrapped {
    timeline: Timeline,
    json: Vec<u8>,
    /// The last row had a value, so a line that is no row may be more of it.
    has_open_value: bool,
    continued: u64,
}

pub(super) fn zones(input: &mut Input, rows: &mut Rows<'_>, ops: &mut Operators) -> Result<()> {
    let mut csv = Csv::open(input, &ZONES)?;
    let [name, start, duration] = ZONES.map(|name| csv.header.column(name));
    let [file, line, thread, own_name, value] =
        ["src_file", "src_line", "thread", "zone_name", "value"].map(|it| csv.header.column(it));
    let text = csv.header.any_column(&["zone_text", "value"]);
    let take = |state: &mut Unwrapped, row: &Row<'_>, rows: &mut Rows<'_>| {
        let (name, text, thread) = (row.text(name), row.text(text), row.text(thread));
        let (start, duration) = match (row.integer(start), row.integer(duration)) {
            (Ok(start), Ok(duration)) => (start, duration.try_into().ok()),
            // With -p, plots follow the zones.
            (Ok(time), Err(cause)) if thread.is_empty() => {
                let Ok(reading) = text.parse() else { return Ok(Err(cause)) };
                let track = state.timeline.track("")?;
                return state.timeline.counter(track, &name, time, reading).map(Ok);
            }
            (Err(cause), _) | (_, Err(cause)) => return Ok(Err(cause)),
        };
        let (file, own_name) = (row.text(file), row.text(own_name));
        let (file, own_name, text) = (filled(file.trim_ascii()), filled(&own_name), filled(&text));
        if let Some(text) = text {
            ops.host_zone(&name, text, start, duration, rows);
        }
        state.has_open_value = text.is_some() && value.index.is_some();
        arguments(own_name, text, &mut state.json);
        let label = Label { kind: ZoneKind::Zone, name: &name, file, line: line_number(row, line) };
        let track = state.timeline.track(thread.trim_ascii())?;
        let args = str::from_utf8(&state.json).unwrap_or_default();
        state.timeline.span(track, label, start, duration, args).map(Ok)
    };
    let separator = char::from(csv.header.separator);
    let stray = |state: &mut Unwrapped, line: &str| {
        let is_more = state.has_open_value && line.matches(separator).count() < 3;
        state.continued += u64::from(is_more);
        is_more
    };
    let mut state = Unwrapped::default();
    each_row(&mut csv, (&mut state, rows), take, stray)?;
    rows.count(Stat::LaterLinesOfZoneTexts, state.continued);
    state.timeline.finish(0, rows)
}

pub(super) fn gpu_zones(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let mut csv = Csv::open(input, &GPU_ZONES)?;
    let [name, start, duration] = GPU_ZONES.map(|name| csv.header.column(name));
    let file = csv.header.column("src_file");
    let take = |(): &mut (), row: &Row<'_>, rows: &mut Rows<'_>| {
        let times = row.integer(start).and_then(|start| Ok((start, row.size(duration)?)));
        let Ok((start, duration)) = times else { return Ok(times.map(drop)) };
        // Without its queue, nothing tells which zone lies in which.
        let zone = Zone {
            kind: ZoneKind::Device,
            name: rows.text(&row.text(name)),
            file: Some(rows.text(row.text(file).trim_ascii())).filter(|file| !file.is_empty()),
            start_ns: Some(start),
            duration_ns: Some(duration),
            ..Zone::default()
        };
        rows.zone(zone).map(Ok)
    };
    each_row(&mut csv, (&mut (), rows), take, |_, _| false)
}

pub(super) fn totals(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let mut csv = Csv::open(input, &TOTALS)?;
    let [name, total, calls] = TOTALS.map(|name| csv.header.column(name));
    let [file, line] = ["src_file", "src_line"].map(|name| csv.header.column(name));
    let figures = ["mean_ns", "min_ns", "max_ns", "std_ns", "percentile_ns", "truncated_mean_ns"];
    let figures = figures.map(|name| csv.header.column(name));
    let take = |(): &mut (), row: &Row<'_>, rows: &mut Rows<'_>| {
        let sums = row.size(total).and_then(|total| Ok((total, row.size(calls)?)));
        let Ok((total, calls)) = sums else { return Ok(sums.map(drop)) };
        let figure = |column: &Column<'_>| {
            let value = serde_json::from_str(&row.text(*column)).ok().filter(Value::is_number)?;
            Some((column.name.to_owned(), value))
        };
        let args: Map<_, _> = figures.iter().filter_map(figure).collect();
        let zone = Zone {
            kind: ZoneKind::Zone,
            name: row.text(name).into(),
            file: Some(rows.text(row.text(file).trim_ascii())).filter(|file| !file.is_empty()),
            line: line_number(row, line),
            duration_ns: Some(total),
            calls: Some(calls),
            args: Some(Value::Object(args).to_string().into()),
            ..Zone::default()
        };
        rows.zone(zone).map(Ok)
    };
    each_row(&mut csv, (&mut (), rows), take, |_, _| false)
}

pub(super) fn has_no_messages(head: &Head<'_>) -> bool {
    head.lines().next() == Some("There are currently no messages!")
}

/// A message ends on the first line that ends in a time. One in backticks must close them first.
pub(super) fn messages(input: &mut Input, rows: &mut Rows<'_>, ops: &mut Operators) -> Result<()> {
    let Ok(mut csv) = Csv::open(input, &MESSAGES) else {
        rows.warn(format!("{} has no messages", input.name));
        return Ok(());
    };
    let (separator, kind) = (char::from(csv.header.separator), rows.text("message"));
    let [name, time] = MESSAGES.map(|name| csv.header.column(name));
    // Only a spreadsheet moves or adds columns, and it writes proper CSV.
    if name.index != Some(0) || csv.header.names.iter().skip(2).any(|name| !name.is_empty()) {
        while let Some(record) = csv.read()? {
            let (kind, name) = (kind.clone(), Text::from(record.field(name.index.unwrap_or(0))));
            match record.integer(time) {
                Ok(time) => {
                    ops.message(&name, rows);
                    rows.mark(Mark { kind, name, track: None, time_ns: Some(time) })?;
                }
                Err(cause) => record.line.reject(rows, cause),
            }
        }
        return Ok(());
    }
    let (mut message, mut first) = (String::new(), 0);
    while csv.lines.advance()? {
        let line = csv.lines.current();
        if message.is_empty() {
            if csv.is_filler(line.text) {
                continue;
            }
            first = line.number;
        }
        let quote = message.chars().chain(line.text.chars()).next().filter(|&mark| mark == '`');
        let ending = line.text.trim_end_matches(separator).rsplit_once(separator);
        let ending = ending.filter(|(text, _)| quote.is_none_or(|mark| text.ends_with(mark)));
        // A line that ends in a quoted field with separators is proper CSV.
        let quoted = line.text.strip_suffix('"').filter(|_| quote.is_none());
        let quoted = quoted.and_then(|text| text.rsplit_once(&format!("{separator}\"")));
        match quoted
            .or(ending)
            .and_then(|(text, time)| Some((text, integer_field(time, separator as u8)?)))
        {
            Some((text, time)) => {
                message.push_str(text);
                let name = unquoted(&message);
                ops.message(&name, rows);
                rows.mark(Mark { kind: kind.clone(), name, track: None, time_ns: Some(time) })?;
                message.clear();
            }
            None if message.len() > MAX_LINE_BYTES => {
                return Err(Line { number: first, ..line }.error("this message never ends"));
            }
            None => message.extend([line.text, "\n"]),
        }
    }
    if !message.is_empty() {
        rows.cut_off(crate::Place::Line(&input.name, first));
    }
    Ok(())
}

/// Without the quotes that a spreadsheet adds. Backticks are part of the message.
fn unquoted(message: &str) -> Text {
    match message.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) if !inner.replace("\"\"", "").contains('"') => {
            inner.replace("\"\"", "\"").into()
        }
        _ => message.into(),
    }
}
