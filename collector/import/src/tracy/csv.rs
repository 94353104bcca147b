//! The forms of `csvexport`.

use super::csv_row::Splitter;
use super::output::arguments;
use crate::text::{
    Column, Csv, Line, MAX_LINE_BYTES, Record, integer_field, is_sum_name, json_number,
};
use crate::timeline::{Label, Origin, Timeline};
use crate::tt_metal::Operators;
use crate::{BadRow, Head, Input, Result, RowError, Rows};
use memlens_rows::{Mark, Stat, Text, Zone, ZoneKind};
use serde_json::{Map, Value};

pub(super) const ZONES: [&str; 3] = ["name", "ns_since_start", "exec_time_ns"];
pub(super) const TOTALS: [&str; 3] = ["name", "total_ns", "counts"];
pub(super) const GPU_ZONES: [&str; 3] =
    ["name", "Time from start of program", "GPU execution time"];
pub(super) const MESSAGES: [&str; 2] = ["MessageName", "total_ns"];
/// A line with fewer cannot be a damaged row of zones.
const MIN_ROW_SEPARATORS: usize = 3;

/// Gives `take` each row, and each line that is none as an error.
fn each_row(
    csv: &mut Csv,
    rows: &mut Rows<'_>,
    mut take: impl FnMut(Result<Record<'_>, Line<'_>>, &mut Rows<'_>) -> Result<(), RowError>,
) -> Result<()> {
    let mut splitter = Splitter::new(&csv.header);
    let mut joined = String::new();
    let [name, file] = ["name", "src_file"].map(|name| csv.header.column(name));
    let is_sum = |row: &Record<'_>| {
        file.index.is_some() && row.untrimmed(file).is_empty() && is_sum_name(&row.untrimmed(name))
    };
    while csv.lines.advance()? {
        let mut line = csv.lines.current();
        if csv.is_filler(line.text) {
            continue;
        }
        // The fork's quoted text may have several lines.
        if memchr::memchr(b'"', line.text.as_bytes()).is_some()
            && line.text.contains(",\"")
            && splitter.split(line).is_none()
        {
            let number = line.number;
            line.text.clone_into(&mut joined);
            while joined.len() < MAX_LINE_BYTES && csv.lines.advance()? {
                let more = csv.lines.current();
                if splitter.split(more).is_some() {
                    csv.lines.unread();
                    break;
                }
                joined.extend(["\n", more.text]);
                if more.text.contains("\",") {
                    break;
                }
            }
            line = Line { text: &joined, number, ..csv.lines.current() };
        }
        match splitter.split(line) {
            Some(row) if is_sum(&row) => line.reject(rows, BadRow::Sum),
            row => line.report(take(row.ok_or(line), rows), rows)?,
        }
    }
    Ok(())
}

#[inline]
fn line_number(row: &Record<'_>, column: Column<'_>) -> Option<u32> {
    column.index?;
    row.integer(column).ok()?.try_into().ok().filter(|&line| line > 0)
}

fn filled(text: &str) -> Option<&str> {
    (!text.is_empty()).then_some(text)
}

fn misplaced_numbers() -> BadRow {
    BadRow::other("its numbers are not where the header has them")
}

