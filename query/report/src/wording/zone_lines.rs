//! The words for the zones that a source line opens.

use super::{counted, duration};
use memlens_store::ZoneSummary;

/// `Zone decode · 1,200 calls · total 1.2 s · mean 1 ms · 99th percentile 2.31 ms`
pub fn zone_figures(zone: &ZoneSummary) -> String {
    let ZoneSummary { name, calls, total_ns, p99_ns, .. } = zone;
    format!(
        "Zone {name} · {} · total {} · mean {}{}",
        counted(*calls, "call"),
        duration(*total_ns),
        super::units::fractional_duration(*total_ns as f64 / (*calls).max(1) as f64),
        p99_ns.map(|time| format!(" · 99th percentile {}", duration(time))).unwrap_or_default()
    )
}

/// `1.2 s zone`
pub fn zone_hint(total_ns: u64, is_stale: bool) -> String {
    format!("{} {}", duration(total_ns), if is_stale { "stale" } else { "zone" })
}
