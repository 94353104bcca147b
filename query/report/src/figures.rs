//! The few figures that stand for a whole run, beside other runs.

use crate::error::Result;
use crate::wording::known_total;
use memlens_rows::Metric;
use memlens_store::{Run, RunFile};

const MIB: f64 = (1 << 20) as f64;

#[derive(Debug, Clone, Default)]
pub struct RunFigures {
    pub ttft_ms: Option<f64>,
    pub tbt_ms: Option<f64>,
    pub tokens_per_s: Option<f64>,
    pub energy_j: Option<f64>,
    /// The idle baseline or else the first reading, the last reading, and the highest.
    pub temperature_c: Option<[f64; 3]>,
    pub peak_system_bytes: Option<u64>,
    pub peak_process_bytes: Option<u64>,
    pub wall_ns: Option<u64>,
    pub cost_ns: Option<u64>,
    pub loads: Option<u64>,
    pub footprint_bytes: Option<u64>,
}

impl RunFigures {
    pub fn read(run: &Run, file: &RunFile) -> Result<Self> {
        let (metrics, counters) = (file.table::<Metric>()?, file.counter_summaries()?);
        let metric = |name: &str| {
            metrics.iter().find(|it| it.name == name && it.value.is_finite()).map(|it| it.value)
        };
        let counter = |name: &str| counters.iter().find(|it| it.name == name);
        // A process that was never found is stored as having no memory.
        let peak = |name: &str| counter(name).map(|it| it.values[4] * MIB).filter(|&it| it > 0.0);
        let whole = |bytes: f64| bytes.round() as u64;
        let sensors = counters.iter().filter(|it| it.name.starts_with("temp_c."));
        let hottest = sensors.max_by(|a, b| a.values[4].total_cmp(&b.values[4]));
        Ok(Self {
            ttft_ms: metric("ttft_ms"),
            tbt_ms: metric("tbt_ms"),
            tokens_per_s: metric("tokens_per_s"),
            energy_j: metric("energy_j"),
            temperature_c: counter("temp_c").or(hottest).map(|sensor| {
                let [first, last, _, _, highest] = sensor.values;
                [metric(&format!("baseline_{}", sensor.name)).unwrap_or(first), last, highest]
            }),
            peak_system_bytes: peak("mem_used_mb").map(whole),
            peak_process_bytes: peak("process_mem_mb").or(metric("memory_peak_bytes")).map(whole),
            wall_ns: run.info.wall_ns.filter(|&ns| ns > 0),
            cost_ns: run.totals.cost_ns,
            loads: known_total(run, run.totals.loads),
            footprint_bytes: file.footprint_bytes()?,
        })
    }
}
