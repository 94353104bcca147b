//! Measures this machine. Virtual machines misreport their caches, and nothing reports latencies.

mod arena;
mod load;
mod probes;

pub use load::is_busy_now;

use super::system::describe;
use arena::{Arena, Pages};
use memlens_rows::{Cache, LINE_BYTES, Machine, Origin};
use probes::LINE_WORDS;
use std::io;

const ARENA_BYTES: usize = 256 << 20;
const PAGE_WORDS: usize = 4096 / 8;
/// The bounds of a provisional time, as multiples of the typical one.
const LEAST_TIME: f64 = 0.5;
const MOST_TIME: f64 = 1.25;
/// Pages count as fitting the TLB while an access takes less than this share of a walk extra.
const TLB_KNEE: f64 = 0.4;

/// Takes a few seconds and 256 MiB. `progress` hears what is being measured.
pub fn calibrate(progress: &mut dyn FnMut(&str)) -> io::Result<Machine> {
    let watch = load::Watch::start();
    let machine = measure(progress)?;
    Ok(if watch.was_busy() { provisional(&machine, &describe()) } else { machine })
}

/// Other work makes caches look small and everything slow. So sizes stay as `reported`, and a time
/// may be only a little worse than the typical one.
fn provisional(measured: &Machine, reported: &Machine) -> Machine {
    let time = |of: fn(&Machine) -> f64| {
        of(measured).clamp(of(reported) * LEAST_TIME, of(reported) * MOST_TIME)
    };
    let cache = |size: Cache, latency, stream| Cache {
        latency_ns: time(latency),
        stream_ns: time(stream),
        ..size
    };
    Machine {
        origin: Origin::Provisional,
        cycle_ns: time(|m| m.cycle_ns),
        l1: cache(reported.l1, |m| m.l1.latency_ns, |m| m.l1.stream_ns),
        l2: cache(reported.l2, |m| m.l2.latency_ns, |m| m.l2.stream_ns),
        llc: cache(reported.llc, |m| m.llc.latency_ns, |m| m.llc.stream_ns),
        memory_latency_ns: time(|m| m.memory_latency_ns),
        memory_stream_ns: time(|m| m.memory_stream_ns),
        ..reported.clone()
    }
}

fn measure(progress: &mut dyn FnMut(&str)) -> io::Result<Machine> {
    let mut machine = Machine { origin: Origin::Calibrated, ..describe() };
    machine.cycle_ns = probes::cycle();

    progress("caches");
    let (mut arena, _) = Arena::new(ARENA_BYTES, Pages::Huge)?;
    let words = arena.words();
    let sizes = halves_of_octaves(8 << 10, 128 << 20).chain([ARENA_BYTES as u64]);
    let curve: Vec<_> =
        sizes.map(|bytes| (bytes, dense_chase(words, bytes / LINE_BYTES))).collect();
    let without_walks = curve[curve.len() - 1].1;
    [machine.l1, machine.l2, machine.llc] = levels(&curve, [machine.l1, machine.l2, machine.llc]);

    progress("bandwidth");
    machine.l1.stream_ns = machine.cycle_ns;
    machine.l2.stream_ns = probes::stream(&words[..machine.l2.bytes as usize / 2 / 8]);
    let within_llc = (4 * machine.l2.bytes).min(machine.llc.bytes);
    machine.llc.stream_ns = probes::stream(&words[..(within_llc as usize).min(ARENA_BYTES) / 8]);
    drop(arena);

    progress("pages");
    let (mut arena, touching) = Arena::new(ARENA_BYTES, Pages::Small)?;
    let words = arena.words();
    machine.fault_ns = touching / (ARENA_BYTES / 4096) as f64;
    machine.memory_stream_ns = probes::stream(words);
    // One line on each page, against as many lines side by side. The lines move through their
    // pages so that they spread over the sets.
    let extra_time = |pages: u64| {
        let place = |node: usize| node * PAGE_WORDS + (node + node / 64) % 64 * LINE_WORDS;
        (pages, (probes::chase(words, pages as usize, place) - dense_chase(words, pages)).max(0.0))
    };
    let walks: Vec<_> = halves_of_octaves(256, 8192).map(extra_time).collect();
    machine.near_walk_ns = walks[walks.len() - 1].1.max(machine.cycle_ns);
    machine.tlb_entries = knee(&walks, machine.near_walk_ns * TLB_KNEE) as u32;
    let with_walks = dense_chase(words, ARENA_BYTES as u64 / LINE_BYTES);
    // Without huge pages both chases walk, and only the sum of walk and fetch is known.
    machine.far_walk_ns = (with_walks - without_walks).max(machine.near_walk_ns);
    machine.memory_latency_ns = (with_walks - machine.far_walk_ns).max(machine.llc.latency_ns);

    progress("overlap");
    machine.parallel_misses =
        (with_walks / probes::dense_misses(words)).round().clamp(1.0, 64.0) as u32;
    let window = probes::SPACING * with_walks / probes::spaced_misses(words);
    machine.window = window.clamp(32.0, 1024.0) as u32;
    if machine.is_plausible() {
        Ok(machine)
    } else {
        Err(io::Error::other("the timings make no sense; try again when the machine is idle"))
    }
}

