//! Decides each site's pattern and stride from three witnesses: the data flow of its loop, the
//! data flow of the replayed bursts, and the sampled addresses.

use crate::code::Evolution;
use crate::replay::Dependence;
use crate::run::Run;
use crate::samples::Addresses;
use itertools::Itertools;
use memlens_rows::{LoadClass, MemoryHint, Pattern};

/// With fewer moves than this, the code knows better than the samples.
const ENOUGH_MOVES: u32 = 6;
/// A site that hardly moves in so many steps is constant, whatever its code could do.
const ENOUGH_STEPS: u32 = 32;

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Shape {
    pub pattern: Option<Pattern>,
    pub stride: Option<i64>,
    /// An indirect site that reads the nodes of a chase.
    pub follows_chase: bool,
}

pub fn shape(run: &Run, site: usize, addresses: &Addresses, dependence: Dependence) -> Shape {
    let evolution = run.movement(site).map(|movement| movement.evolution);
    let loads = run.sites[site].loads > 0;
    if run.hint(site) == MemoryHint::Repeated {
        return Shape { pattern: Some(Pattern::Strided), ..Shape::default() };
    }
    let is_single = run.instruction(site).map_or(run.accesses(site), |i| i.executions) <= 1;
    let pattern = match run.class(site) {
        Some(LoadClass::Strided) => Some(Pattern::Strided),
        Some(LoadClass::Indirect) => Some(Pattern::Indirect),
        Some(LoadClass::Unknown) => None,
        _ if run.is_fixed(site) || (is_single && addresses.moves == 0) => Some(Pattern::Constant),
        _ => classify(evolution, addresses, dependence),
    };
    // A store has no result for its address to depend on.
    let pattern =
        pattern.map(|p| if p == Pattern::Chase && !loads { Pattern::Indirect } else { p });
    let step = match evolution {
        Some(Evolution::Counted(step)) => step.filter(|&step| step != 0),
        _ => None,
    };
    let stride = if addresses.moves >= ENOUGH_MOVES {
        addresses.stride.or(step)
    } else {
        step.or(addresses.stride)
    };
    Shape {
        pattern,
        stride: stride.filter(|_| pattern == Some(Pattern::Strided)),
        follows_chase: pattern == Some(Pattern::Indirect)
            && evolution == Some(Evolution::Following),
    }
}

fn classify(
    evolution: Option<Evolution>,
    addresses: &Addresses,
    replayed: Dependence,
) -> Option<Pattern> {
    use Evolution::*;
    let by_code = match evolution {
        Some(Chased) => Some(Pattern::Chase),
        Some(Loaded | Following) => Some(Pattern::Indirect),
        Some(Counted(_)) => Some(Pattern::Strided),
        Some(Invariant | Irregular | Unknown) | None => None,
    };
    if addresses.moves < ENOUGH_MOVES {
        return match by_code {
            Some(_) if addresses.steps < ENOUGH_STEPS || addresses.varies => by_code,
            _ if addresses.stride.is_some() => Some(Pattern::Strided),
            _ if evolution == Some(Invariant) => Some(Pattern::Constant),
            _ if addresses.events >= 2 && !addresses.varies => Some(Pattern::Constant),
            _ if addresses.steps >= ENOUGH_STEPS => Some(Pattern::Constant),
            _ if addresses.varies || evolution == Some(Irregular) => Some(Pattern::Indirect),
            _ => None,
        };
    }
    let Dependence { moves, loaded, own } = replayed;
    let is_replayed = moves >= ENOUGH_MOVES;
    let is_orderly = addresses.is_orderly();
    // The nodes of a list may well lie in order, so regular addresses do not refute a chase. The
    // replay does, if it shows that the cycle in the code is a path which the program seldom takes.
    let is_chase = match evolution {
        Some(Chased) => !is_replayed || !is_orderly || own * 4 >= moves,
        // The loop counts its way through data that an outer chase has led it to.
        Some(Counted(_)) => false,
        _ if is_orderly => is_replayed && own * 4 >= moves * 3,
        _ => is_replayed && own * 3 >= moves,
    };
    let is_loaded =
        if is_replayed { loaded * 4 >= moves * 3 } else { by_code == Some(Pattern::Indirect) };
    Some(match evolution {
        _ if is_chase => Pattern::Chase,
        Some(Counted(Some(step))) if step != 0 && (is_orderly || !is_loaded) => Pattern::Strided,
        Some(Counted(_)) if is_orderly => Pattern::Strided,
        _ if is_orderly && !is_loaded => Pattern::Strided,
        // Hashed and random addresses come from no load, but behave as if they did.
        _ => Pattern::Indirect,
    })
}

/// The stride in the source, where `site` is one of several copies in an unrolled loop: they come
/// from one place, and divide their common stride evenly between them.
pub fn source_stride(
    run: &Run,
    shapes: &[Shape],
    addresses: &[Addresses],
    site: usize,
    group: &[u32],
) -> Option<i64> {
    let stride = shapes[site].stride?;
    let length = i64::try_from(stride.unsigned_abs()).ok()?;
    let place = |site: usize| match addresses[site].anchor {
        Some((_, address)) => Some(address as i64),
        None => Some(run.instruction(site)?.semantics.operands[0]?.displacement),
    };
    let kind = |site: usize| (shapes[site].stride, run.loop_of(site), run.sites[site].stores > 0);
    let Some(own) = place(site) else { return Some(stride) };
    let copies = run.copies(site, group).filter(|&other| kind(other) == kind(site));
    let offsets = copies
        .filter_map(|other| place(other)?.checked_sub(own))
        .filter(|distance| distance.unsigned_abs() / 4 <= stride.unsigned_abs())
        .map(|distance| distance.rem_euclid(length));
    let offsets = offsets.sorted_unstable().dedup().collect_vec();
    let copies = offsets.len().max(1) as i64;
    let is_even =
        length % copies == 0 && (0..).zip(&offsets).all(|(n, &at)| at == n * (length / copies));
    Some(if is_even { stride / copies } else { stride })
}
