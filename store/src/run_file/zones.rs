//! Sums a run's zones and readings by name.

use super::read::{MEASURES, measures, wide};
use super::{RunFile, quote};
use crate::Result;
use memlens_rows::{Metric, ZoneMeasures};

/// Which zones to sum.
#[derive(Debug, Clone, Default)]
pub struct ZoneFilter {
    /// Only operators, rather than all that is work.
    pub operators: bool,
    /// A row for each zone, in order, rather than for each name.
    pub each_call: bool,
    /// Whole tracks, or the names or ids in `name (id)`. Empty for all.
    pub tracks: Vec<String>,
    /// Bounds on a zone's start. The second is exclusive.
    pub from_ns: Option<u64>,
    pub to_ns: Option<u64>,
    /// As in [`Filter`](super::Filter).
    pub spans: Vec<std::ops::Range<u64>>,
}

/// The members of an operator's `args` that add up.
pub const OPERATOR_FIGURES: [&str; 9] = [
    "device_kernel_ns",
    "device_fw_ns",
    "cpu_ns",
    "io_wait_ns",
    "minor_faults",
    "major_faults",
    "read_bytes",
    "syscalls",
    "energy_j",
];

/// The zones of one kind and name.
#[derive(Debug, Clone, PartialEq)]
pub struct ZoneTotal {
    pub kind: String,
    pub name: String,
    /// Of the place, among those with this name, that has the most time.
    pub file: Option<String>,
    pub line: Option<u32>,
    pub calls: u64,
    /// Those whose duration is known.
    pub timed_calls: u64,
    pub total_ns: Option<u64>,
    pub self_ns: Option<u64>,
    pub max_ns: Option<u64>,
    pub first_start_ns: Option<i64>,
    /// The rest is for operators only. These two are set for a single call.
    pub id: Option<i64>,
    pub device: Option<i64>,
    pub devices: u64,
    /// The kernel time on the device that has the most.
    pub busiest_device_ns: Option<u64>,
    pub figures: [Option<f64>; OPERATOR_FIGURES.len()],
}

#[derive(Debug, Clone, PartialEq)]
pub struct CounterSummary {
    pub name: String,
    pub unit: Option<String>,
    pub readings: u64,
    /// The first, the last, the least, the mean and the greatest.
    pub values: [f64; 5],
}

impl ZoneFilter {
    pub(super) fn condition(&self) -> String {
        let mut parts = vec![match self.operators {
            true => "kind = 'op'".to_owned(),
            // An operator without self time repeats the zone that it was found in.
            false => {
                "kind NOT IN ('summary', 'allocation') AND (kind <> 'op' OR self_ns IS NOT NULL
                      OR NOT EXISTS (FROM stored.zones WHERE kind = 'zone'))"
                    .into()
            }
        }];
        let (from_ns, to_ns, spans) = (self.from_ns, self.to_ns, self.spans.clone());
        parts.push(
            super::Filter { from_ns, to_ns, spans, ..Default::default() }
                .time_condition("start_ns"),
        );
        let track = |wanted: &String| {
            let [whole, name, id, thread] =
                [wanted, &format!("{wanted} ("), &format!("({wanted})"), &format!("/{wanted}")]
                    .map(|it| quote(it));
            format!(
                "track = {whole} OR prefix(track, {name}) OR suffix(track, {id})
                 OR suffix(rtrim(track, ')'), {thread})"
            )
        };
        let tracks: Vec<_> = self.tracks.iter().map(track).collect();
        parts.extend((!tracks.is_empty()).then(|| format!("({})", tracks.join(" OR "))));
        parts.join(" AND ")
    }
}

