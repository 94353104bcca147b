//! Measures that come from hardware samples or from another tool's counts, not from the model.

mod contexts;
mod lines_seen;
mod profile;
mod sums;

pub use profile::send_profile;

use crate::run::Run;
use lines_seen::LinesSeen;
use memlens_store::Batch;
use memlens_store::rows::*;
use rustc_hash::FxHashMap;
use sums::Sums;

/// Fewer hardware samples say less about the levels than the model does.
const ENOUGH_SAMPLES: u64 = 20;

/// Sums the rows as they come, so that memory does not grow with the number of samples.
#[derive(Default)]
pub struct Observed {
    /// By [`SiteId`].
    sites: Vec<Option<Box<Observations>>>,
    lines: LinesSeen,
    parents: Vec<Option<ContextId>>,
    shares: Vec<ContextShare>,
    lead_event: Option<Text>,
    cycle_ns: Option<f64>,
    has_accesses: bool,
    is_timed: bool,
}

#[derive(Default)]
struct Observations {
    sums: Option<Box<Sums>>,
    tally: Tally,
    lead_event: u64,
    cost_ns: Option<f64>,
}

impl Observed {
    fn of(&mut self, site: SiteId) -> &mut Observations {
        self.sites.resize_with(self.sites.len().max(site.index() + 1), || None);
        self.sites[site.index()].get_or_insert_default()
    }

    fn get(&self, site: SiteId) -> Option<&Observations> {
        self.sites.get(site.index())?.as_deref()
    }

    fn get_mut(&mut self, site: SiteId) -> Option<&mut Observations> {
        self.sites.get_mut(site.index())?.as_deref_mut()
    }

    pub fn is_empty(&self) -> bool {
        self.sites.is_empty()
    }

    pub fn accept(&mut self, batch: Batch<'_>) {
        match batch {
            Batch::HardwareSamples(samples) => {
                for sample in samples.iter().filter(|s| s.access.kind != AccessKind::Prefetch) {
                    self.of(sample.site).sums.get_or_insert_default().add(sample);
                    sample.access.addr.inspect(|&addr| self.lines.add(sample.site, addr));
                }
            }
            Batch::Tallies(tallies) => {
                for tally in tallies {
                    self.of(tally.site).tally = *tally;
                    self.is_timed |= tally.time_ns.is_some();
                }
            }
            Batch::CallTree { parents, shares } => {
                self.parents.extend_from_slice(parents);
                self.shares.extend_from_slice(shares);
            }
            Batch::Events(counts) => {
                for count in counts {
                    if *self.lead_event.get_or_insert_with(|| count.name.clone()) == count.name {
                        self.of(count.site).lead_event = count.value.try_into().unwrap_or(0);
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

    /// Prices the latencies. Misses overlap, so where a function's time is known, it bounds them.
    pub fn settle(mut self, run: &Run) -> Self {
        if self.sites.is_empty() {
            return self;
        }
        self.lines.settle();
        self.has_accesses = run.sites.iter().any(|site| site.loads > 0 || site.stores > 0);
        let has_accesses = self.has_accesses;
        let cycle_ns = self.cycle_ns.unwrap_or(run.machine.cycle_ns);
        let mut functions: FxHashMap<Option<u32>, (f64, f64)> = FxHashMap::default();
        for site in &run.sites {
            let Some(seen) = self.get_mut(site.id) else { continue };
            let cycles =
                seen.sums.as_ref().filter(|_| has_accesses).and_then(|it| it.excess_cycles());
            seen.cost_ns = cycles.map(|cycles| cycles * cycle_ns);
            let (cost, time) = functions.entry(run.source.function_at(site.location)).or_default();
            *cost += seen.cost_ns.unwrap_or(0.0);
            *time += seen.tally.time_ns.unwrap_or(0) as f64;
        }
        for site in &run.sites {
            let Some(seen) = self.get_mut(site.id) else { continue };
            let (cost, time) = functions[&run.source.function_at(site.location)];
            if time > 0.0 && cost > time {
                seen.cost_ns = seen.cost_ns.map(|ns| ns * time / cost);
            }
        }
        self
    }

    pub fn has(&self, site: SiteId) -> bool {
        self.get(site).is_some()
    }

    /// Puts what was observed of a group of sites in the place of what was modelled.
    pub fn refine(&self, run: &Run, group: &[u32], modelled: Measures) -> Measures {
        if self.sites.is_empty() {
            return modelled;
        }
        let sites = group.iter().map(|&site| &run.sites[site as usize]);
        let seen: Vec<_> = sites.filter_map(|site| Some((site, self.get(site.id)?))).collect();
        let sums: Sums = seen.iter().filter_map(|(_, seen)| seen.sums.as_deref()).sum();
        let mut measures = modelled;
        let accesses = measures.loads.saturating_add(measures.stores);
        measures.detail.latency_cycles = sums.mean_latency();
        if run.code.instructions.is_empty() && measures.samples == 0 {
            self.stand_in(&seen, &sums, &mut measures);
        } else {
            let sampled: f64 = seen.iter().map(|(s, _)| s.loads as f64 + s.stores as f64).sum();
            if sums.with_level < ENOUGH_SAMPLES || sampled < 0.9 * accesses as f64 {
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
    fn stand_in(&self, seen: &[(&Site, &Observations)], sums: &Sums, measures: &mut Measures) {
        let total = |of: fn(&Observations) -> Option<u64>| {
            seen.iter().filter_map(|(_, seen)| of(seen)).reduce(u64::saturating_add)
        };
        let accesses = measures.loads.saturating_add(measures.stores);
        let cost = seen.iter().filter_map(|(_, seen)| seen.cost_ns).reduce(|a, b| a + b);
        let footprint = self.lines.bytes(seen.iter().map(|(site, _)| site.id), accesses);
        let is_simulated = !measures.detail.estimated_counts;
        *measures = Measures {
            loads: measures.loads,
            stores: measures.stores,
            footprint_bytes: footprint.filter(|_| self.has_accesses),
            l1_misses: total(|seen| seen.tally.l1_misses),
            llc_misses: total(|seen| seen.tally.llc_misses),
            time_ns: self.is_timed.then(|| total(|seen| seen.tally.time_ns).unwrap_or(0)),
            cost_ns: cost.map(|ns| ns.round() as u64),
            samples: if is_simulated { accesses } else { 0 },
            basis: if is_simulated { Basis::Exact } else { Basis::Sampled },
            detail: Detail {
                observer: Some(match (is_simulated, self.has_accesses) {
                    (true, _) => Observer::Simulator,
                    (false, true) => Observer::Hardware,
                    (false, false) => Observer::Profiler,
                }),
                latency_cycles: sums.mean_latency(),
                event: self.lead_event.as_ref().map(|name| {
                    (name.to_string(), total(|seen| Some(seen.lead_event)).unwrap_or(0))
                }),
                time_samples: total(|seen| Some(seen.tally.time_samples)).filter(|_| self.is_timed),
                estimated_counts: !is_simulated,
                unknown_counts: !self.has_accesses,
                ..Detail::default()
            },
            ..Measures::default()
        };
    }
}

#[cfg(test)]
mod tests;
