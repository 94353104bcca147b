//! The text of a hover, in plain parts that each surface lays out in its own way.

use super::calls::{callee_lines, caller_lines, pattern_text};
use super::faults::{FAULT_PROVENANCE, fault_hint, fault_lines, fault_remedy};
use super::observed::{self, event_figure, lead_figure};
use super::other_time;
use super::units::fractional_duration;
use super::{bytes, counted, data_lines, duration, finding_text, finding_title, percent};
use memlens_rows::{Basis, Counts, Detail, Finding, Measures, Pattern};

/// Below this many, sampled addresses or timer samples say little.
const FEW_SAMPLES: u64 = 5;
/// A hint leaves out a line's own cost below one such part of its total.
const NEGLIGIBLE_PARTS: u64 = 20;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Explanation {
    /// `Pointer chase · 780 ms · 58 % of memory cost`
    pub headline: String,
    /// `4.19 M loads · chase · 186 ns each · footprint 256 MiB`
    pub figures: String,
    /// `L1 0 % · L2 0 % · L3 9 % · DRAM 91 % · TLB miss 98 %`
    pub levels: Option<String>,
    /// A line each for the callees, the data (`Data: 256 MiB allocated at kernels.c:99`), the
    /// variables, the allocations and the callers.
    pub data: Vec<String>,
    /// The evidence and the remedy.
    pub finding: Option<String>,
    /// What is measured and what is modelled.
    pub provenance: String,
}

impl Explanation {
    /// The lines between the headline and the finding.
    pub fn details(&self) -> impl Iterator<Item = &String> {
        [&self.figures].into_iter().chain(&self.levels).chain(&self.data)
    }
}

/// Explains a site, line or function. `total_cost_ns` is the memory cost of the whole run.
pub fn explain(row: &Measures, total_cost_ns: u64) -> Explanation {
    let measures = row.explained();
    let mut words = Explanation {
        headline: headline(measures, total_cost_ns),
        figures: figures(measures),
        levels: levels(measures),
        data: circumstances(row, total_cost_ns),
        finding: measures
            .detail
            .finding
            .as_ref()
            .map(finding_text)
            .or_else(|| no_cause(measures, total_cost_ns)),
        provenance: provenance(measures),
    };
    let Some(faults) = &row.detail.faults else { return words };
    let mut lines = fault_lines(faults);
    if measures.counts.is_none() && measures.detail.observer.is_none() && !lines.is_empty() {
        (words.headline, words.provenance) = (lines.remove(0), FAULT_PROVENANCE.into());
    }
    words.data.splice(..0, lines);
    words.finding =
        words.finding.into_iter().chain(fault_remedy(faults)).reduce(|a, b| format!("{a} {b}"));
    words
}

/// For a row that has a tenth of the cost, and no finding.
pub fn no_cause(measures: &Measures, total_cost_ns: u64) -> Option<String> {
    const LEAST_NS: u64 = 1_000_000;
    let is_large = measures.cost_ns > Some((total_cost_ns / 10).max(LEAST_NS));
    (is_large && measures.detail.observer.is_none())
        .then(|| "No single cause with a known remedy was found.".into())
}

/// The callees, the data and the callers of a row. A line each.
pub fn circumstances(row: &Measures, total_cost_ns: u64) -> Vec<String> {
    let explained = row.explained();
    let is_mostly_own = row.cost_ns.unwrap_or(0) >= explained.cost_ns.unwrap_or(0) / 2;
    let has_data = is_mostly_own && explained.detail.data.is_empty();
    let data = Detail {
        data: if has_data { &row.detail.data } else { &explained.detail.data }.clone(),
        expressions: if is_mostly_own { row.detail.expressions.clone() } else { Vec::new() },
        allocation: row.detail.allocation.clone(),
        ..Detail::default()
    };
    callee_lines(row)
        .into_iter()
        .chain(data_lines(&data, total_cost_ns))
        .chain(caller_lines(row))
        .collect()
}

