//! Replays bursts through the machine code. That shows what no single function's code can: which
//! loads feed which addresses across calls, and how far misses overlap.

mod blame;
mod dependence;
mod memory;
mod paths;
mod pipeline;
mod waits;

pub use dependence::Dependence;
pub use memory::{Delays, LONGEST_PREFETCHED_STRIDE};
pub use pipeline::Timed;
pub use waits::waits;

use crate::footprint::SiteFootprint;
use crate::lists::Lists;
use crate::misses::{Known, Misses, TLB};
use crate::parallel::join;
use crate::run::Run;
use crate::samples::Samples;
use memory::Odds;
use std::ops::Range;

/// A site is known well enough after this many replayed events.
const ENOUGH_EVENTS: u32 = 2000;
/// After this many steps, only bursts that show a site for the first time are replayed.
const BUDGET: usize = 1_000_000;
const SLOTS: usize = 1024;

/// Where a recent store to this address is remembered.
fn slot_of(address: u64) -> usize {
    (address >> 2 ^ address >> 12) as usize % SLOTS
}

/// One executed instruction.
#[derive(Debug, Clone, Copy)]
struct Step {
    instruction: u32,
    first_event: u32,
    event_count: u8,
    /// Whether an input comes from data that the burst loaded.
    uses_data: bool,
}

impl Step {
    fn events(&self) -> Range<usize> {
        self.first_event as usize..self.first_event as usize + usize::from(self.event_count)
    }
}

/// The bursts that are worth replaying, as steps, and the data flow in them.
pub struct Script {
    /// Those of the weighted bursts.
    steps: Lists<Step>,
    /// By site.
    pub dependence: Vec<Dependence>,
}

pub struct Timing {
    /// By site.
    pub stalls: Vec<Timed>,
    /// The same among the tracer's instructions, as the timer saw them. Empty if there were none.
    pub translated_stalls: Vec<Timed>,
    pub delays: Vec<Delays>,
    /// By instruction.
    pub work: Vec<Timed>,
}

pub fn time(
    run: &Run,
    samples: &Samples,
    script: &Script,
    known: &[[Known; 2]],
    misses: &[Option<Misses>],
    footprints: &[SiteFootprint],
) -> Timing {
    let odds = odds(run, samples, known, misses, footprints);
    let replay = |is_translated| {
        let mut pipeline = pipeline::Pipeline::new(run, samples, known, &odds, is_translated);
        script.steps.iter().for_each(|steps| pipeline.replay(steps));
        (pipeline.stalls, pipeline.memory.delays, pipeline.work)
    };
    let was_translated = run.code.instructions.iter().any(|it| it.added > 0.0);
    let (translated, (stalls, delays, work)) =
        join(|| was_translated.then(|| replay(true).0), || replay(false));
    Timing { stalls, translated_stalls: translated.unwrap_or_default(), delays, work }
}

pub fn script(run: &Run, samples: &Samples) -> Script {
    let mut paths = paths::Paths::new(&run.code);
    let mut tracker = dependence::Tracker::new(run);
    let mut kept = Lists::default();
    let mut replayed = vec![0u32; run.sites.len()];
    let (mut steps, mut spent) = (Vec::new(), 0);

    // In this order the bursts replayed so far are always spread over the whole run.
    let mut order: Vec<u32> = (0..samples.bursts.len() as u32).collect();
    order
        .sort_by_key(|&burst| (samples.bursts[burst as usize].weight == 0.0, burst.reverse_bits()));
    for burst in order {
        let span = &samples.bursts[burst as usize];
        let events = &samples.events[span.events.clone()];
        let limit = if spent < BUDGET && span.weight > 0.0 { ENOUGH_EVENTS } else { 4 };
        let wanted = events.iter().filter(|event| {
            event.counts
                && replayed[event.site as usize] < limit
                && !run.is_fixed(event.site as usize)
        });
        let is_new = |event: &crate::samples::Event| replayed[event.site as usize] == 0;
        let is_first = spent < BUDGET && span.weight > 0.0 && events.iter().any(is_new);
        if !is_first && wanted.count() * 32 <= events.len() {
            continue;
        }
        for event in events {
            replayed[event.site as usize] += 1;
        }
        list_steps(run, samples, span.events.clone(), &mut paths, &mut steps);
        spent += steps.len();
        tracker.replay(&mut steps, &samples.events);
        if span.weight > 0.0 {
            steps.iter().for_each(|&step| kept.push(step));
            kept.close();
        }
    }
    Script { steps: kept, dependence: tracker.found }
}

