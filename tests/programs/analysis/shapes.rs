//! Loads that iterators and slices make for the marked lines.

use std::hint::black_box;

#[inline(never)]
fn forward(words: &[u64]) -> u64 {
    words.iter().fold(0, |sum: u64, word| sum.rotate_left(1) ^ word) // @forward
}

#[inline(never)]
fn lookup(words: &[u64], index: &[u32]) -> u64 {
    let mut sum = 0u64;
    for &at in index {
        sum = sum.rotate_left(1) ^ words[at as usize]; // @lookup
    }
    sum
}

#[inline(never)]
fn hops(next: &[u32]) -> u64 {
    let mut at = 0;
    for _ in 0..next.len() {
        at = next[at as usize]; // @list
    }
    at.into()
}

fn main() {
    let words = vec![1u64; 1 << 16];
    let mut cycle: Vec<u32> = (0..1 << 16).collect();
    for i in (1..cycle.len()).rev() {
        cycle.swap(i, (i.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20) % i);
    }
    for _ in 0..32 {
        let (words, cycle) = black_box((&words, &cycle));
        black_box(forward(words) ^ lookup(words, cycle) ^ hops(cycle));
    }
}
