//! Measure the time, model the blame: the timer says how long each stretch of code took, and the
//! model says what part of that is memory and which sites are at fault.

mod balance;
mod faults;
mod findings;
mod forwarding;
mod other_time;
mod pools;
mod stalls;
mod stretches;

pub use findings::finding;
pub use other_time::{OtherTime, other_finding, other_times};
pub use pools::shares_of_time;
pub use stalls::exposed;

use crate::evidence::Evidence;
use balance::{Balance, WORK_BIAS};
use memlens_rows::MemoryHint;
use pools::Pools;

/// The cycles of an instruction that no replay has timed.
const USUAL_CYCLES: f64 = 0.4;
/// Without a clock to check it, a cost may be this far out.
const MODEL_ERROR: f64 = 3.0;
/// Beyond this, the replay has too few stalls to compare.
const MOST_SLOWDOWN: f64 = 4.0;
/// Even a chase, which overlaps nothing, takes this much longer while it is recorded: the timer
/// interrupts it, and the recorder shares its caches.
const DISTURBANCE: f64 = 1.15;
/// Nine times in ten, stalls that seem as long under the tracer as alone are so within this factor.
const CLOCK_ERROR: f64 = 1.25;
/// The replay's slowdown widens that by this power of itself.
const SLOWDOWN_ERROR: f64 = 0.3;
/// More than a miss of every cache and of the TLB takes in a virtual machine.
const SLOWEST_ACCESS_NS: f64 = 1000.0;

/// All in nanoseconds.
#[derive(Debug, Clone, Copy, Default)]
pub struct SiteCost {
    /// By the model alone.
    pub stall: Option<f64>,
    pub time: Option<f64>,
    pub cost: Option<f64>,
    /// What the timer saw beyond `time`, because fewer misses overlap under the tracer.
    pub excess: f64,
    /// Its part of the timer samples in its stretch. `None` if time is modelled.
    pub samples: Option<f64>,
    /// The range of the cost, had there been any number of timer samples.
    pub range: (f64, f64),
    /// The part of its stretch's time that is memory cost.
    pub stretch_share: f64,
}

pub struct Costs {
    pub sites: Vec<SiteCost>,
    pub is_measured: bool,
    /// By block.
    pub stretches: Vec<u32>,
}

pub fn costs(evidence: &Evidence) -> Costs {
    let (run, code) = (evidence.run, &evidence.run.code);
    let is_measured = code.instructions.iter().any(|instruction| instruction.time_ns.is_some());
    let (stretch_of_block, count) = stretches::stretches(code);
    let stretch_at = |at: usize| stretch_of_block[code.graph.block_of[at] as usize] as usize;
    let mut stretches = vec![Balance::default(); count];

    for (at, instruction) in code.instructions.iter().enumerate() {
        let cycles = evidence.timing.work[at].mean().unwrap_or(USUAL_CYCLES);
        let stretch = &mut stretches[stretch_at(at)];
        stretch.work += WORK_BIAS * cycles * run.machine.cycle_ns * instruction.executions as f64;
        stretch.time += instruction.time_ns.unwrap_or(0) as f64;
        if instruction.semantics.hint == MemoryHint::SystemCall {
            stretch.work += instruction.time_ns.unwrap_or(0) as f64;
        }
        stretch.samples += f64::from(instruction.time_samples);
    }
    let stalls: Vec<_> = (0..run.sites.len()).map(|site| stalls::stall(evidence, site)).collect();
    let Pools { balances, events, of_site: pool_of } =
        Pools::new(evidence, stretches, |at| stretch_at(at as usize) as u32, &stalls);
    let slowdowns = slowdowns(evidence, &pool_of, balances.len());
    // The clock saw the stalls as they were among the tracer's instructions.
    let as_seen =
        |(it, slowdown): (&Balance, &f64)| Balance { stall: it.stall * slowdown, ..*it }.share();
    let shares: Vec<_> = balances.iter().zip(&slowdowns).map(as_seen).collect();
    let of_site = |(site, stall): (usize, Option<f64>)| {
        let range = stall.map_or((0.0, 0.0), |ns| (ns / MODEL_ERROR, ns * MODEL_ERROR));
        let modelled = SiteCost { stall, cost: stall, range, ..SiteCost::default() };
        let Some(number) = pool_of[site].map(|pool| pool as usize) else { return modelled };
        let (stretch, share) = (&balances[number], shares[number]);
        // The time that is not memory cost goes to the sites by how often they ran.
        let busy = run.events(site) as f64 / events[number].max(1.0);
        if !is_measured {
            let time = Some(stall.unwrap_or(0.0) + stretch.work * busy);
            let stretch_share = stretch.stall / (stretch.stall + stretch.work).max(1.0);
            return SiteCost { time, stretch_share, ..modelled };
        }
        let blame = stall.filter(|&stall| stall > 0.0).map_or(0.0, |stall| stall / stretch.stall);
        // One timer sample in code that ran a few times would give each access microseconds.
        let most = run.accesses(site).max(run.events(site)) as f64 * SLOWEST_ACCESS_NS;
        let cost = |share: f64| (stretch.time * (share * blame) / slowdowns[number]).min(most);
        let doubt = CLOCK_ERROR * slowdowns[number].powf(SLOWDOWN_ERROR);
        let part = share.likely * blame + (1.0 - share.likely) * busy;
        let excess = stretch.time * share.likely * blame * (1.0 - 1.0 / slowdowns[number]);
        SiteCost {
            stall,
            time: Some(stretch.time * part - excess),
            excess,
            cost: stall.map(|_| cost(share.likely)),
            samples: Some(stretch.samples * part),
            range: (cost(share.low) / doubt, cost(share.high) * doubt),
            stretch_share: share.likely,
        }
    };
    let sites = stalls.into_iter().enumerate().map(of_site).collect();
    Costs { sites, is_measured, stretches: stretch_of_block }
}

/// By pool: how many times longer its stalls are under the tracer, by the replay with its instructions.
fn slowdowns(evidence: &Evidence, pool_of: &[Option<u32>], pools: usize) -> Vec<f64> {
    let (timing, mut sums) = (&evidence.timing, vec![[0.0; 2]; pools]);
    for (site, (own, translated)) in timing.stalls.iter().zip(&timing.translated_stalls).enumerate()
    {
        let Some(pool) = pool_of[site] else { continue };
        for (sum, timed) in sums[pool as usize].iter_mut().zip([own, translated]) {
            *sum += timed.mean().unwrap_or(0.0) * evidence.run.events(site) as f64;
        }
    }
    let disturbance = if timing.translated_stalls.is_empty() { 1.0 } else { DISTURBANCE };
    sums.into_iter()
        .map(|[own, translated]| {
            if own > 0.0 { (translated / own).clamp(1.0, MOST_SLOWDOWN) * disturbance } else { 1.0 }
        })
        .collect()
}
