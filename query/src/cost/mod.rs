//! Measure the time, model the blame: the timer says how long each stretch of code took, and the
//! model says what part of that is memory and which sites are at fault.

mod faults;
mod findings;
mod sharing;
mod stalls;
mod stretches;

pub use faults::faults;
pub use findings::finding;
pub use sharing::{Sharing, sharing};

use crate::evidence::Evidence;

/// The cycles of an instruction that no replay has timed.
const USUAL_CYCLES: f64 = 0.4;
/// The model may be this far out. Time beyond that has another cause, such as page faults.
const STALL_ERROR: f64 = 4.0;
/// No stretch runs in less than this share of its modelled time without misses.
const LEAST_WORK: f64 = 0.5;
/// The factor by which the interval lets the balance of stalls and work be wrong.
const BALANCE_ERROR: f64 = 2.0;

/// All in nanoseconds.
#[derive(Debug, Clone, Copy, Default)]
pub struct SiteCost {
    /// By the model alone.
    pub stall: Option<f64>,
    pub time: Option<f64>,
    pub cost: Option<f64>,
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
}

#[derive(Clone, Copy, Default)]
struct Stretch {
    time: f64,
    samples: f64,
    work: f64,
    stall: f64,
    events: f64,
}

impl Stretch {
    /// The part of its time that is memory cost, if stalls are `bias` times what the model says.
    fn share(&self, bias: f64) -> f64 {
        let stall = self.stall * bias;
        if stall <= 0.0 || self.time <= 0.0 {
            return 0.0;
        }
        let share = stall / (stall + self.work);
        // With a few samples the time is mostly chance, and bounds would only ever cut it down.
        if self.samples < 4.0 {
            return share;
        }
        let beyond_work = 1.0 - LEAST_WORK * self.work / bias / self.time;
        share.min(STALL_ERROR * stall / self.time).min(beyond_work.max(share / 4.0))
    }
}

pub fn costs(evidence: &Evidence) -> Costs {
    let (run, code) = (evidence.run, &evidence.run.code);
    let is_measured = code.instructions.iter().any(|instruction| instruction.time_ns.is_some());
    let (stretch_of_block, count) = stretches::stretches(code);
    let stretch_at = |at: usize| stretch_of_block[code.graph.block_of[at] as usize] as usize;
    let mut stretches = vec![Stretch::default(); count];
    for (at, instruction) in code.instructions.iter().enumerate() {
        let cycles = evidence.replay.work[at].mean().unwrap_or(USUAL_CYCLES);
        let stretch = &mut stretches[stretch_at(at)];
        stretch.work += cycles * run.machine.cycle_ns * instruction.executions as f64;
        stretch.time += instruction.time_ns.unwrap_or(0) as f64;
        stretch.samples += f64::from(instruction.time_samples);
    }
    let stalls: Vec<_> = (0..run.sites.len()).map(|site| stalls::stall(evidence, site)).collect();
    for (site, at) in run.instruction_of.iter().enumerate() {
        if let Some(at) = at {
            let stretch = &mut stretches[stretch_at(*at as usize)];
            stretch.stall += stalls[site].unwrap_or(0.0);
            stretch.events += run.events(site) as f64;
        }
    }
    if !is_measured {
        for stretch in &mut stretches {
            stretch.time = stretch.work + stretch.stall;
        }
    }

    let of_site = |(site, stall): (usize, Option<f64>)| {
        let Some(at) = run.instruction_of[site] else {
            let range = stall.map_or((0.0, 0.0), |ns| (ns / STALL_ERROR, ns * STALL_ERROR));
            return SiteCost { stall, cost: stall, range, ..SiteCost::default() };
        };
        let stretch = &stretches[stretch_at(at as usize)];
        let blame = stall.filter(|&stall| stall > 0.0).map_or(0.0, |stall| stall / stretch.stall);
        let cost = |bias: f64| stretch.time * stretch.share(bias) * blame;
        let share = stretch.share(1.0);
        // The time that is not memory cost goes to the sites by how often they ran.
        let part =
            share * blame + (1.0 - share) * run.events(site) as f64 / stretch.events.max(1.0);
        let (low, high) = match is_measured {
            true => (cost(1.0 / BALANCE_ERROR), cost(BALANCE_ERROR)),
            false => (cost(1.0) / BALANCE_ERROR, cost(1.0) * BALANCE_ERROR),
        };
        SiteCost {
            stall,
            time: Some(stretch.time * part),
            cost: stall.map(|_| cost(1.0)),
            samples: is_measured.then_some(stretch.samples * part),
            range: (low, high),
            stretch_share: share,
        }
    };
    Costs { sites: stalls.into_iter().enumerate().map(of_site).collect(), is_measured }
}
