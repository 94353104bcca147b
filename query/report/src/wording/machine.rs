//! Which machine a figure is for.

use memlens_rows::{Machine, Origin};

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