/// About a dozen characters for the end of a line: `780 ms chase`, or `134 M loads` if they are
/// free. A line that calls the project's own code has its total instead of a pattern.
pub fn inlay_hint(row: &Measures) -> String {
    let measures = row.charged();
    if let Some((_, word, ns)) =
        other_time::leading(measures).filter(|it| Some(it.2) > row.distinct_total_ns())
    {
        return format!("{} {word}", duration(ns));
    }
    if let Some(total) = row.distinct_total_ns().filter(|_| fault_hint(measures).is_none()) {
        let own = measures
            .cost_ns
            .filter(|&ns| ns > total / NEGLIGIBLE_PARTS)
            .map(|ns| duration(ns) + ", ");
        return format!("{}{} total", own.unwrap_or_default(), duration(total));
    }
    if let Some(hint) = fault_hint(measures) {
        return hint;
    }
    if let (None, Some(figure)) = (measures.cost_ns, lead_figure(measures)) {
        return figure;
    }
    match (measures.cost_ns, measures.pattern) {
        (Some(cost @ 1..), Some(pattern)) => format!("{} {}", duration(cost), pattern.as_str()),
        (Some(cost @ 1..), None) => duration(cost),
        _ => match measures.counts {
            Some(Counts { loads, stores }) if stores > loads => counted(stores, "store"),
            Some(Counts { loads, .. }) => counted(loads, "load"),
            None => "cost unknown".into(),
        },
    }
}

fn headline(measures: &Measures, total_cost_ns: u64) -> String {
    if let Some((title, _, ns)) = other_time::leading(measures) {
        let cost = measures
            .cost_ns
            .filter(|&ns| ns > 0)
            .map(|ns| format!(" · cache misses {} more", duration(ns)));
        return format!("{title} · {}{}", duration(ns), cost.unwrap_or_default());
    }
    if let Some(ns) = measures.spinning_ns() {
        return format!(
            "{} · {} waiting for another thread",
            finding_title(&Finding::SpinWait),
            duration(ns)
        );
    }
    let title = match (&measures.detail.finding, measures.pattern) {
        (Some(finding), _) => finding_title(finding),
        (None, Some(Pattern::Constant)) => "Constant address",
        (None, Some(Pattern::Strided)) => "Strided access",
        (None, Some(Pattern::Indirect)) => "Indirect access",
        (None, Some(Pattern::Chase)) => "Pointer chase",
        (None, None) => "Memory access",
    };
    match measures.cost_ns {
        None if measures.detail.observer.is_some() => match lead_figure(measures) {
            Some(figure) if measures.counts.is_none() => figure,
            Some(figure) => format!("{title} · {figure}"),
            None => format!("{title} · cost unknown"),
        },
        None => format!("{title} · cost unknown: too few samples"),
        Some(0) => format!("{title} · no measurable memory cost"),
        Some(cost) => {
            let share = percent(cost, total_cost_ns.max(cost));
            format!("{title} · {} · {share} of memory cost", duration(cost))
        }
    }
}

fn figures(measures: &Measures) -> String {
    let about = if measures.detail.estimated_counts { "about " } else { "" };
    let mut parts = Vec::new();
    if let Some(Counts { loads, stores }) = measures.counts {
        let text = |count, word| format!("{about}{}", counted(count, word));
        parts.extend((loads > 0 || stores == 0).then(|| text(loads, "load")));
        parts.extend((stores > 0).then(|| text(stores, "store")));
    } else {
        parts.push("loads and stores unknown".to_owned());
    }
    parts.extend(measures.pattern.map(|pattern| pattern_text(pattern, measures.stride)));
    let accesses = measures.accesses().max(1);
    let each = measures.cost_ns.map(|cost| cost as f64 / accesses as f64).filter(|&ns| ns >= 0.01);
    parts.extend(each.map(|ns| format!("{} each", fractional_duration(ns))));
    parts.extend(measures.detail.latency_cycles.map(|mean| format!("latency {mean} cycles")));
    parts.extend(event_figure(measures));
    parts.extend(measures.footprint_bytes.map(|size| format!("footprint {}", bytes(size))));
    parts.extend(other_time::figures(measures));
    parts.join(" · ")
}

