//! A machine's figures, for people and for scripts.

use super::units::fractional_duration;
use super::{bytes, count};
use memlens_rows::{LINE_BYTES, Machine, Origin};

#[derive(Debug, Clone, PartialEq)]
pub struct MachineFigure {
    /// Ends in the unit of `value`, if it has one.
    pub name: &'static str,
    pub value: f64,
    pub label: &'static str,
    pub text: String,
}

/// Which machine costs are modelled for, and how well it is known.
pub fn machine_origin(machine: &Machine) -> String {
    let origin = match machine.origin {
        Origin::Calibrated => "calibrated",
        Origin::Provisional => {
            "calibrated beside other work, so held near typical figures until it is measured idle"
        }
        Origin::System => {
            "reported cache sizes and typical latencies; `memlens calibrate` measures them"
        }
        Origin::Typical => "typical figures; `memlens calibrate` measures them",
    };
    let name = if machine.processor.is_empty() { "Unknown processor" } else { &machine.processor };
    format!("{name}: {origin}")
}

/// Labels a run's figures for a machine that it did not run on, which `file` describes.
pub fn modelled_for(machine: &Machine, file: &str) -> String {
    let name = match &machine.processor[..] {
        "" => format!("the machine in {file}"),
        processor => format!("{processor} ({file})"),
    };
    format!("Modelled only: times, costs and misses are for {name}, and none was measured there.")
}

pub fn machine_figures(machine: &Machine) -> Vec<MachineFigure> {
    let figure = |name, label, value: f64, text| MachineFigure { name, value, label, text };
    let size = |name, label, value: u64| figure(name, label, value as f64, bytes(value));
    let time = |name, label, ns: f64| figure(name, label, ns, fractional_duration(ns));
    let plain = |name, label, value: u32| figure(name, label, value.into(), count(value.into()));
    let rate = |name, label, line_ns: f64| {
        let per_ns = LINE_BYTES as f64 / line_ns;
        figure(name, label, (per_ns * 1e9).round(), format!("{per_ns:.1} GB/s"))
    };
    vec![
        time("cycle_ns", "Cycle", machine.cycle_ns),
        size("l1_bytes", "L1 size", machine.l1.bytes),
        size("l2_bytes", "L2 size", machine.l2.bytes),
        size("llc_bytes", "L3 size", machine.llc.bytes),
        time("l1_latency_ns", "L1 latency", machine.l1.latency_ns),
        time("l2_latency_ns", "L2 latency", machine.l2.latency_ns),
        time("llc_latency_ns", "L3 latency", machine.llc.latency_ns),
        time("memory_latency_ns", "DRAM latency", machine.memory_latency_ns),
        rate("l2_bytes_per_s", "L2 bandwidth", machine.l2.stream_ns),
        rate("llc_bytes_per_s", "L3 bandwidth", machine.llc.stream_ns),
        rate("memory_bytes_per_s", "DRAM bandwidth of one core", machine.memory_stream_ns),
        plain("parallel_misses", "Misses in flight", machine.parallel_misses),
        plain("window", "Instructions run ahead", machine.window),
        plain("tlb_entries", "TLB entries", machine.tlb_entries),
        size("page_bytes", "Page size", machine.page_bytes),
        time("near_walk_ns", "Page walk, cached tables", machine.near_walk_ns),
        time("far_walk_ns", "Page walk, large tables", machine.far_walk_ns),
        time("fault_ns", "Page fault", machine.fault_ns),
    ]
}
