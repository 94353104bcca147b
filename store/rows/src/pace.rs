//! The evidence on which a prefetch is advised.

use serde::{Deserialize, Serialize};
use std::hash::{Hash, Hasher};

/// How the loop round a costly load runs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pace {
    /// The modelled time of one miss beyond L2, page walk included.
    pub latency_ns: f64,
    /// How many misses the model has in flight at once.
    pub overlap: f64,
    /// The load reads the nodes of a chase.
    pub follows_chase: bool,
    /// In the source's terms, before unrolling. `None` if the load's function has no loop.
    pub iterations: Option<u64>,
    /// The mean number of iterations each time the loop is entered.
    pub trips: Option<f64>,
    /// Measured, with inner loops and called functions.
    pub loop_ns: Option<u64>,
    /// The figures are of the loop round the load's own, which is short.
    pub is_outer: bool,
    /// The inner loop sweeps a small record, and the records are scattered.
    pub is_record: bool,
    /// The adjacent cache lines that an iteration reads.
    pub lines: u32,
    /// The line also writes the data that it loads.
    pub is_written: bool,
    /// The loop has a prefetch instruction.
    pub has_prefetch: bool,
}

/// By its JSON, since floats have no hash. Only the few costly loads have a pace.
impl Hash for Pace {
    fn hash<H: Hasher>(&self, state: &mut H) {
        serde_json::to_string(self).ok().hash(state);
    }
}
