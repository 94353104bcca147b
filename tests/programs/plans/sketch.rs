//! Counts keys in a large table, and folds each new count into a digest.

use std::time::Instant;

fn bucket(key: u64, buckets: usize) -> usize {
    (key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 32) as usize & (buckets - 1)
}

#[inline(never)]
fn count(table: &mut [u64], keys: &[u64]) -> u64 {
    let mut total = 0u64;
    for &key in keys {
        let at = bucket(key, table.len());
        table[at] += 1;
        let mut digest = table[at] ^ key;
        for _ in 0..24 {
            digest = (digest ^ digest >> 31).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        }
        total = total.wrapping_add(digest);
    }
    total
}

fn main() {
    let mut table = vec![1; 1 << 25];
    let keys: Vec<u64> = (0..1u64 << 22).map(|i| i.wrapping_mul(i).rotate_left(17) ^ i).collect();
    let start = Instant::now();
    let total = count(&mut table, &keys);
    eprintln!("seconds {:.6}", start.elapsed().as_secs_f64());
    println!("{total}");
}
