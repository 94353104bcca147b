//! A small search engine: `search ROUNDS` indexes made-up documents and queries them, each round anew.

use std::collections::{BTreeMap, BinaryHeap, HashMap};
use std::fmt::Write;

struct Random(u64);

impl Random {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 ^= self.0 << 13;
        self.0 ^= self.0 >> 7;
        self.0 ^= self.0 << 17;
        self.0 % limit
    }

    /// Low numbers are far more likely, as common words are.
    fn text(&mut self, words: usize) -> String {
        let mut text = String::new();
        for _ in 0..words {
            let limit = 2 << self.below(17);
            write!(text, "W{:x} ", self.below(limit) * 7919).unwrap();
        }
        text
    }
}

/// For each word, the documents that hold it, and how often.
type Index = HashMap<String, Vec<(u32, u32)>>;

fn index(documents: &[String]) -> Index {
    let mut index = Index::new();
    for (id, document) in (0..).zip(documents) {
        let mut counts = BTreeMap::new();
        for word in document.split_whitespace() {
            *counts.entry(word.to_lowercase()).or_insert(0) += 1;
        }
        for (word, count) in counts {
            index.entry(word).or_default().push((id, count));
        }
    }
    index
}

fn best_matches(index: &Index, query: &str) -> Vec<u32> {
    let mut scores: HashMap<u32, u64> = HashMap::new();
    for postings in query.to_lowercase().split_whitespace().filter_map(|word| index.get(word)) {
        for &(id, count) in postings {
            *scores.entry(id).or_default() += u64::from(count) * 1_000_000 / postings.len() as u64;
        }
    }
    let mut ranked: BinaryHeap<_> = scores.into_iter().map(|(id, score)| (score, id)).collect();
    std::iter::from_fn(|| ranked.pop()).take(10).map(|(_, id)| id).collect()
}

fn main() {
    let rounds: u32 = std::env::args().nth(1).and_then(|text| text.parse().ok()).expect("ROUNDS");
    let mut random = Random(88_172_645_463_325_252);
    let mut digest = 0_u64;
    for _ in 0..rounds {
        let documents: Vec<String> = (0..4000).map(|_| random.text(100)).collect();
        let index = index(&documents);
        for id in (0..400).flat_map(|_| best_matches(&index, &random.text(3))) {
            digest = digest.wrapping_mul(31).wrapping_add(id.into());
        }
    }
    println!("{digest:x}");
}
