//! Sums a run's zones and readings by name.

use super::{Filter, RunFile};
use crate::Result;
use crate::database::quote;
use memlens_rows::{ZoneKind, row};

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
    /// As in [`Filter`].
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

row! {
    /// The zones of one kind and name.
    #[derive(Debug, Clone, PartialEq)]
    pub struct ZoneTotal {
        pub kind: ZoneKind,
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
        pub figures: [Option<f64>; OPERATOR_FIGURES.len()] as OPERATOR_FIGURES,
    }

    #[derive(Debug, Clone, PartialEq)]
    pub struct CounterSummary {
        pub name: String,
        pub unit: Option<String>,
        pub readings: u64,
        /// The first, the last, the least, the mean and the greatest.
        pub values: [f64; 5] as ["first", "last", "least", "mean", "most"],
    }
}

impl ZoneFilter {
    pub(super) fn condition(&self) -> String {
        // An operator without self time repeats the zone that it was found in.
        const WORK: &str = "kind NOT IN ('summary', 'allocation') AND (kind <> 'op'
            OR self_ns IS NOT NULL OR NOT EXISTS (FROM stored.zones WHERE kind = 'zone'))";
        let mut parts = vec![if self.operators { "kind = 'op'" } else { WORK }.to_owned()];
        let (from_ns, to_ns, spans) = (self.from_ns, self.to_ns, self.spans.clone());
        parts.push(
            Filter { from_ns, to_ns, spans, ..Default::default() }.time_condition("start_ns"),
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
        let argument = |key: &str, kind: &str| {
            if filter.operators {
                format!("try_cast(args ->> '{key}' AS {kind})")
            } else {
                format!("NULL::{kind}")
            }
        };
        let (id, device) = (argument("id", "BIGINT"), argument("device", "BIGINT"));
        let figures = OPERATOR_FIGURES
            .map(|key| format!("sum({}) AS {key}", argument(key, "DOUBLE")))
            .join(", ");
        let sums = OPERATOR_FIGURES.map(|key| format!("sum(z.{key}) AS {key}")).join(", ");
        let call = if filter.each_call { "row_number() OVER ()" } else { "0" };
        let condition = filter.condition();
        self.rows(&format!(
            "SELECT kind, name, arg_max(z.file, coalesce(total, 0)) AS file,
                 arg_max(z.line, coalesce(total, 0)) AS line, try_cast(sum(z.calls) AS BIGINT) AS calls,
                 try_cast(sum(timed) AS BIGINT) AS timed_calls, try_cast(sum(total) AS BIGINT) AS total_ns,
                 try_cast(sum(own) AS BIGINT) AS self_ns, max(longest) AS max_ns,
                 min(start) AS first_start_ns, if(call > 0, min(z.id), NULL) AS id,
                 if(call > 0, min(z.device), NULL) AS device, count(DISTINCT z.device) AS devices,
                 try_cast(max(z.device_kernel_ns) AS BIGINT) AS busiest_device_ns, {sums}
             FROM (
                 SELECT kind, name, file, line, call, {device} AS device, min({id}) AS id,
                     sum(coalesce(calls, 1)) AS calls,
                     sum(coalesce(calls, 1)) FILTER (duration_ns IS NOT NULL) AS timed,
                     sum(duration_ns) AS total, sum(self_ns) AS own, min(start_ns) AS start,
                     max(if(coalesce(calls, 1) = 1, duration_ns, try_cast(args ->> 'max_ns' AS BIGINT))) AS longest,
                     {figures}
                 FROM (SELECT *, {call} AS call FROM stored.zones WHERE {condition}) GROUP BY ALL
             ) z GROUP BY kind, name, call ORDER BY min(start), call, name, kind"
        ))
    }

    pub fn counter_summaries(&self) -> Result<Vec<CounterSummary>> {
        self.rows(
            "SELECT name, unit, count(*) AS readings, arg_min(value, time_ns) AS first,
                 arg_max(value, time_ns) AS last, min(value) AS least, avg(value) AS mean, max(value) AS most
             FROM stored.counters GROUP BY ALL ORDER BY ALL",
        )
    }

    pub fn mark_count(&self) -> Result<u64> {
        Ok(self.value("SELECT count(*) FROM stored.marks")?.unwrap_or(0))
    }
}
