//! How many of a site's executions each sampled one stands for, and so the counts of its parts.

use crate::run::Run;
use crate::samples::{Event, Samples};
use memlens_rows::{LONG_COPY_BYTES, MemoryHint};
use rustc_hash::FxHashMap;

/// By event. Only the ratios within a site matter. An extra burst stands for itself alone.
pub fn event_weights(run: &Run, samples: &Samples) -> Vec<f32> {
    let of_burst = |event: &Event| samples.bursts[event.burst as usize].weight.max(1.0) as f32;
    let mut weights = Vec::from_iter(samples.events.iter().map(of_burst));
    let mut ranges = FxHashMap::<u32, Vec<usize>>::default();
    for (at, event) in samples.events.iter().enumerate() {
        if run.hint(event.site as usize) == MemoryHint::Repeated {
            ranges.entry(run.split.whole(event.site)).or_default().push(at);
        }
    }
    for (site, events) in ranges {
        balance_ranges(run, site as usize, &events, samples, &mut weights);
    }
    weights
}

/// A few long copies can be most of the bytes, and bursts meet them at another rate than the short
/// ones. The counted mean length says how the two kinds are really mixed.
fn balance_ranges(
    run: &Run,
    site: usize,
    events: &[usize],
    samples: &Samples,
    weights: &mut [f32],
) -> Option<()> {
    let element_bytes = f64::from(run.instruction(site)?.semantics.operands[0]?.scale);
    let mean = run.accesses(site) as f64 * element_bytes / run.events(site).max(1) as f64;
    let size = |at: &usize| f64::from(samples.events[*at].size);
    let has_long = events.iter().any(|at| size(at) >= f64::from(LONG_COPY_BYTES));
    let is_short = |at: &&usize| {
        if has_long && mean < f64::from(LONG_COPY_BYTES) {
            size(at) < f64::from(LONG_COPY_BYTES)
        } else {
            size(at) <= mean
        }
    };
    let kinds: [Vec<usize>; 2] = events.iter().partition(is_short).into();
    if has_long {
        // They were not met by chance, so their bursts' weights say nothing.
        events.iter().for_each(|&at| weights[at] = 1.0);
    }
    let mean_of = |kind: &Vec<usize>| {
        (!kind.is_empty()).then(|| kind.iter().map(size).sum::<f64>() / kind.len() as f64)
    };
    let (short, long) = (mean_of(&kinds[0])?, mean_of(&kinds[1])?);
    let long_share = ((mean - short) / (long - short)).max(f64::from(f32::EPSILON));
    for (kind, share) in kinds.iter().zip([1.0 - long_share, long_share]) {
        kind.iter().for_each(|&at| weights[at] = (share / kind.len() as f64) as f32);
    }
    Some(())
}

/// Moves to each part its share of the site's counts, which still add up exactly.
pub fn share_counts(run: &mut Run, samples: &Samples, weights: &[f32]) {
    if run.split.wholes().is_empty() {
        return;
    }
    // By part: the weight of its events, and of their bytes.
    let mut seen = vec![[0.0; 2]; run.sites.len()];
    for (event, &weight) in samples.events.iter().zip(weights) {
        let [events, bytes] = &mut seen[event.site as usize];
        *events += f64::from(weight);
        *bytes += f64::from(weight) * f64::from(event.size);
    }
    for parts in Vec::from_iter(run.split.all_parts().map(<[u32]>::to_vec)) {
        let all =
            [0, 1].map(|kind| parts.iter().map(|&part| seen[part as usize][kind]).sum::<f64>());
        let shares =
            |&part: &u32| (part as usize, [0, 1].map(|kind| seen[part as usize][kind] / all[kind]));
        run.divide(parts[0] as usize, parts[1..].iter().map(shares));
    }
}
