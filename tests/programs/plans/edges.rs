//! Weighs the edges of a graph by the ranks at their ends.

use std::time::Instant;

struct Graph {
    ranks: Vec<f64>,
    edges: Vec<(u32, u32)>,
}

impl Graph {
    #[inline(never)]
    fn weight(&self) -> f64 {
        let mut total = 0.0;
        for i in 0..self.edges.len() {
            let (from, to) = self.edges[i];
            let difference = self.ranks[from as usize] - self.ranks[to as usize];
            total += (difference.abs() + 1.0).ln() * (difference * 0.01).sin();
        }
        total
    }
}

fn main() {
    let node = |i: u64| (i.wrapping_mul(i).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 39) as u32;
    let graph = Graph {
        ranks: (0..1 << 25).map(|i| f64::from(i % 50)).collect(),
        edges: (0..1 << 22).map(|i| (node(2 * i), node(2 * i + 1))).collect(),
    };
    let start = Instant::now();
    let weight = graph.weight();
    eprintln!("seconds {:.6}", start.elapsed().as_secs_f64());
    println!("{weight}");
}
