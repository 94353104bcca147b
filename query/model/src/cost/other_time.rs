//! Memory time that is not cache misses: page faults, locked instructions and failed store forwarding.

use super::faults::faults;
use super::forwarding::{Unforwarded, unforwarded};
use super::{Costs, SiteCost};
use crate::evidence::Evidence;
use memlens_rows::{Finding, MemoryHint};
use rustc_hash::FxHashMap;

/// What each takes beyond a plain hit, on current x86 processors.
const LOCKED_CYCLES: f64 = 18.0;
const FORWARDING_CYCLES: f64 = 14.0;
/// The timer's samples count for up to this multiple of the model's time.
const MODEL_ERROR: f64 = 2.0;
/// A site that is modelled to take less is not looked at.
const LEAST_NS: f64 = 100_000.0;
/// A finding needs this long, and this share of the run's time.
const LEAST_FINDING: (f64, f64) = (2e6, 0.02);
/// Memory that faults so many times a page is given back and mapped again.
const REPEATED_FAULTS: f64 = 3.0;

#[derive(Debug, Clone, Copy, Default)]
pub struct OtherTime {
    pub page_faults: Option<f32>,
    /// In nanoseconds, in the order of [`Measures::other_times_ns`](memlens_rows::Measures::other_times_ns).
    pub times: [f32; 3],
}

impl OtherTime {
    pub fn total_ns(&self) -> f64 {
        self.times.iter().sum::<f32>().into()
    }
}

/// By site. Adds the time of sampled faults to the sites' own, since the timer stops in the kernel.
pub fn other_times(evidence: &Evidence, costs: &mut Costs) -> (Vec<OtherTime>, bool) {
    let (run, (faults, is_sampled)) = (evidence.run, faults(evidence));
    let of_site = |(site, (faults, cost)): (usize, (Option<f64>, &SiteCost))| {
        let events = if evidence.is_spinning[site] { 0 } else { run.events(site) };
        let each = events as f64 * run.machine.cycle_ns;
        let is_atomic = run.hint(site) == MemoryHint::Atomic;
        let blocked = (!is_atomic && each * FORWARDING_CYCLES > LEAST_NS)
            .then(|| unforwarded(evidence.samples, site))
            .flatten();
        let locked = if is_atomic { each * LOCKED_CYCLES } else { 0.0 };
        let forwarding = blocked.map_or(0.0, |it| each * it.share * FORWARDING_CYCLES);
        let [locked, forwarding] = [locked, forwarding]
            .map(|ns| if ns > LEAST_NS { by_the_clock(evidence, site, cost, ns) } else { 0.0 });
        let fault_ns = faults.unwrap_or(0.0) * run.machine.fault_ns;

        OtherTime {
            page_faults: faults.map(|count| count as f32),
            times: [fault_ns, locked, forwarding].map(|ns| ns as f32),
        }
    };
    let others = Vec::from_iter(faults.into_iter().zip(&costs.sites).enumerate().map(of_site));
    move_time(evidence, costs, &others);
    for (cost, other) in costs.sites.iter_mut().zip(&others).filter(|_| is_sampled) {
        cost.time = cost.time.map(|time| time + f64::from(other.times[0]));
    }
    (others, is_sampled)
}

/// Gives each site its stalls out of the work of its stretch, which all its sites have shares of.
fn move_time(evidence: &Evidence, costs: &mut Costs, others: &[OtherTime]) {
    let (run, stalled) =
        (evidence.run, |site: usize| f64::from(others[site].times[1] + others[site].times[2]));
    let stretch = |site: usize| {
        Some(costs.stretches[run.code.graph.block_of[run.instruction_of[site]? as usize] as usize])
    };
    let work = |cost: &SiteCost| (cost.time.unwrap_or(0.0) - cost.cost.unwrap_or(0.0)).max(0.0);
    // By stretch: its stalls and its work.
    let mut sums = FxHashMap::<Option<u32>, (f64, f64)>::default();
    (0..others.len())
        .filter(|&site| stalled(site) > 0.0)
        .for_each(|site| sums.entry(stretch(site)).or_default().0 += stalled(site));
    for (site, cost) in costs.sites.iter().enumerate() {
        sums.get_mut(&stretch(site)).into_iter().for_each(|sums| sums.1 += work(cost));
    }
    for (site, cost) in costs.sites.iter_mut().enumerate() {
        let Some(&(stalls, all)) = sums.get(&stretch(site)).filter(|it| it.1 > 0.0) else {
            continue;
        };
        let moved = stalls.min(all) * (stalled(site) / stalls - work(cost) / all);
        cost.time = cost.time.map(|time| time + moved);
    }
}

/// Such a stall holds up everything after it, so its timer samples land on the next instruction.
/// If none do, other work has hidden it.
fn by_the_clock(evidence: &Evidence, site: usize, cost: &SiteCost, modelled_ns: f64) -> f64 {
    let run = evidence.run;
    let next = run.instruction_of[site].and_then(|at| run.code.instructions.get(at as usize + 1));
    let Some(landed) = next.and_then(|it| it.time_ns) else { return modelled_ns };
    let share = run.events(site) as f64 / run.of_whole(site, crate::run::Run::events).max(1) as f64;
    (landed as f64 * share - cost.cost.unwrap_or(0.0)).clamp(0.0, MODEL_ERROR * modelled_ns)
}

/// For a site that loses more time so than to cache misses, or that spins. `run_ns` is the time of
/// all sites, and `spinning_ns` that of those that spin.
pub fn other_finding(
    evidence: &Evidence,
    site: usize,
    other: OtherTime,
    cost: &SiteCost,
    [run_ns, spinning_ns]: [f64; 2],
) -> Option<Finding> {
    let least_ns = LEAST_FINDING.0.max(LEAST_FINDING.1 * run_ns);
    if evidence.is_spinning[site] {
        // A loop's time is spread over all its sites.
        return (spinning_ns >= least_ns && cost.time? >= LEAST_FINDING.0)
            .then_some(Finding::SpinWait);
    }
    let [faults, locked, forwarding] = other.times.map(f64::from);
    let longest = faults.max(locked).max(forwarding);
    if longest < cost.cost.unwrap_or(0.0).max(least_ns) {
        return None;
    }
    Some(if longest == faults {
        let pages = evidence.footprints[site].blocks(evidence.run.page_bits(site));
        Finding::PageFaults {
            is_repeated: pages > 0.0 && f64::from(other.page_faults?) > REPEATED_FAULTS * pages,
        }
    } else if longest == locked {
        Finding::LockedInstructions
    } else {
        let Unforwarded { load_bytes, store_bytes, .. } = unforwarded(evidence.samples, site)?;
        Finding::FailedForwarding { load_bytes, store_bytes }
    })
}
