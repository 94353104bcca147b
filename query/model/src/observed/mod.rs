//! Measures that come from hardware samples or from another tool's counts, not from the model.

mod by_site;
mod contexts;
mod lines_seen;
mod sums;

use crate::run::Run;
use by_site::BySite;
use lines_seen::LinesSeen;
use memlens_rows::*;
use rustc_hash::FxHashMap;
use sums::SampleSums;

/// Fewer hardware samples say less about the levels than the model does.
const ENOUGH_SAMPLES: u64 = 20;
/// The sampled sites speak for a group only if they make this share of its accesses.
const LEAST_COVERAGE: f64 = 0.9;

/// Sums the rows as they come, so that memory does not grow with the number of samples.
#[derive(Default)]
pub struct Observed {
    is_observed: BySite<bool>,
    sums: BySite<Option<Box<SampleSums>>>,
    l1_misses: BySite<Option<u64>>,
    llc_misses: BySite<Option<u64>>,
    time_ns: BySite<Option<u64>>,
    time_samples: BySite<u64>,
    lead_counts: BySite<u64>,
    cost_ns: BySite<Option<f64>>,
    lines: LinesSeen,
    parents: Vec<Option<ContextId>>,
    shares: Vec<ContextShare>,
    lead_event: Option<Text>,
    cycle_ns: Option<f64>,
    has_accesses: bool,
    is_timed: bool,
}

impl Observed {
    fn sums(&self, site: SiteId) -> Option<&SampleSums> {
        self.sums.get(site)?.as_deref()
    }

    pub fn is_empty(&self) -> bool {
        self.is_observed.is_empty()
    }

    pub fn accept(&mut self, batch: Batch<'_>) {
        match batch {
            Batch::HardwareSamples(samples) => {
                for sample in samples.iter().filter(|s| s.access.kind != AccessKind::Prefetch) {
                    self.is_observed.set(sample.site, true);
                    self.sums.entry(sample.site).get_or_insert_default().add(sample);
                    sample.access.addr.inspect(|&addr| self.lines.add(sample.site, addr));
                }
            }
            Batch::Events(counts) => {
                for count in counts {
                    if *self.lead_event.get_or_insert_with(|| count.name.clone()) == count.name {
                        self.is_observed.set(count.site, true);
                        self.lead_counts.set(count.site, count.value.try_into().unwrap_or(0));
                    }
                }
            }
            Batch::Metrics(metrics) => {
                let clock = metrics.iter().find(|m| m.name == CLOCK_METRIC && m.value > 0.0);
                self.cycle_ns = clock.map(|clock| 1.0 / clock.value).or(self.cycle_ns);
            }
            _ => {}
        }
    }

    pub fn analyze(&mut self, input: AnalysisInput<'_>) {
        match input {
            AnalysisInput::Reported(rows) => {
                for &ReportedMeasures { site, l1_misses, llc_misses, time_ns, time_samples } in rows
                {
                    self.is_observed.set(site, true);
                    self.l1_misses.set(site, l1_misses);
                    self.llc_misses.set(site, llc_misses);
                    self.time_ns.set(site, time_ns);
                    self.time_samples.set(site, time_samples);
                    self.is_timed |= time_ns.is_some();
                }
            }
            AnalysisInput::CallTree { parents, shares } => {
                self.parents.extend_from_slice(parents);
                self.shares.extend_from_slice(shares);
            }
            _ => {}
        }
    }

    /// Prices the latencies. Misses overlap, so where a function's time is known, it bounds them.
    pub fn settle(mut self, run: &Run) -> Self {
        if self.is_empty() {
            return self;
        }
        self.lines.settle();
        self.has_accesses = run.sites.iter().any(|site| site.accesses() > 0);
        let has_accesses = self.has_accesses;
        let cycle_ns = self.cycle_ns.unwrap_or(run.machine.cycle_ns);
        for site in &run.sites {
            let cycles =
                self.sums(site.id).filter(|_| has_accesses).and_then(SampleSums::excess_cycles);
            self.cost_ns.set(site.id, cycles.map(|cycles| cycles * cycle_ns));
        }
        if self.cost_ns.is_empty() || !self.is_timed {
            return self;
        }
        let mut functions: FxHashMap<Option<u32>, (f64, f64)> = FxHashMap::default();
        for site in &run.sites {
            let (cost, time) = functions.entry(run.source.function_at(site.location)).or_default();
            *cost += self.cost_ns.value(site.id).unwrap_or(0.0);
            *time += self.time_ns.value(site.id).unwrap_or(0) as f64;
        }
        for site in &run.sites {
            let (cost, time) = functions[&run.source.function_at(site.location)];
            if time > 0.0 && cost > time {
                self.cost_ns.set(site.id, self.cost_ns.value(site.id).map(|ns| ns * time / cost));
            }
        }
        self
    }

