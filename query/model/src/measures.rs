//! The measures of a group of sites: one site, a line or a function.

use crate::code::Movement;
use crate::cost::{self, Costs, OtherTime, SiteCost};
use crate::evidence::Evidence;
use crate::footprint::ExactFootprints;
use crate::group_footprints::GroupFootprints;
use crate::misses::{L1, L2, LLC, TLB};
use crate::observed::Observed;
use crate::pace::pace;
use crate::pattern::source_stride;
use itertools::Itertools;
use memlens_rows::{
    Amount, Basis, Detail, Finding, LINE_BYTES, Measures, MemoryHint, Pattern, SitePart,
};
use std::cell::OnceCell;

/// A stall of less than this many cycles for each access does not make a site the costliest.
const NOTICEABLE_CYCLES: f64 = 0.25;
/// Nor does a stall that is shorter than this in all.
const NOTICEABLE_NS: f64 = 1e4;
/// If copies that no burst caught went through so many times the footprint, it is unknown.
const MOST_UNSEEN_RATIO: u64 = 4;
/// A smaller footprint counts as this large there, or any short copy would make it unknown.
const NEGLIGIBLE_LINES: u64 = 64;

/// What is concluded about each site from the evidence.
pub struct Verdicts {
    costs: Costs,
    findings: Vec<Option<Finding>>,
    others: Vec<OtherTime>,
    /// Whether the timer left the time of the page faults out.
    has_fault_samples: bool,
    exact: Option<ExactFootprints>,
    whole_lines: Option<u64>,
    pub observed: Observed,
}

impl Verdicts {
    pub fn new(evidence: &Evidence, exact: Option<ExactFootprints>, observed: Observed) -> Self {
        let (run, mut costs) = (evidence.run, cost::costs(evidence));
        let (others, has_fault_samples) = cost::other_times(evidence, &mut costs);
        let times = || costs.sites.iter().map(|cost| cost.time.unwrap_or(0.0));
        let spinning_ns =
            times().zip(&evidence.is_spinning).filter(|it| *it.1).map(|it| it.0).sum();
        let run_ns = times().sum();
        let at_locations = OnceCell::new();
        let finding = |(site, cost): (usize, &SiteCost)| {
            let neighbours = || {
                let strided = (0..)
                    .zip(&run.sites)
                    .filter(|it| evidence.shapes[it.0 as usize].stride.is_some());
                let all = at_locations
                    .get_or_init(|| strided.map(|(site, it)| (it.location, site)).into_group_map());
                all.get(&run.sites[site].location).cloned().unwrap_or_default()
            };
            let of_misses = cost::finding(evidence, site, cost, neighbours);
            // A lock that is fought over is slow for that reason.
            let is_shared = matches!(
                of_misses,
                Some(Finding::FalseSharing { .. } | Finding::TrueSharing { .. })
            );
            cost::other_finding(evidence, site, others[site], cost, [run_ns, spinning_ns])
                .filter(|_| !is_shared)
                .or(of_misses)
        };
        let findings = costs.sites.iter().enumerate().map(finding).collect();
        let whole_lines = match &exact {
            Some(exact) => exact.lines(&Vec::from_iter(0..run.whole_sites().len() as u32)),
            None => GroupFootprints::new(evidence).whole_lines().map(|lines| lines.round() as u64),
        };
        Self { costs, findings, others, has_fault_samples, exact, whole_lines, observed }
    }

    /// The bytes that all sites touch between them.
    pub fn whole_footprint(&self) -> Option<u64> {
        self.whole_lines.map(|lines| lines.saturating_mul(LINE_BYTES))
    }
}

pub trait Measure {
    fn measure(&mut self, group: &[u32]) -> Measures;
}

impl Measure for Measurer<'_> {
    fn measure(&mut self, group: &[u32]) -> Measures {
        let modelled = self.model(group);
        self.verdicts.observed.refine(self.evidence.run, group, modelled)
    }
}

pub struct Measurer<'a> {
    evidence: &'a Evidence<'a>,
    verdicts: &'a Verdicts,
    estimator: GroupFootprints<'a>,
}

/// The sum of what is known, or `None` if nothing is.
fn sum(values: impl Iterator<Item = Option<f64>>) -> Option<f64> {
    values.flatten().reduce(|a, b| a + b)
}

impl<'a> Measurer<'a> {
    pub fn new(evidence: &'a Evidence<'a>, verdicts: &'a Verdicts) -> Self {
        Self { evidence, verdicts, estimator: GroupFootprints::new(evidence) }
    }

    pub fn is_time_measured(&self) -> bool {
        self.verdicts.costs.is_measured
    }

    /// What to add to the timer's samples in some sites' function: their faults, less their excess.
    pub fn time_correction(&self, group: &[u32]) -> f64 {
        let Verdicts { costs, others, has_fault_samples, .. } = self.verdicts;
        let of_site = |site: usize| {
            f64::from(others[site].times[0]) * f64::from(*has_fault_samples)
                - costs.sites[site].excess
        };
        group.iter().map(|&site| of_site(site as usize)).sum()
    }

