//! Idiomatic Rust, whose memory cost arises in the standard library.
use std::collections::HashMap;
use std::hint::black_box;

fn main() {
    let scatter = |n: u64| n.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 20;
    let mut words: Vec<String> = (0..1_000_000).map(|n| format!("{:064}", scatter(n))).collect();
    words.sort(); // @sort
    let mut counts: HashMap<&str, u64> = HashMap::new();
    for word in &words {
        *counts.entry(word).or_default() += 1; // @count
    }
    let (left, right) = (vec![1u8; 70_000], vec![1u8; 90_000]);
    black_box((&left, &right));
    println!("{}", black_box(&counts).len());
}
