//! Compute times: the operator profile's text log, or JSON.

use super::PlanError;
use super::table::{ChunkTable, Mode, label, parse_json, whole_number};
use rustc_hash::FxHashMap;
use serde_json::Value;

const TIME_KEYS: [&str; 9] = [
    "avg_compute_time",
    "avg_compute_time_ms",
    "avg_ms",
    "compute_ms",
    "compute_time_ms",
    "compute_time",
    "time_ms",
    "avg",
    "ms",
];

struct Row {
    mode: Mode,
    key: Key,
    ms: f64,
    /// How many runs the time is the mean of.
    count: f64,
    place: String,
}

enum Key {
    Position(usize),
    Chunk { index: u64, offset: Option<u64> },
}

/// Gives each chunk its time. Every chunk must have a row, and every row a chunk.
pub fn add_profile(table: &mut ChunkTable, text: &str) -> Result<(), PlanError> {
    let start = text.trim_start();
    let is_json = start.starts_with('{')
        || start.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', ']']));
    let rows = if is_json { json_rows(&parse_json(text)?)? } else { log_rows(text)? };
    if rows.is_empty() {
        let first = table.all().next().map(|(mode, chunk)| label(mode, chunk)).unwrap_or_default();
        return Err(PlanError(format!(
            "it has no time for {first}, nor for any other. Expected rows such as `PREFILL[0,4096] \
             Count Avg Min Max Total`; a profile by operator name cannot be joined to a chunk table"
        )));
    }
    let by_index: [FxHashMap<u64, usize>; 2] = table
        .modes
        .each_ref()
        .map(|chunks| chunks.iter().enumerate().map(|(at, chunk)| (chunk.index, at)).collect());
    let mut sums = table.modes.each_ref().map(|chunks| vec![(0.0, 0.0); chunks.len()]);
    for Row { mode, key, ms, count, place } in rows {
        let (chunks, name) = (table.chunks(mode), mode.name());
        let wrong = |problem: String| PlanError(format!("{place}: {problem}"));
        let at = match key {
            Key::Position(at) if at < chunks.len() => at,
            Key::Position(at) => return Err(wrong(format!("the table has no {name} chunk {at}"))),
            Key::Chunk { index, offset } => {
                let at = by_index[mode as usize].get(&index).copied();
                let at =
                    at.ok_or_else(|| wrong(format!("the table has no {name} chunk {index}")))?;
                let expected = chunks[at].origin_offset;
                if let Some(offset) = offset.filter(|&offset| offset != expected) {
                    return Err(wrong(format!(
                        "{name} chunk {index} is at offset {offset} here, but at {expected} in the table"
                    )));
                }
                at
            }
        };
        if !(0.0..1e12).contains(&ms) {
            return Err(wrong(format!("{} has the time {ms}", label(mode, &chunks[at]))));
        }
        let sum = &mut sums[mode as usize][at];
        *sum = if sum.1 == 0.0 {
            (ms, count)
        } else {
            ((sum.0 * sum.1 + ms * count) / (sum.1 + count), sum.1 + count)
        };
    }
    for (chunk, (ms, count)) in table.modes.iter_mut().flatten().zip(sums.into_iter().flatten()) {
        chunk.compute_ms = (count > 0.0).then_some(ms);
    }
    table.untimed().map_or(Ok(()), |chunk| Err(PlanError(format!("it has no time for {chunk}"))))
}

/// `PREFILL[3,50528256]` and what follows it. Text before it, such as a timestamp, is left out.
fn key(text: &str) -> Option<(Mode, Key, &str)> {
    text.match_indices('[').find_map(|(open, _)| {
        let mode = Mode::parse(text[..open].rsplit(|c: char| !c.is_ascii_alphabetic()).next()?)?;
        let (inside, rest) = text[open + 1..].split_once(']')?;
        let (index, offset) = inside.split_once(',').map_or((inside, None), |(a, b)| (a, Some(b)));
        let offset = offset.map(|it| it.trim().parse()).transpose().ok()?;
        Some((mode, Key::Chunk { index: index.trim().parse().ok()?, offset }, rest))
    })
}

fn cells(text: &str) -> Vec<&str> {
    // A comma is a decimal mark in a table with semicolons, or in one with spaces and no points.
    let has_commas_between =
        !text.contains(';') && (text.contains('.') || !text.contains([' ', '\t']));
    let separators: &[char] = if has_commas_between {
        &[' ', '\t', ';', '|', '"', ',']
    } else {
        &[' ', '\t', ';', '|', '"']
    };
    text.split(separators).filter(|cell| !cell.is_empty()).collect()
}

