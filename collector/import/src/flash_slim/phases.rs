//! A phase report: a summary of times, then a block of counts for each phase as it came.

use super::leaf_zone;
use super::summary::{self, Summed};
use crate::text::{Lines, json_number, scaled};
use crate::{Input, Result, Rows};
use memlens_rows::{Batch, Phase, Stat, Zone, ZoneKind};
use rustc_hash::FxHashMap;
use serde_json::{Map, Value};

const MAX_FIGURES: usize = 256;

pub(super) fn import(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let mut lines = Lines::open(input)?;
    let mut report = Report::new(summary::read(&mut lines, rows)?);
    let mut block: Option<Block> = None;
    while let Some(line) = lines.read()? {
        let text = line.text.trim();
        let title =
            text.strip_prefix("[INFO] Phase ").and_then(|rest| rest.strip_suffix(" Report"));
        if let Some(name) = title {
            let next = Block { name: name.into(), figures: Map::new() };
            block.replace(next).map_or(Ok(()), |done| report.add(done, rows))?;
        } else if let Some(block) = block.as_mut().filter(|_| text.contains(':')) {
            match figure(text) {
                Some(_) if block.figures.len() == MAX_FIGURES => rows.count(Stat::SkippedEvents, 1),
                Some((label, value)) => _ = block.figures.entry(label).or_insert(value),
                None => line.reject(rows, "expected `label : value (unit)`"),
            }
        }
    }
    block.map_or(Ok(()), |done| report.add(done, rows))?;
    report.finish(rows)
}

/// `- Major Fault Count : 2 (count)` gives `major_fault_count`. A unit of time joins the label,
/// since a block repeats labels in other units.
fn figure(line: &str) -> Option<(String, Value)> {
    let (label, reading) = line.split_once(':')?;
    let (value, unit) = reading.trim().split_once(' ').unwrap_or((reading, ""));
    let suffix = ["ms", "us", "ns"].into_iter().find(|time| unit.starts_with(&format!("({time}")));
    let label = label.replace("I/O", "IO").to_lowercase();
    let words = label.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let value = json_number(value)?;
    Some((words.chain(suffix).collect::<Vec<_>>().join("_"), value))
}

struct Block {
    name: String,
    figures: Map<String, Value>,
}

impl Block {
    /// The sum of those that it has, times 10^`digits`.
    fn sum(&self, labels: &[&str], digits: u32) -> Option<u64> {
        let value = |label: &&str| scaled(&self.figures.get(*label)?.to_string(), digits);
        labels.iter().filter_map(|label| value(label)?.try_into().ok()).reduce(u64::saturating_add)
    }
}

struct Report {
    /// Each with the number of blocks that it has had.
    phases: Vec<(Summed, Phase, u64)>,
    by_name: FxHashMap<String, usize>,
    end_ns: i64,
}

impl Report {
    fn new(table: Vec<Summed>) -> Self {
        let by_name = table.iter().enumerate().map(|(at, row)| (row.name.clone(), at)).collect();
        let phase = |row: Summed| {
            let (name, duration_ns) = (row.name.clone(), Some(row.total_ns));
            (row, Phase { name, duration_ns, ..Phase::default() }, 0)
        };
        Self { phases: table.into_iter().map(phase).collect(), by_name, end_ns: 0 }
    }

    fn add(&mut self, block: Block, rows: &mut Rows<'_>) -> Result<()> {
        // Some reports have blocks named `<unknown>`, for the time outside every phase.
        let Some(&at) = self.by_name.get(&block.name) else {
            rows.count(Stat::SkippedEvents, 1);
            return Ok(());
        };
        let (summed, phase, blocks) = &mut self.phases[at];
        *blocks += 1;
        let minor = ["minor_fault_count_nopage", "minor_fault_count_retry"];
        // Earlier reports leave out the word `Total`.
        let total_calls = ["total_read_syscall_count", "total_write_syscall_count"];
        let calls = [total_calls, ["read_syscall_count", "write_syscall_count"]].concat();
        for (total, part) in [
            (&mut phase.cpu_ns, block.sum(&["total_cpu_runtime_us"], 3)),
            (&mut phase.io_wait_ns, block.sum(&["io_handling_time_ms"], 6)),
            (&mut phase.minor_faults, block.sum(&minor, 0)),
            (&mut phase.major_faults, block.sum(&["major_fault_count"], 0)),
            (&mut phase.read_bytes, block.sum(&["total_block_io_read_bytes"], 0)),
            (&mut phase.syscalls, block.sum(&calls, 0)),
        ] {
            *total = total.iter().copied().chain(part).reduce(u64::saturating_add);
        }
        // The summary has more digits than the block.
        let duration_ns = match summed.calls {
            1 => summed.total_ns,
            _ => block.sum(&["wall_clock_time_ms"], 6).unwrap_or(summed.mean_ns),
        };
        let args = Some(Value::Object(block.figures).to_string().into());
        let start_ns = Some(self.end_ns);
        self.end_ns = self.end_ns.saturating_add_unsigned(duration_ns);
        rows.count(Stat::ZonesLaidEndToEnd, 1);
        rows.zone(Zone { start_ns, args, ..leaf_zone(ZoneKind::Phase, &block.name, duration_ns) })
    }

    fn finish(self, rows: &mut Rows<'_>) -> Result<()> {
        if self.end_ns > 0 {
            rows.extend_run(self.end_ns);
        }
        for (summed, _, _) in self.phases.iter().filter(|phase| phase.2 == 0) {
            rows.zone(Zone {
                calls: Some(summed.calls),
                ..leaf_zone(ZoneKind::Phase, &summed.name, summed.total_ns)
            })?;
        }
        let phases: Vec<_> = self.phases.into_iter().map(|phase| phase.1).collect();
        rows.send(Batch::Phases(&phases))
    }
}
