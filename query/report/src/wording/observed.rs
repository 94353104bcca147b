//! The words for figures that hardware or another tool gave.

use super::{count, counted, duration};
use memlens_rows::{Measures, Observer};

/// For the head of a report.
pub fn observer_text(observer: Observer, samples: u64) -> String {
    match observer {
        Observer::Hardware => format!(
            "Any levels and latencies are measured by hardware in {} samples, and counts and \
             footprints are estimated from them. Cost is their latency beyond an L1 hit's, with no \
             allowance for misses that overlap.",
            count(samples)
        ),
        Observer::Simulator => {
            "Counts are exact, and any misses are simulated by the tool that wrote \
            the file. Misses are not cost: `memlens record` measures what they take."
                .into()
        }
        Observer::HeapProfiler => "Allocations are counted by the tool that wrote the file; \
            `--by object` lists them. Loads, misses and cost are unknown."
            .into(),
        Observer::Profiler => "Figures are estimated from a profile that counts no accesses, so \
            loads, misses and cost are unknown."
            .into(),
    }
}

/// The figure that stands in for a cost.
pub(super) fn lead_figure(measures: &Measures) -> Option<String> {
    measures.detail.observer?;
    let misses =
        |misses| format!("{} L1 miss{}", count(misses), if misses == 1 { "" } else { "es" });
    let time = || measures.time_ns.map(|ns| format!("{} of CPU time", duration(ns)));
    let event = || event_figure(measures).filter(|_| measures.counts.is_none());
    measures.l1_misses.map(misses).or_else(time).or_else(event)
}

pub(super) fn event_figure(measures: &Measures) -> Option<String> {
    measures.detail.event.as_ref().map(|(name, value)| format!("{} {name}", count(*value)))
}

pub(super) fn provenance(observer: Observer, measures: &Measures) -> String {
    match observer {
        Observer::Hardware => {
            let cost = match measures.cost_ns {
                Some(1..) => "; cost is their latency, with no allowance for overlap",
                _ => "",
            };
            format!("Estimated from {}{cost}", counted(measures.samples, "hardware sample"))
        }
        Observer::Simulator if measures.l1_misses.is_none() => "Counts exact, time unknown".into(),
        Observer::Simulator => "Counts exact, misses simulated, time unknown".into(),
        Observer::HeapProfiler => "Allocations exact, accesses unknown".into(),
        Observer::Profiler => "Estimated from a profile that counts no accesses".into(),
    }
}