    pub fn has(&self, site: SiteId) -> bool {
        self.is_observed.value(site)
    }

    /// Puts what was observed of a group of sites in the place of what was modelled.
    pub fn refine(&self, run: &Run, group: &[u32], modelled: Measures) -> Measures {
        if self.is_empty() {
            return modelled;
        }
        let sites = group.iter().map(|&site| &run.sites[site as usize]);
        let seen: Vec<_> = sites.filter(|site| self.has(site.id)).collect();
        let sums: SampleSums = seen.iter().filter_map(|site| self.sums(site.id)).sum();
        let mut measures = modelled;
        let accesses = measures.accesses();
        measures.detail.latency_cycles = sums.mean_latency();
        if run.code.instructions.is_empty() && measures.samples == 0 {
            self.stand_in(&seen, &mut measures);
        } else {
            let numbers = seen.iter().filter_map(|site| run.numbers.get(site.id));
            let sampled: f64 =
                numbers.map(|site| run.of_whole(site as usize, Run::accesses) as f64).sum();
            if sums.with_level < ENOUGH_SAMPLES || sampled < LEAST_COVERAGE * accesses as f64 {
                return measures;
            }
        }
        if sums.samples > 0 {
            (measures.samples, measures.basis) = (sums.samples, Basis::Hardware);
        }
        if sums.samples > 0 && self.has_accesses {
            [measures.l1_misses, measures.l2_misses, measures.llc_misses] = sums.misses(accesses);
            measures.tlb_misses = sums.tlb_misses(accesses);
        }
        measures
    }

    /// For sites of which the model knows nothing.
    fn stand_in(&self, seen: &[&Site], measures: &mut Measures) {
        let total = |of: &dyn Fn(SiteId) -> Option<u64>| {
            seen.iter().filter_map(|site| of(site.id)).reduce(u64::saturating_add)
        };
        let accesses = measures.accesses();
        let cost = seen.iter().filter_map(|site| self.cost_ns.value(site.id)).reduce(|a, b| a + b);
        let footprint = self.lines.bytes(seen.iter().map(|site| site.id), accesses);
        let lead_count = total(&|site| Some(self.lead_counts.value(site))).unwrap_or(0);
        let is_simulated = !measures.detail.estimated_counts;
        *measures = Measures {
            counts: measures.counts.filter(|_| self.has_accesses),
            footprint_bytes: footprint.filter(|_| self.has_accesses),
            l1_misses: total(&|site| self.l1_misses.value(site)),
            llc_misses: total(&|site| self.llc_misses.value(site)),
            time_ns: self.is_timed.then(|| total(&|site| self.time_ns.value(site)).unwrap_or(0)),
            cost_ns: cost.map(|ns| ns.round() as u64),
            samples: if is_simulated { accesses } else { 0 },
            basis: if is_simulated { Basis::Exact } else { Basis::Sampled },
            detail: Detail {
                observer: Some(match (is_simulated, self.has_accesses) {
                    (true, _) => Observer::Simulator,
                    (false, true) => Observer::Hardware,
                    (false, false) => Observer::Profiler,
                }),
                latency_cycles: measures.detail.latency_cycles,
                event: self.lead_event.as_ref().map(|name| (name.to_string(), lead_count)),
                time_samples: total(&|site| Some(self.time_samples.value(site)))
                    .filter(|_| self.is_timed),
                estimated_counts: !is_simulated,
                ..Detail::default()
            },
            ..Measures::default()
        };
    }
}

#[cfg(test)]
mod tests;