    pub fn stretch_at(&self, instruction: u32) -> u32 {
        self.verdicts.costs.stretches
            [self.evidence.run.code.graph.block_of[instruction as usize] as usize]
    }

    /// Whether the model knows a site's cost.
    pub fn has_cost(&self, site: usize) -> bool {
        self.verdicts.costs.sites[site].cost.is_some()
    }

    /// What cells take shares of. It has no id yet. `neighbours` are the sites of its location.
    pub fn part(&self, site: usize, neighbours: &[u32]) -> SitePart {
        let (Evidence { run, shapes, .. }, cost) = (self.evidence, self.verdicts.costs.sites[site]);
        SitePart {
            id: 0,
            location: run.sites[site].location,
            stretch: run.instruction_of[site].map(|at| self.stretch_at(at)),
            amount: Amount {
                loads: run.sites[site].loads as f64,
                stores: run.sites[site].stores as f64,
                repeated_accesses: run.repeated_accesses(site) as f64,
                misses: self.evidence.misses[site].unwrap_or_default(),
                time_ns: cost.time.unwrap_or(0.0),
                time_samples: cost.samples.unwrap_or(0.0),
                cost_ns: cost.cost.unwrap_or(0.0),
                page_faults: self.verdicts.others[site].page_faults.unwrap_or(0.0).into(),
                other_ns: self.verdicts.others[site].times.map(f64::from),
                samples: self.evidence.addresses[site].events.into(),
            },
            pattern: if shapes[site].follows_chase {
                Some(Pattern::Chase)
            } else {
                shapes[site].pattern
            },
            stride: source_stride(run, shapes, &self.evidence.addresses, site, neighbours),
            finding: self.verdicts.findings[site].clone(),
        }
    }

    fn model(&mut self, group: &[u32]) -> Measures {
        let evidence = self.evidence;
        let run = evidence.run;
        let sites = || group.iter().map(|&site| site as usize);
        let total =
            |of: &dyn Fn(usize) -> u64| sites().fold(0u64, |sum, s| sum.saturating_add(of(s)));
        let is_known = self.is_mostly_known(group);
        let footprint = self.footprint(group);
        let is_shown = is_known
            && self.unseen_lines(group)
                <= footprint.unwrap_or(0).max(NEGLIGIBLE_LINES) * MOST_UNSEEN_RATIO;
        let footprint = footprint.filter(|_| is_shown);
        let costs = || sites().map(|site| &self.verdicts.costs.sites[site]);
        let misses = |level: usize| {
            let misses = sum(sites().map(|site| evidence.misses[site].map(|m| m[level])));
            misses.filter(|_| is_shown).map(|count| count.round() as u64)
        };
        let cost = sum(costs().map(|cost| cost.cost)).filter(|_| is_known);
        let time_samples = sum(costs().map(|cost| cost.samples));
        let others = || sites().map(|site| &self.verdicts.others[site]);
        let other_ns = |kind: usize| {
            Some(others().map(|it| f64::from(it.times[kind])).sum::<f64>() as u64)
                .filter(|&ns| ns > 0)
        };
        let costliest = self.costliest(group);
        let time = sum(costs().map(|cost| cost.time));
        let spinning =
            sites().filter(|&site| self.verdicts.findings[site] == Some(Finding::SpinWait));
        let finding = match sum(spinning.map(|site| self.verdicts.costs.sites[site].time)) {
            Some(spinning) if Some(spinning * 2.0) > time => Some(Finding::SpinWait),
            _ => costliest.and_then(|site| self.verdicts.findings[site].clone()),
        };
        let lead = costliest.map(|site| {
            self.chase_behind(site, group).or_else(|| self.loop_behind(site, group)).unwrap_or(site)
        });
        Measures {
            counts: Some(sites().map(|site| run.sites[site].counts()).sum()),
            pattern: lead.and_then(|site| evidence.shapes[site].pattern),
            stride: lead
                .and_then(|s| source_stride(run, &evidence.shapes, &evidence.addresses, s, group)),
            footprint_bytes: footprint.map(|lines| lines.saturating_mul(LINE_BYTES)),
            l1_misses: misses(L1),
            l2_misses: misses(L2),
            llc_misses: misses(LLC),
            tlb_misses: misses(TLB),
            time_ns: time.map(|ns| ns as u64),
            cost_ns: cost.map(|ns| ns as u64),
            samples: match self.verdicts.exact {
                Some(_) => total(&|site| run.accesses(site)),
                None => total(&|site| u64::from(evidence.addresses[site].events)),
            },
            basis: if self.verdicts.exact.is_some() { Basis::Exact } else { Basis::Sampled },
            page_faults: sum(others().map(|it| it.page_faults.map(f64::from)))
                .map(|count| count.round() as u64),
            detail: Detail {
                finding,
                pace: costliest
                    .and_then(|site| pace(evidence, &self.verdicts.costs.sites, site, group))
                    .map(Box::new),
                time_samples: time_samples.map(|samples| samples.round() as u64),
                cost_interval_ns: cost.filter(|&ns| ns >= 1.0).map(|_| {
                    // Two standard deviations of a count of samples.
                    let chance = time_samples.map_or(1.0, |n| 1.0 + 2.0 / n.max(1.0).sqrt());
                    let low: f64 = costs().map(|cost| cost.range.0).sum();
                    let high: f64 = costs().map(|cost| cost.range.1).sum();
                    ((low / chance) as u64, (high * chance).ceil() as u64)
                }),
                fault_ns: other_ns(0),
                locked_ns: other_ns(1),
                forwarding_ns: other_ns(2),
                repeated_accesses: Some(total(&|site| run.repeated_accesses(site)))
                    .filter(|&it| it > 0),
                estimated_counts: sites().any(|site| run.sites[site].basis != Basis::Exact),
                ..Detail::default()
            },
        }
    }