fn levels(measures: &Measures) -> Option<String> {
    let l1 = measures.l1_misses?;
    let all = measures.accesses().max(l1);
    if all == 0 {
        return None;
    }
    let between = |from: u64, to: u64| percent(from.saturating_sub(to), all);
    let mut text = format!("L1 {} · ", between(all, l1));
    text += &match (measures.l2_misses, measures.llc_misses) {
        (Some(l2), Some(llc)) => {
            format!("L2 {} · L3 {} · DRAM {}", between(l1, l2), between(l2, llc), between(llc, 0))
        }
        (None, Some(llc)) => format!("L2 or L3 {} · DRAM {}", between(l1, llc), between(llc, 0)),
        (Some(l2), None) => format!("L2 {} · beyond {}", between(l1, l2), between(l2, 0)),
        (None, None) => format!("beyond {}", between(l1, 0)),
    };
    if let Some(tlb) = measures.tlb_misses {
        text += &format!(" · TLB miss {}", percent(tlb.min(all), all));
    }
    Some(text)
}

fn provenance(measures: &Measures) -> String {
    if let Some(observer) = measures.detail.observer {
        return observed::provenance(observer, measures);
    }
    let counts = if measures.detail.estimated_counts { "Counts estimated" } else { "Counts exact" };
    let time = match (measures.time_ns, measures.detail.time_samples) {
        (None, _) => "time unknown".to_owned(),
        (Some(_), None) => "time modelled".to_owned(),
        (Some(_), Some(0..FEW_SAMPLES)) => "time measured from too few samples".to_owned(),
        (Some(ns), Some(samples)) => {
            format!("time measured ({}, {})", duration(ns), counted(samples, "sample"))
        }
    };
    let cost = match (measures.cost_ns, measures.detail.cost_interval_ns) {
        (None, _) => String::new(),
        (Some(1..), Some((low, high))) => {
            format!(", cost modelled ({} to {})", duration(low), duration(high))
        }
        (Some(_), _) => ", cost modelled".to_owned(),
    };
    let samples = counted(measures.samples, "sample");
    let levels = match (measures.basis, measures.l1_misses) {
        (_, None) => "levels unknown: too few samples".to_owned(),
        (Basis::Exact, _) => "levels modelled from every access".to_owned(),
        (Basis::Hardware, _) => format!("levels measured by hardware in {samples}"),
        _ if measures.pattern == Some(Pattern::Constant) && measures.samples < FEW_SAMPLES => {
            "levels modelled from the machine code".to_owned()
        }
        _ if measures.samples < FEW_SAMPLES => "levels modelled from too few samples".to_owned(),
        _ => format!("levels modelled from {samples}"),
    };
    format!("{counts}, {time}{cost}, {levels}")
}

#[cfg(test)]
mod tests {
    use super::*;
    use memlens_rows::{Detail, Finding};

    #[test]
    fn a_chase_is_explained_in_full() {
        let measures = Measures {
            counts: Some(Counts { loads: 4_194_304, stores: 0 }),
            pattern: Some(Pattern::Chase),
            footprint_bytes: Some(256 << 20),
            l1_misses: Some(4_194_304),
            l2_misses: Some(4_194_304),
            llc_misses: Some(3_816_817),
            tlb_misses: Some(4_110_418),
            time_ns: Some(785_000_000),
            cost_ns: Some(780_000_000),
            samples: 41_000,
            detail: Detail {
                finding: Some(Finding::PointerChase),
                time_samples: Some(3140),
                ..Detail::default()
            },
            ..Measures::default()
        };
        let text = explain(&measures, 1_345_000_000);
        assert_eq!(text.headline, "Pointer chase · 780 ms · 58 % of memory cost");
        assert_eq!(text.figures, "4.19 M loads · chase · 186 ns each · footprint 256 MiB");
        assert_eq!(text.levels.unwrap(), "L1 0 % · L2 0 % · L3 9 % · DRAM 91 % · TLB miss 98 %");
        assert!(text.provenance.contains("time measured (785 ms, 3,140 samples)"));
        assert!(text.provenance.ends_with("levels modelled from 41,000 samples"));
        assert_eq!(inlay_hint(&measures), "780 ms chase");
    }

    #[test]
    fn what_is_unknown_does_not_read_as_zero() {
        let measures =
            Measures { counts: Some(Counts { loads: 0, stores: 1 }), ..Measures::default() };
        let text = explain(&measures, 0);
        assert_eq!(text.headline, "Memory access · cost unknown: too few samples");
        assert_eq!((text.figures.as_str(), text.levels), ("1 store", None));
        assert_eq!(inlay_hint(&measures), "1 store");
    }
}
