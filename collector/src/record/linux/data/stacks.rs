//! The calls and contexts of the sampled accesses and of the timer samples.

use super::calls::{Calls, Chain};
use super::contexts::Contexts;
use super::places::{LocatedIp, Places, SiteFacts};
use super::tail_calls::Transfers;
use super::workers::{self, Sighting};
use super::{garbage, seen_calls};
use memlens_rows::{Call, CallId, Context, ContextSpan, TimeSample};
use memlens_tracer::{Callers, Trace};

pub struct Stacks {
    pub calls: Vec<Call>,
    pub contexts: Vec<Context>,
    pub spans: Vec<ContextSpan>,
    /// By burst and access.
    pub burst_calls: Vec<Vec<Option<CallId>>>,
    pub time_samples: Vec<TimeSample>,
    /// The bursts that lack their outer callers.
    pub incomplete: u64,
}

impl Stacks {
    pub fn of(
        trace: &Trace,
        sites: &[Option<SiteFacts>],
        transfers: &Transfers,
        places: &mut Places<'_>,
    ) -> Self {
        let mut calls = Calls::new(&trace.data, transfers, places);
        let mut sightings = of_bursts(trace, sites, &mut calls);
        let mut timed = Vec::new();
        for sample in &trace.time_samples {
            let spot = calls.places.locate(trace.instructions[sample.instruction as usize].place);
            let chains = vec![calls.chain(sample.callers, spot)];
            sightings.push(Sighting { pid: sample.pid, time_ns: sample.time_ns, chains });
            timed.push(spot);
        }
        let is_incomplete = |it: &&Sighting| it.chains.last().is_some_and(|chain| chain.is_cut);
        let incomplete =
            sightings[..trace.bursts.len()].iter().filter(is_incomplete).count() as u64;
        seen_calls::complete(&mut calls, &mut sightings);
        workers::attach(&mut calls, &mut sightings);
        garbage::attach(&mut calls, &mut sightings);
        let (of_bursts, of_timer) = sightings.split_at(trace.bursts.len());

        let (mut tree, mut spans) = (Contexts::new(&mut calls), Vec::new());
        for (burst, Sighting { chains, .. }) in trace.bursts.iter().zip(of_bursts) {
            let (mut latest, mut context) = (None, None);
            for ((first, access), &chain) in (0..).zip(&burst.accesses).zip(chains) {
                let Some(SiteFacts { location, .. }) = sites[access.site.index()] else { continue };
                if latest.replace((chain, location)) != Some((chain, location)) {
                    let id = tree.context(chain, location);
                    if context.replace(id) != Some(id) {
                        spans.push(ContextSpan { burst: burst.id, first, context: id });
                    }
                }
            }
        }
        let samples = trace.time_samples.iter().zip(timed).zip(of_timer);
        let time_samples =
            samples.zip(0..).map(|(((sample, spot), Sighting { chains, .. }), id)| {
                let chain = Some(chains[0]).filter(|chain| !chain.is_cut);
                TimeSample {
                    id,
                    pid: sample.pid,
                    thread: sample.thread,
                    time_ns: sample.time_ns,
                    cpu_ns: sample.nanoseconds,
                    location: spot.location,
                    stretch: None,
                    instruction: (spot.module, spot.ip),
                    call: chain.and_then(|chain| chain.call),
                    context: chain.map(|chain| tree.context(chain, spot.location)),
                }
            });
        let time_samples = time_samples.collect();
        Self {
            contexts: tree.rows,
            calls: calls.rows,
            spans,
            burst_calls: of_bursts
                .iter()
                .map(|it| it.chains.iter().map(|it| it.call).collect())
                .collect(),
            time_samples,
            incomplete,
        }
    }
}

fn of_bursts(
    trace: &Trace,
    sites: &[Option<SiteFacts>],
    calls: &mut Calls<'_, '_>,
) -> Vec<Sighting> {
    let mut sightings = Vec::new();
    for (burst, attribution) in trace.bursts.iter().zip(&trace.attributions) {
        let (mut latest, mut chain) = (None, Chain { call: None, is_cut: true });
        let chains = burst.accesses.iter().enumerate().map(|(index, access)| {
            let callers = attribution.get(index).map_or(Callers::Unknown, |at| at.1);
            if let Some(SiteFacts { module, ip, location, .. }) = sites[access.site.index()]
                && latest.replace((callers, location)) != Some((callers, location))
            {
                chain = calls.chain(callers, LocatedIp { module, ip, location });
            }
            chain
        });
        sightings.push(Sighting {
            pid: burst.pid,
            time_ns: burst.time_ns.unwrap_or(0),
            chains: chains.collect(),
        });
    }
    sightings
}
