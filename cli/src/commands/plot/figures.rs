//! The few figures that stand for a whole run, beside other runs.

use crate::describe::known_total;
use crate::render::tell;
use anyhow::Result;
use memlens_report::wording::{bytes, count, duration};
use memlens_store::{Catalog, Run, RunFile};

const MIB: f64 = (1 << 20) as f64;

#[derive(Debug, Clone, Default)]
pub struct Figures {
    pub ttft_ms: Option<f64>,
    pub tbt_ms: Option<f64>,
    pub tokens_per_s: Option<f64>,
    pub energy_j: Option<f64>,
    /// The idle baseline or else the first reading, the last reading, and the highest.
    pub temperature_c: Option<[f64; 3]>,
    pub peak_system_bytes: Option<f64>,
    pub peak_process_bytes: Option<f64>,
    pub wall_ns: Option<f64>,
    pub cost_ns: Option<f64>,
    pub loads: Option<f64>,
    pub footprint_bytes: Option<f64>,
}

impl Figures {
    pub fn read(run: &Run, file: &RunFile) -> Result<Self> {
        let (metrics, counters) = (file.results()?, file.counter_summaries()?);
        let metric = |name: &str| {
            metrics.iter().find(|it| it.name == name && it.value.is_finite()).map(|it| it.value)
        };
        let counter = |name: &str| counters.iter().find(|it| it.name == name);
        // A process that was never found is stored as having no memory.
        let peak = |name: &str| counter(name).map(|it| it.values[4] * MIB).filter(|&it| it > 0.0);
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
            peak_system_bytes: peak("mem_used_mb"),
            peak_process_bytes: peak("process_mem_mb").or(metric("memory_peak_bytes")),
            wall_ns: run.info.wall_ns.filter(|&ns| ns > 0).map(|ns| ns as f64),
            cost_ns: run.totals.cost_ns.map(|ns| ns as f64),
            loads: known_total(run, run.totals.loads).map(|loads| loads as f64),
            footprint_bytes: file.footprint_bytes()?.map(|bytes| bytes as f64),
        })
    }
}

/// The runs of `names`, each once; or else, if `is_all`, those of the store, oldest first.
pub fn named_or_all(catalog: &Catalog, names: &[String], is_all: bool) -> Result<Vec<Run>> {
    if names.is_empty() && is_all {
        catalog.unreadable().for_each(|(run, error)| tell(&format!("left out run {run}: {error}")));
        return Ok(catalog.runs()?);
    }
    let mut runs = Vec::new();
    for name in names {
        let run = catalog.run(Some(name))?;
        if !runs.contains(&run) {
            runs.push(run);
        }
    }
    Ok(runs)
}

pub fn time_text(ns: f64) -> String {
    duration(ns.round() as u64)
}

pub fn size_text(size: f64) -> String {
    bytes(size.round() as u64)
}

pub fn count_text(value: f64) -> String {
    count(value.round() as u64)
}