fn dense_chase(words: &mut [u64], lines: u64) -> f64 {
    probes::chase(words, lines as usize, |node| node * LINE_WORDS)
}

fn halves_of_octaves(first: u64, last: u64) -> impl Iterator<Item = u64> {
    let octaves = std::iter::successors(Some(first), |size| Some(size * 2));
    octaves.flat_map(|size| [size, size + size / 2]).take_while(move |&size| size <= last)
}

/// The largest size at which the time is still below the limit. Noise only ever raises a time.
fn knee(curve: &[(u64, f64)], limit: f64) -> u64 {
    curve.iter().rev().find(|point| point.1 < limit).unwrap_or(&curve[0]).0
}

/// Reads the three levels off a curve of latencies by size. A reported size that the curve bears out
/// is kept, because it is exact where the knee is blurred.
fn levels(curve: &[(u64, f64)], reported: [Cache; 3]) -> [Cache; 3] {
    let least_from = |bytes: u64| {
        let beyond = curve.iter().filter(|point| point.0 >= bytes).map(|point| point.1);
        beyond.fold(curve[curve.len() - 1].1, f64::min)
    };
    let mut found = reported;
    let mut latency_ns = least_from(0);
    for (level, cache) in found.iter_mut().enumerate() {
        let limit = match level {
            2 => (latency_ns + least_from(u64::MAX)) / 2.0,
            _ => latency_ns * 2.0,
        };
        let measured = knee(curve, limit);
        if !(measured / 2..=measured * 2).contains(&cache.bytes) {
            cache.bytes = measured;
        }
        cache.latency_ns = latency_ns;
        latency_ns = least_from(cache.bytes * 3);
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_busy_machine_spoils_is_not_kept() {
        let usual = Machine::default();
        let llc = Cache { bytes: 1 << 20, ..usual.llc };
        let spoilt =
            Machine { llc, memory_latency_ns: 900.0, cycle_ns: 0.25, window: 32, ..usual.clone() };
        let expected = Machine {
            origin: Origin::Provisional,
            memory_latency_ns: 125.0,
            cycle_ns: 0.25,
            ..usual.clone()
        };
        assert_eq!(provisional(&spoilt, &usual), expected);
    }

    #[test]
    fn a_misreported_cache_is_corrected_and_a_noisy_point_ignored() {
        let latency = |bytes: u64| match bytes >> 10 {
            ..=48 => 1.0,
            256 => 40.0,
            49..=1024 => 4.0,
            1025..=32_768 => 14.0,
            _ => 110.0,
        };
        let curve: Vec<_> =
            halves_of_octaves(8 << 10, 256 << 20).map(|b| (b, latency(b))).collect();
        let cache = |bytes| Cache { bytes, ways: 8, latency_ns: 0.0, stream_ns: 0.0 };
        let found = levels(&curve, [cache(48 << 10), cache(1 << 20), cache(384 << 20)]);
        let expected = [(48 << 10, 1.0), (1 << 20, 4.0), (32 << 20, 14.0)];
        assert_eq!(found.map(|cache| (cache.bytes, cache.latency_ns)), expected);
    }
}
