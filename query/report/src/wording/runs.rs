//! What is said of a run as a whole, above and below its rows.

use super::faults::FAULT_PROVENANCE;
use super::observed::observer_text;
use super::units::{count, counted, duration};
use crate::text::trim_end;
use indexmap::IndexMap;
use memlens_rows::{Basis, Measures, StatCount, Totals};
use memlens_store::Run;

/// A run without any access did not count them.
pub fn known_total(run: &Run, count: u64) -> Option<u64> {
    (run.totals.accesses() > 0).then_some(count)
}

/// `Run 7 (baseline): ./app --fast`
pub fn run_title(run: &Run) -> String {
    let name = run.info.name.as_ref().map(|name| format!(" ({name})")).unwrap_or_default();
    let mut title = format!("Run {}{name}: {}", run.id, trim_end(&run.info.command_line(), 200));
    if let Some(code) = run.info.exit_code.filter(|&code| code != 0) {
        title += &format!(" · exit status {code}");
    }
    title
}

/// `4.19 M loads · 12 stores · CPU time 1.2 s · memory cost 780 ms`
pub fn totals_text(totals: &Totals) -> String {
    let mut parts = match totals.accesses() {
        0 => vec!["no loads or stores counted".to_owned()],
        _ => vec![counted(totals.loads, "load"), counted(totals.stores, "store")],
    };
    parts.extend(totals.time_ns.map(|time| format!("CPU time {}", duration(time))));
    parts.extend(totals.cost_ns.map(|cost| format!("memory cost {}", duration(cost))));
    let is_much = totals.other_ns > totals.waited_ns() / 100;
    parts.extend(is_much.then(|| format!("other memory time {}", duration(totals.other_ns))));
    parts.extend((totals.faults() > 0).then(|| {
        let (major, time) = (count(totals.major_faults), duration(totals.fault_time_ns));
        format!("{} ({major} major) in {time}", counted(totals.faults(), "fault"))
    }));
    parts.join(" · ")
}

/// Says which of the figures in `rows` are measured and which are modelled.
pub fn provenance<'a>(rows: impl Iterator<Item = &'a Measures> + Clone) -> String {
    if let Some(observer) = rows.clone().find_map(|row| row.detail.observer) {
        return observer_text(observer, Totals::of(rows).samples);
    }
    let any = |test: fn(&Measures) -> bool| rows.clone().any(test);
    if any(|row| row.detail.faults.is_some()) && !any(|row| row.counts.is_some()) {
        return format!("{}.", FAULT_PROVENANCE);
    }
    let counts = if any(|row| row.detail.estimated_counts) { "estimated" } else { "counted" };
    let time =
        match (any(|row| row.time_ns.is_some()), any(|row| row.detail.time_samples.is_some())) {
            (false, _) => "unknown",
            (true, false) => "modelled",
            (true, true) => "measured",
        };
    let is_exact = any(|row| row.basis == Basis::Exact) && !any(|row| row.basis != Basis::Exact);
    let samples = format!("{} sampled accesses", count(Totals::of(rows.clone()).samples));
    let source = if is_exact { "every access" } else { &samples };
    let measured = " Where hardware sampled enough accesses, misses are measured instead.";
    let other = " Other memory time (page faults, locked instructions and failed store forwarding) is modelled from samples.";
    let whole = Totals::of(rows.clone());
    let other = if whole.other_ns > whole.waited_ns() / 100 { other } else { "" };
    let hardware = if any(|row| row.basis == Basis::Hardware) { measured } else { "" };
    format!(
        "Loads and stores are {counts}, and time is {time}. Misses, footprints and cost (the time \
         saved if every access hit L1) are modelled from {source}.{hardware}{other}"
    )
}

/// The stats that make the figures less trustworthy.
pub fn warnings(stats: &[StatCount]) -> Vec<String> {
    let warning = |it: &StatCount| Some(format!("Warning: {} {}.", count(it.value), it.warning()?));
    stats.iter().filter_map(warning).collect()
}

/// A paragraph for each different text, after the places that it is said of.
pub fn paragraphs(said: impl Iterator<Item = (String, String)>) -> Vec<String> {
    let mut places = IndexMap::<_, Vec<_>>::new();
    said.for_each(|(place, text)| places.entry(text).or_default().push(place));
    places.iter().map(|(text, places)| format!("{}: {text}", places.join(", "))).collect()
}