/// Several reports in one log are averaged. The table of the slowest repeats rows, and is skipped.
fn log_rows(text: &str) -> Result<Vec<Row>, PlanError> {
    let mut titles: Option<Vec<String>> = None;
    let mut rows = Vec::new();
    for (number, line) in (1..).zip(text.lines().flat_map(|line| line.split('\r'))) {
        let Some((mode, key, rest)) = key(line) else {
            let lower = line.to_lowercase().replace(" (", "(").replace(',', " ");
            let words = cells(lower.trim());
            let first = words.iter().position(|word| {
                ["count", "avg", "min", "max", "total"]
                    .iter()
                    .any(|it| word.split('(').next() == Some(it))
            });
            if let Some(first) = first.filter(|_| lower.contains("avg") && !lower.contains("--")) {
                titles = Some(words[first..].iter().map(|&word| word.to_owned()).collect());
            }
            continue;
        };
        let cells = cells(rest.trim());
        let column = |name: &str| titles.as_ref()?.iter().position(|title| title.starts_with(name));
        let is_ranking =
            if titles.is_some() { column("ratio").is_some() } else { cells.len() == 3 };
        // The log may also list each call.
        if is_ranking
            || (cells
                .first()
                .is_some_and(|it| it.starts_with(char::is_alphabetic) || it.starts_with(':'))
                && cells.len() != 5)
        {
            continue;
        }
        let place = format!("line {number}");
        let expected = titles.as_ref().map_or(5, Vec::len);
        let cell = |at: usize| {
            cells
                .get(at)
                .filter(|_| cells.len() >= expected)
                .and_then(|it| it.replace(',', ".").parse::<f64>().ok())
        };
        let average = column("avg").unwrap_or(1);
        let unreadable = || {
            PlanError(format!(
                "{place}: expected {expected} numbers in `{}`",
                line.split_whitespace().take(7).collect::<Vec<_>>().join(" ")
            ))
        };
        let scale =
            match titles.as_ref().and_then(|it| it.get(average)?.split_once('(')).map(|it| it.1) {
                Some("ns)") => 1e-6,
                Some("us)" | "µs)") => 1e-3,
                Some("s)") => 1e3,
                _ => 1.0,
            };
        let ms = cell(average).ok_or_else(unreadable)? * scale;
        let count = column("count")
            .or(titles.is_none().then_some(0))
            .and_then(cell)
            .filter(|it| (1.0..1e12).contains(it));
        rows.push(Row { mode, key, ms, count: count.unwrap_or(1.0), place });
    }
    Ok(rows)
}

fn json_rows(root: &Value) -> Result<Vec<Row>, PlanError> {
    let mut rows = Vec::new();
    let chunks = root.get("weight_chunks").unwrap_or(root);
    collect(chunks, None, None, "", &mut rows)?;
    Ok(rows)
}

/// A mode and a chunk come from the keys on the way to a time, or from the fields beside it.
fn collect(
    value: &Value,
    mode: Option<Mode>,
    at: Option<Key>,
    place: &str,
    rows: &mut Vec<Row>,
) -> Result<(), PlanError> {
    let field = |names: &[&str]| names.iter().find_map(|name| value.get(name));
    let time = field(&TIME_KEYS).filter(|it| !it.is_object() && !it.is_array());
    if let Some(time) = time.or(Some(value).filter(|it| !it.is_object() && !it.is_array())) {
        let mode = field(&["mode", "prefetch_mode_str"])
            .and_then(Value::as_str)
            .and_then(Mode::parse)
            .or(mode);
        let offset = field(&["origin_offset", "offset"]).and_then(whole_number);
        let own = field(&["chunk_index", "index"])
            .and_then(whole_number)
            .map(|index| Key::Chunk { index, offset });
        if let Some((mode, key)) = mode.zip(own.or(at)).filter(|_| !time.is_null()) {
            let ms = time.as_f64().or_else(|| time.as_str()?.trim().parse().ok());
            let ms =
                ms.ok_or_else(|| PlanError(format!("{place}: expected milliseconds, not {time}")))?;
            rows.push(Row { mode, key, ms, count: 1.0, place: place.into() });
        }
        return Ok(());
    }
    for (position, inner) in value.as_array().into_iter().flatten().enumerate() {
        collect(inner, mode, Some(Key::Position(position)), &format!("{place}[{position}]"), rows)?;
    }
    for (name, inner) in
        value.as_object().into_iter().flatten().filter(|(name, _)| *name != "metadata")
    {
        let (mode, at) = match key(name) {
            Some((mode, key, _)) => (Some(mode), Some(key)),
            None => (
                Mode::parse(name).or(mode),
                name.parse().ok().map(|index| Key::Chunk { index, offset: None }),
            ),
        };
        collect(inner, mode, at, format!("{place}.{name}").trim_start_matches('.'), rows)?;
    }
    Ok(())
}
