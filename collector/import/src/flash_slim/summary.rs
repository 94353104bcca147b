//! The table of times with which an operator profile or a phase report begins.

use crate::text::{Lines, scaled};
use crate::{Input, Result, Rows};
use memlens_rows::{Mark, Zone, ZoneKind};
use serde_json::json;

const MAX_ROWS: usize = 1 << 18;
const MAX_NAME_BYTES: usize = 512;

/// All the calls of one operator or phase.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Summed {
    pub name: String,
    pub calls: u64,
    pub mean_ns: u64,
    pub min_ns: u64,
    pub max_ns: u64,
    pub total_ns: u64,
}

impl Summed {
    /// A name, which may have spaces, then the count and four times in milliseconds.
    pub fn parse(line: &str) -> Option<Self> {
        let mut rest = line.trim();
        let mut last = |digits| {
            let (before, word) = rest.rsplit_once([' ', '\t'])?;
            rest = before.trim_end();
            u64::try_from(scaled(word, digits)?).ok()
        };
        let (total_ns, max_ns, min_ns, mean_ns) = (last(6)?, last(6)?, last(6)?, last(6)?);
        let calls = last(0)?;
        let name = (rest.len() <= MAX_NAME_BYTES).then(|| rest.into())?;
        Some(Self { name, calls, mean_ns, min_ns, max_ns, total_ns })
    }

    /// The parts of `PREFILL[3,15790080]`: the mode, the chunk's index and its offset. For an
    /// XNNPACK operator they are its type, its index and that of its object.
    pub fn key(&self) -> Option<(&str, u64, u64)> {
        let (mode, numbers) = self.name.strip_suffix(']')?.rsplit_once('[')?;
        let (index, offset) = numbers.split_once(',')?;
        Some((mode, index.trim().parse().ok()?, offset.trim().parse().ok()?))
    }
}

pub(super) fn is_header(line: &str) -> bool {
    let words = line.split_whitespace().skip(1);
    words.eq(["Count", "Avg(ms)", "Min(ms)", "Max(ms)", "Total(ms)"])
}

/// Reads up to the end of the summary, which leaves out the table of the slowest below it.
pub fn read(lines: &mut Lines, rows: &mut Rows<'_>) -> Result<Vec<Summed>> {
    while lines.read()?.is_some_and(|line| !is_header(line.text)) {}
    let mut table = Vec::new();
    while let Some(line) = lines.read()? {
        if line.text.trim_start().starts_with(['-', '=']) {
            return Ok(table);
        }
        match Summed::parse(line.text) {
            _ if table.len() == MAX_ROWS => return Err(line.error("the table has too many rows")),
            Some(row) if line.is_ended => table.push(row),
            _ if line.text.trim().is_empty() => {}
            _ => line.reject(rows, "expected a name, a count and four times"),
        }
    }
    Ok(table)
}

pub(super) fn import_operators(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let mut lines = Lines::open(input)?;
    for row in read(&mut lines, rows)? {
        let mut args = json!({"mean_ns": row.mean_ns, "min_ns": row.min_ns, "max_ns": row.max_ns});
        if let Some((mode, index, offset)) = row.key() {
            (args["mode"], args["index"], args["offset"]) =
                (mode.into(), index.into(), offset.into());
        }
        let zone = super::leaf_zone(ZoneKind::Operator, &row.name, row.total_ns);
        rows.zone(Zone { calls: Some(row.calls), args: Some(args.to_string().into()), ..zone })?;
    }
    // The list of calls has their order, but no times and only whole milliseconds.
    while let Some(line) = lines.read()? {
        if line.text.starts_with('[') && line.text.contains("] Operator ") {
            rows.mark(Mark { kind: "op".into(), name: line.text.into(), ..Mark::default() })?;
        }
    }
    Ok(())
}