pub(super) fn zones(input: &mut Input, rows: &mut Rows<'_>, ops: &mut Operators) -> Result<()> {
    let mut csv = Csv::open(input, &ZONES)?;
    let [name, start, duration] = ZONES.map(|name| csv.header.column(name));
    let [file, line, thread, own_name, value] =
        ["src_file", "src_line", "thread", "zone_name", "value"].map(|it| csv.header.column(it));
    let text = csv.header.any_column(&["zone_text", "value"]);
    let separator = char::from(csv.header.separator);
    let (mut timeline, mut json) = (Timeline::default(), Vec::new());
    // After a row with a value, a line that is no row may be more of it.
    let mut has_open_value = false;
    each_row(&mut csv, rows, |row, rows| {
        let row = match row {
            Ok(row) => row,
            Err(Line { text, is_ended: true, .. })
                if has_open_value && text.matches(separator).count() < MIN_ROW_SEPARATORS =>
            {
                rows.count(Stat::LaterLinesOfZoneTexts, 1);
                return Ok(());
            }
            Err(_) => return Err(misplaced_numbers().into()),
        };
        let (name, text, start) = (row.untrimmed(name), row.untrimmed(text), row.integer(start)?);
        let (thread, duration) = (row.text(thread), row.integer(duration));
        // With -p, plots follow the zones.
        if duration.is_err()
            && thread.is_empty()
            && let Ok(reading) = text.parse()
        {
            let track = timeline.track("")?;
            return Ok(timeline.counter(track, &name, start, reading)?);
        }
        let duration = duration?.try_into().ok();
        let (file, own_name) = (row.text(file), row.untrimmed(own_name));
        let (file, own_name, text) = (filled(&file), filled(&own_name), filled(&text));
        if let Some(text) = text {
            ops.host_zone(&name, text, start, duration, rows);
        }
        has_open_value = text.is_some() && value.index.is_some();
        arguments(own_name, text, &mut json);
        let label =
            Label { kind: ZoneKind::Zone, name: &name, file, line: line_number(&row, line) };
        let (track, args) = (timeline.track(&thread)?, str::from_utf8(&json).unwrap_or_default());
        Ok(timeline.span(track, label, start, duration, args)?)
    })?;
    timeline.finish(Origin::Zero, rows)
}

pub(super) fn gpu_zones(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let mut csv = Csv::open(input, &GPU_ZONES)?;
    let [name, start, duration] = GPU_ZONES.map(|name| csv.header.column(name));
    let file = csv.header.column("src_file");
    each_row(&mut csv, rows, |row, rows| {
        let row = row.map_err(|_| misplaced_numbers())?;
        // Without its queue, nothing tells which zone lies in which.
        let zone = Zone {
            kind: ZoneKind::Device,
            name: rows.text(&row.untrimmed(name)),
            file: filled(&row.text(file)).map(|file| rows.text(file)),
            start_ns: Some(row.integer(start)?),
            duration_ns: Some(row.unsigned(duration)?),
            ..Zone::default()
        };
        Ok(rows.zone(zone)?)
    })
}

pub(super) fn totals(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let mut csv = Csv::open(input, &TOTALS)?;
    let [name, total, calls] = TOTALS.map(|name| csv.header.column(name));
    let [file, line] = ["src_file", "src_line"].map(|name| csv.header.column(name));
    let figures = ["mean_ns", "min_ns", "max_ns", "std_ns", "percentile_ns", "truncated_mean_ns"];
    let figures = figures.map(|name| csv.header.column(name));
    each_row(&mut csv, rows, |row, rows| {
        let row = row.map_err(|_| misplaced_numbers())?;
        let figure = |it: &Column<'_>| Some((it.name.to_owned(), json_number(&row.text(*it))?));
        let args: Map<_, _> = figures.iter().filter_map(figure).collect();
        let zone = Zone {
            kind: ZoneKind::Zone,
            name: row.untrimmed(name).into(),
            file: filled(&row.text(file)).map(|file| rows.text(file)),
            line: line_number(&row, line),
            duration_ns: Some(row.unsigned(total)?),
            calls: Some(row.unsigned(calls)?),
            args: Some(Value::Object(args).to_string().into()),
            ..Zone::default()
        };
        Ok(rows.zone(zone)?)
    })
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
    let mut send = |name: Text, time, rows: &mut Rows<'_>| {
        ops.message(&name, rows);
        rows.mark(Mark { kind: kind.clone(), name, track: None, time_ns: Some(time) })
    };
    let [name, time] = MESSAGES.map(|name| csv.header.column(name));
    // Only a spreadsheet moves or adds columns, and it writes proper CSV.
    if name.index != Some(0) || csv.header.names.iter().skip(2).any(|name| !name.is_empty()) {
        return csv.each_record(rows, |record, rows| {
            Ok(send(record.untrimmed(name).into(), record.integer(time)?, rows)?)
        });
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
        let timed = |(text, time)| Some((text, integer_field(time, separator as u8)?));
        match quoted.or(ending).and_then(timed) {
            Some((text, time)) => {
                message.push_str(text);
                send(unquoted(&message), time, rows)?;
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
