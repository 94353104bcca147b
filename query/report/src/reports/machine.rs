//! A machine's caches and latencies.

use crate::sheet::Kind::Word;
use crate::sheet::{Cell, Sheet, Table, both};
use crate::wording::{bytes, count, fractional_duration, machine_origin};
use memlens_rows::{LINE_BYTES, Machine};

pub fn sheet(machine: &Machine) -> Sheet<'static> {
    let size = |size: u64| Cell::worded(size, bytes(size));
    let time = |ns: f64| Cell::worded(ns, fractional_duration(ns));
    let plain = |number: u32| Cell::worded(number, count(number.into()));
    let rate = |line_ns: f64| {
        let per_ns = LINE_BYTES as f64 / line_ns;
        Cell::worded((per_ns * 1e9).round(), format!("{per_ns:.1} GB/s"))
    };
    let figures = [
        ("cycle_ns", "Cycle", time(machine.cycle_ns)),
        ("l1_bytes", "L1 size", size(machine.l1.bytes)),
        ("l2_bytes", "L2 size", size(machine.l2.bytes)),
        ("llc_bytes", "L3 size", size(machine.llc.bytes)),
        ("l1_latency_ns", "L1 latency", time(machine.l1.latency_ns)),
        ("l2_latency_ns", "L2 latency", time(machine.l2.latency_ns)),
        ("llc_latency_ns", "L3 latency", time(machine.llc.latency_ns)),
        ("memory_latency_ns", "DRAM latency", time(machine.memory_latency_ns)),
        ("l2_bytes_per_s", "L2 bandwidth", rate(machine.l2.stream_ns)),
        ("llc_bytes_per_s", "L3 bandwidth", rate(machine.llc.stream_ns)),
        ("memory_bytes_per_s", "DRAM bandwidth of one core", rate(machine.memory_stream_ns)),
        ("parallel_misses", "Misses in flight", plain(machine.parallel_misses)),
        ("window", "Instructions run ahead", plain(machine.window)),
        ("tlb_entries", "TLB entries", plain(machine.tlb_entries)),
        ("page_bytes", "Page size", size(machine.page_bytes)),
        ("near_walk_ns", "Page walk, cached tables", time(machine.near_walk_ns)),
        ("far_walk_ns", "Page walk, large tables", time(machine.far_walk_ns)),
        ("fault_ns", "Page fault", time(machine.fault_ns)),
    ];
    let table = Table::of(figures)
        .with(both("name", "figure", Word), |&(name, label, _)| Cell::worded(name, label))
        .with(both("value", "value", Word), |(.., value)| value.clone());
    // The whole description, as it is cached and as runs carry it.
    let document = serde_json::to_value(machine).ok();
    Sheet { document, ..Sheet::new(vec![machine_origin(machine)], table.finish()) }
}