impl RunFile {
    /// In the order in which they first began.
    pub fn zone_totals(&self, filter: &ZoneFilter) -> Result<Vec<ZoneTotal>> {
        let argument = |key: &str, kind: &str| match filter.operators {
            true => format!("try_cast(args ->> '{key}' AS {kind})"),
            false => format!("NULL::{kind}"),
        };
        let (id, device) = (argument("id", "BIGINT"), argument("device", "BIGINT"));
        let figures =
            OPERATOR_FIGURES.map(|key| format!("sum({}) AS {key}", argument(key, "DOUBLE")));
        let (figures, sums) =
            (figures.join(", "), OPERATOR_FIGURES.map(|key| format!("sum({key})")).join(", "));
        let call = if filter.each_call { "row_number() OVER ()" } else { "0" };
        let condition = filter.condition();
        let query = format!(
            "SELECT kind, name, arg_max(file, coalesce(total, 0)), arg_max(line, coalesce(total, 0)),
                 try_cast(sum(calls) AS BIGINT), try_cast(sum(timed) AS BIGINT), try_cast(sum(total) AS BIGINT),
                 try_cast(sum(own) AS BIGINT), max(longest), min(start), if(call > 0, min(id), NULL),
                 if(call > 0, min(device), NULL), count(DISTINCT device),
                 try_cast(max(device_kernel_ns) AS BIGINT), {sums}
             FROM (
                 SELECT kind, name, file, line, call, {device} AS device, min({id}) AS id,
                     sum(coalesce(calls, 1)) AS calls,
                     sum(coalesce(calls, 1)) FILTER (duration_ns IS NOT NULL) AS timed,
                     sum(duration_ns) AS total, sum(self_ns) AS own, min(start_ns) AS start,
                     max(if(coalesce(calls, 1) = 1, duration_ns, try_cast(args ->> 'max_ns' AS BIGINT))) AS longest,
                     {figures}
                 FROM (SELECT *, {call} AS call FROM stored.zones WHERE {condition}) GROUP BY ALL
             ) GROUP BY kind, name, call ORDER BY min(start), call, name, kind"
        );
        self.select(&query, |row| {
            let mut figures = [None; OPERATOR_FIGURES.len()];
            for (at, figure) in figures.iter_mut().enumerate() {
                *figure = row.get(14 + at)?;
            }
            Ok(ZoneTotal {
                kind: row.get(0)?,
                name: row.get(1)?,
                file: row.get(2)?,
                line: row.get(3)?,
                calls: wide(row, 4)?.unwrap_or_default(),
                timed_calls: wide(row, 5)?.unwrap_or_default(),
                total_ns: wide(row, 6)?,
                self_ns: wide(row, 7)?,
                max_ns: wide(row, 8)?,
                first_start_ns: row.get(9)?,
                id: row.get(10)?,
                device: row.get(11)?,
                devices: row.get(12)?,
                busiest_device_ns: wide(row, 13)?,
                figures,
            })
        })
    }

    pub fn zone_measures(&self) -> Result<Vec<ZoneMeasures>> {
        self.select(&format!("SELECT name, {MEASURES} FROM stored.zone_measures"), |row| {
            Ok(ZoneMeasures { name: row.get::<_, String>(0)?.into(), measures: measures(row, 1)? })
        })
    }

    pub fn counter_summaries(&self) -> Result<Vec<CounterSummary>> {
        let query = "SELECT name, unit, count(*), arg_min(value, time_ns), arg_max(value, time_ns),
                         min(value), avg(value), max(value)
                     FROM stored.counters GROUP BY ALL ORDER BY ALL";
        self.select(query, |row| {
            let values = [row.get(3)?, row.get(4)?, row.get(5)?, row.get(6)?, row.get(7)?];
            Ok(CounterSummary {
                name: row.get(0)?,
                unit: row.get(1)?,
                readings: row.get(2)?,
                values,
            })
        })
    }

    pub fn results(&self) -> Result<Vec<Metric>> {
        self.select("SELECT name, value, unit FROM stored.metrics", |row| {
            Ok(Metric { name: row.get(0)?, value: row.get(1)?, unit: row.get(2)? })
        })
    }

    pub fn mark_count(&self) -> Result<u64> {
        Ok(self.select("SELECT count(*) FROM stored.marks", |row| row.get(0))?.pop().unwrap_or(0))
    }
}