fn list_steps(
    run: &Run,
    samples: &Samples,
    events: Range<usize>,
    paths: &mut paths::Paths,
    steps: &mut Vec<Step>,
) {
    steps.clear();
    for at in events {
        let event = &samples.events[at];
        let Some(instruction) = run.instruction_of[event.site as usize] else { continue };
        if steps.len() >= BUDGET {
            break;
        }
        if let Some(last) = steps.last_mut() {
            let first = &samples.events[last.first_event as usize];
            let per_execution = || {
                let executions = run.code.instructions[instruction as usize].executions;
                run.of_whole(event.site as usize, Run::events).div_ceil(executions.max(1)).min(64)
            };
            if first.site == event.site
                && last.events().end == at
                && u64::from(last.event_count) < per_execution()
            {
                last.event_count += 1;
                continue;
            }
            let silent = |&instruction: &u32| Step {
                instruction,
                first_event: 0,
                event_count: 0,
                uses_data: false,
            };
            let from = last.instruction;
            steps.extend(paths.between(from, instruction).iter().map(silent));
        }
        steps.push(Step { instruction, first_event: at as u32, event_count: 1, uses_data: false });
    }
}

/// The time of a page walk grows with the page tables, as they fall out of the caches.
pub fn walk_ns(run: &Run, site: usize, footprint: &SiteFootprint) -> f64 {
    let machine = &run.machine;
    let pages = footprint.blocks(run.page_bits(site)).max(1.0);
    let far = ((pages / f64::from(machine.tlb_entries)).log2() - 1.0) / 4.0;
    machine.near_walk_ns + (machine.far_walk_ns - machine.near_walk_ns) * far.clamp(0.0, 1.0)
}

/// Spreads each site's misses over those of its events that its bursts do not show to be hits.
fn odds(
    run: &Run,
    samples: &Samples,
    known: &[[Known; 2]],
    misses: &[Option<Misses>],
    footprints: &[SiteFootprint],
) -> Vec<Odds> {
    let of_site = |site: usize| {
        let events = samples.by_site.get(site);
        let open = events.iter().filter(|&&at| known[at as usize][0] != Known::Hit);
        let open: f64 = open.map(|&at| f64::from(samples.events[at as usize].lines())).sum();
        let open = open / events.len().max(1) as f64 * run.events(site) as f64;
        let miss = misses[site].unwrap_or_default().map(|count| (count / open.max(1.0)) as f32);
        let walk = if miss[TLB] > 0.0 { walk_ns(run, site, &footprints[site]) } else { 0.0 };
        Odds { miss, walk_cycles: (walk / run.machine.cycle_ns) as f32 }
    };
    let mut odds: Vec<Odds> = (0..run.sites.len()).map(of_site).collect();
    // A software prefetch fares as the access would have that it runs ahead of.
    let mut prefetcher = rustc_hash::FxHashMap::default();
    for (event, known) in samples.events.iter().zip(known) {
        if event.is_prefetch() {
            prefetcher.insert(event.line, event.site);
        } else if known[0] != Known::Hit
            && !prefetcher.is_empty()
            && let Some(site) = prefetcher.remove(&event.line)
        {
            odds[site as usize] = odds[event.site as usize];
        }
    }
    odds
}