    /// A line's frame slots must not make it look free when nothing is known of its real load.
    fn is_mostly_known(&self, group: &[u32]) -> bool {
        let (run, misses) = (self.evidence.run, &self.evidence.misses);
        let mut moving =
            group.iter().map(|&site| site as usize).filter(|&site| !run.is_fixed(site)).peekable();
        moving.peek().is_none() || moving.any(|site| misses[site].is_some())
    }

    /// The least that string instructions which no burst caught have gone through, in lines. A few
    /// long copies can be nearly all that a function touches.
    fn unseen_lines(&self, group: &[u32]) -> u64 {
        let (run, misses) = (self.evidence.run, &self.evidence.misses);
        let sites = group.iter().map(|&site| site as usize);
        let unseen =
            sites.filter(|&site| misses[site].is_none() && run.hint(site) == MemoryHint::Repeated);
        unseen.map(|site| run.accesses(site) / LINE_BYTES).max().unwrap_or(0)
    }

    /// In lines.
    pub fn footprint(&mut self, group: &[u32]) -> Option<u64> {
        let (run, most) = (self.evidence.run, self.verdicts.whole_lines.unwrap_or(u64::MAX));
        match &self.verdicts.exact {
            Some(exact) => exact.lines(&run.split.wholes_of(group)),
            None => self
                .estimator
                .lines(group)
                .map(|lines| (lines.round() as u64).min(most))
                .or_else(|| group.iter().any(|&site| run.is_fixed(site as usize)).then_some(1)),
        }
    }

    /// Where no site costs anything, the busiest one that moves says most about the group.
    fn costliest(&self, group: &[u32]) -> Option<usize> {
        let Evidence { run, shapes, .. } = self.evidence;
        let rank = |&site: &usize| {
            let (cost, accesses) = (&self.verdicts.costs.sites[site], run.accesses(site));
            let pattern = shapes[site].pattern;
            let least =
                (NOTICEABLE_CYCLES * run.machine.cycle_ns * accesses as f64).max(NOTICEABLE_NS);
            let other = self.verdicts.others[site].total_ns();
            let noticeable = Some(cost.stall.unwrap_or(0.0) + other).filter(|&stall| stall > least);
            let costs =
                noticeable.map(|stall| ((cost.cost.unwrap_or(0.0) + other) as u64, stall as u64));
            let moves = pattern.is_some_and(|pattern| pattern != Pattern::Constant);
            (costs, moves, accesses.checked_ilog(4), pattern, accesses, std::cmp::Reverse(site))
        };
        group.iter().map(|&site| site as usize).max_by_key(rank)
    }

    /// An iteration that the compiler peeled off a loop runs once in the loop outside it, where
    /// its address looks irregular.
    fn loop_behind(&self, site: usize, group: &[u32]) -> Option<usize> {
        let Evidence { run, shapes, .. } = self.evidence;
        let outer =
            run.movement(site).filter(|_| shapes[site].pattern == Some(Pattern::Indirect))?.in_loop;
        let is_inside = |moves: Movement| run.code.loop_by_id(moves.in_loop).parent == Some(outer);
        let copies = run.copies(site, group).filter(|&other| {
            shapes[other].stride.is_some() && run.movement(other).is_some_and(is_inside)
        });
        copies.max_by_key(|&other| run.accesses(other))
    }

    /// Whichever field of a node is read first takes the miss, but the chase is its cause.
    fn chase_behind(&self, site: usize, group: &[u32]) -> Option<usize> {
        let Evidence { run, shapes, .. } = self.evidence;
        group.iter().map(|&other| other as usize).find(|&other| {
            shapes[site].follows_chase
                && shapes[other].pattern == Some(Pattern::Chase)
                && run.loop_of(other) == run.loop_of(site)
                && run.split.have_same_callers(site, other)
        })
    }
}
