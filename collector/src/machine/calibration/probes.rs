//! The timed loops. Each gives nanoseconds for one step.

use std::hint::black_box;
use std::time::Instant;

pub const LINE_WORDS: usize = 8;
/// The instructions between two misses of [`spaced_misses`].
pub const SPACING: f64 = 72.0;

/// Other programs can only slow a loop down, so the fastest of a few tries is the truest.
fn least(steps: usize, mut body: impl FnMut()) -> f64 {
    let time = |_| {
        let began = Instant::now();
        body();
        began.elapsed().as_nanos() as f64 / steps as f64
    };
    (0..5).map(time).fold(f64::MAX, f64::min).max(0.01)
}

fn next(state: u64) -> u64 {
    state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407)
}

/// A multiplication and an addition that depend on each other take four cycles.
pub fn cycle() -> f64 {
    const STEPS: usize = 1 << 20;
    least(4 * STEPS, || {
        let (start, addend) = black_box((3u64, 7u64));
        black_box((0..STEPS).fold(start, |x, _| x.wrapping_mul(x).wrapping_add(addend)));
    })
}

/// A chase in random order through `count` nodes, of which `place` gives the word.
pub fn chase(words: &mut [u64], count: usize, place: impl Fn(usize) -> usize) -> f64 {
    const STEPS: usize = 1 << 15;
    let mut order: Vec<u32> = (0..count as u32).collect();
    let mut random = 1;
    for last in (1..count).rev() {
        random = next(random);
        order.swap(last, (((random >> 32) * (last as u64 + 1)) >> 32) as usize);
    }
    // Linking the nodes in visiting order leaves the caches as a whole lap would.
    for _ in 0..2 {
        for (at, &node) in order.iter().enumerate() {
            let following = order.get(at + 1).unwrap_or(&order[0]);
            words[place(node as usize)] = place(*following as usize) as u64;
        }
    }
    let mut at = place(order[0] as usize);
    least(STEPS, || at = black_box((0..STEPS).fold(at, |at, _| words[at] as usize)))
}

/// Reads one word of each line, in order.
pub fn stream(words: &[u64]) -> f64 {
    let lines = words.len() / LINE_WORDS;
    let passes = ((1 << 19) / lines).max(1);
    least(passes * lines, || {
        for _ in 0..passes {
            let quads = black_box(words).chunks_exact(4 * LINE_WORDS);
            black_box(quads.fold(0, |sum, quad| sum ^ quad[0] ^ quad[8] ^ quad[16] ^ quad[24]));
        }
    })
}

/// Loads from random lines, none of which depends on another, and hands each value to `work`.
fn scattered(words: &[u64], steps: usize, mut work: impl FnMut(u64) -> u64) -> f64 {
    let shift = 64 - (words.len() / LINE_WORDS).ilog2();
    let mut random = 1;
    least(steps, || {
        let mut sum = 0;
        for _ in 0..steps {
            random = next(random);
            sum ^= work(words[(random >> shift) as usize * LINE_WORDS]);
        }
        black_box(sum);
    })
}

pub fn dense_misses(words: &[u64]) -> f64 {
    scattered(words, 1 << 18, |value| value)
}

/// With work between the misses, the window limits how many overlap. As in real loops, part of the
/// work waits for the load and part does not.
pub fn spaced_misses(words: &[u64]) -> f64 {
    let (addend, mut unrelated) = black_box((5u64, 9u64));
    let mix = |value: u64, rounds| {
        (0..rounds).fold(value, |x: u64, _| x.rotate_left(7).wrapping_add(addend))
    };
    scattered(words, 1 << 16, |value| {
        unrelated = mix(unrelated, 8);
        mix(value, 24) ^ unrelated
    })
}
