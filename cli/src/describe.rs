//! What the report and the annotated source both say about a run and its rows.

use crate::render::{number, string, text};
use memlens_report::wording::{self, count, duration, percent};
use memlens_rows::Totals;
use memlens_rows::{Basis, FaultTotals, Measures, Pattern, StatCount};
use memlens_store::Run;
use memlens_store::sql::Value;
use std::path::{Path, PathBuf};

/// Stands for an unknown figure in a table.
pub const UNKNOWN: &str = "-";

pub const MEASURES: [&str; 18] = [
    "loads",
    "stores",
    "pattern",
    "stride",
    "footprint_bytes",
    "l1_misses",
    "l2_misses",
    "llc_misses",
    "tlb_misses",
    "time_ns",
    "cost_ns",
    "samples",
    "basis",
    "finding",
    "cost_low_ns",
    "cost_high_ns",
    "time_samples",
    "fault_ns",
];

/// In the order of [`MEASURES`].
pub fn measure_values(measures: &Measures) -> [Value; MEASURES.len()] {
    [
        number(known_count(measures, measures.loads)),
        number(known_count(measures, measures.stores)),
        string(measures.pattern.map(Pattern::as_str)),
        number(measures.stride),
        number(measures.footprint_bytes),
        number(measures.l1_misses),
        number(measures.l2_misses),
        number(measures.llc_misses),
        number(measures.tlb_misses),
        number(measures.time_ns),
        number(measures.cost_ns),
        number(Some(measures.samples)),
        string(Some(measures.basis.as_str())),
        string(measures.detail.finding.as_ref().map(wording::finding_title)),
        number(measures.detail.cost_interval_ns.map(|range| range.0)),
        number(measures.detail.cost_interval_ns.map(|range| range.1)),
        number(measures.detail.time_samples),
        number(measures.detail.fault_ns),
    ]
}

pub fn known_count(measures: &Measures, count: u64) -> Option<u64> {
    (!measures.detail.unknown_counts).then_some(count)
}

/// The same for a whole run. One without any access did not count them.
pub fn known_total(run: &Run, count: u64) -> Option<u64> {
    (run.totals.accesses() > 0).then_some(count)
}

pub fn counted(value: u64, noun: &str) -> String {
    format!("{} {noun}{}", count(value), if value == 1 { "" } else { "s" })
}

pub fn or_unknown<T>(value: Option<T>, word: impl FnOnce(T) -> String) -> String {
    value.map_or_else(|| UNKNOWN.into(), word)
}

pub fn share_of_cost(cost_ns: Option<u64>, whole: &Totals) -> String {
    or_unknown(cost_ns.zip(whole.cost_ns), |(part, whole)| percent(part, whole))
}

/// Whether a row is worth a paragraph. It takes less if there is a remedy to offer.
pub fn is_notable(measures: &Measures, whole: &Totals) -> bool {
    let percent = if measures.detail.finding.is_some() { 1 } else { 10 };
    let least = whole.cost_ns.unwrap_or(0) / 100 * percent;
    measures.cost_ns.is_some_and(|cost| cost > least) || is_slowed_by_faults(measures, whole)
}

pub fn is_slowed_by_faults(measures: &Measures, whole: &Totals) -> bool {
    let all = whole.fault_time_ns.saturating_add(whole.cost_ns.unwrap_or(0));
    let is_much =
        |faults: &FaultTotals| faults.time_ns() > all / 10 || faults.major > whole.major_faults / 2;
    measures.detail.faults.as_deref().is_some_and(is_much)
}

/// `Run 7 (baseline): ./app --fast`
pub fn title(run: &Run) -> String {
    let name = run.info.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let mut title =
        format!("Run {}{name}: {}", run.id, text::trim_end(&run.info.command_line(), 200));
    if let Some(code) = run.info.exit_code.filter(|&code| code != 0) {
        title += &format!(" · exit status {code}");
    }
    title
}

/// `4.19 M loads · 12 stores · CPU time 1.2 s · memory cost 780 ms`
pub fn totals(totals: &Totals) -> String {
    let mut parts = match totals.accesses() {
        0 => vec!["no loads or stores counted".to_owned()],
        _ => vec![counted(totals.loads, "load"), counted(totals.stores, "store")],
    };
    parts.extend(totals.time_ns.map(|time| format!("CPU time {}", duration(time))));
    parts.extend(totals.cost_ns.map(|cost| format!("memory cost {}", duration(cost))));
    parts.extend((totals.faults() > 0).then(|| {
        let (major, time) = (count(totals.major_faults), duration(totals.fault_time_ns));
        format!("{} ({major} major) in {time}", counted(totals.faults(), "fault"))
    }));
    parts.join(" · ")
}

/// Says which of the figures in `rows` are measured and which are modelled.
pub fn provenance<'a>(rows: impl Iterator<Item = &'a Measures> + Clone) -> String {
    if let Some(observer) = rows.clone().find_map(|row| row.detail.observer) {
        return wording::observer_text(observer, Totals::of(rows).samples);
    }
    let any = |test: fn(&Measures) -> bool| rows.clone().any(test);
    if any(|row| row.detail.faults.is_some()) && !any(|row| !row.detail.unknown_counts) {
        return format!("{}.", wording::FAULT_PROVENANCE);
    }
    let counts = if any(|row| row.detail.estimated_counts) { "estimated" } else { "counted" };
    let time =
        match (any(|row| row.time_ns.is_some()), any(|row| row.detail.time_samples.is_some())) {
            (false, _) => "unknown",
            (true, false) => "modelled",
            (true, true) => "measured",
        };
    let source = match any(|row| row.basis == Basis::Exact) && !any(|row| row.basis != Basis::Exact)
    {
        true => "every access".into(),
        false => format!("{} sampled accesses", count(Totals::of(rows.clone()).samples)),
    };
    let hardware = match any(|row| row.basis == Basis::Hardware) {
        true => " Where hardware sampled enough accesses, misses are measured instead.",
        false => "",
    };
    format!(
        "Loads and stores are {counts}, and time is {time}. Misses, footprints and cost (the time \
         saved if every access hit L1) are modelled from {source}.{hardware}"
    )
}

/// The stats that make the figures less trustworthy.
pub fn warnings(stats: &[StatCount]) -> Vec<String> {
    let warning = |stat: &StatCount| {
        let text = stat.warning()?;
        Some(format!("Warning: {} {text}.", count(stat.value)))
    };
    stats.iter().filter_map(warning).collect()
}

/// Shortens the paths below the current directory, which terminals and editors can still open.
pub struct Paths {
    directory: Option<PathBuf>,
}

impl Paths {
    pub fn new() -> Self {
        Self { directory: std::env::current_dir().ok().filter(|path| path.parent().is_some()) }
    }

    pub fn short<'a>(&self, path: &'a str) -> &'a str {
        let below = |directory| Path::new(path).strip_prefix(directory).ok()?.to_str();
        self.directory.as_ref().and_then(below).unwrap_or(path)
    }
}

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// A paragraph for each different text, after the places that it is said of.
pub fn paragraphs(said: impl Iterator<Item = (String, String)>) -> Vec<String> {
    let mut groups: Vec<(String, String)> = Vec::new();
    for (place, text) in said {
        match groups.iter_mut().find(|(_, known)| *known == text) {
            Some((places, _)) => *places += &format!(", {place}"),
            None => groups.push((place, text)),
        }
    }
    groups.iter().map(|(places, text)| format!("{places}: {text}")).collect()
}
