//! Memory that Rust's collections allocate on behalf of a line.

use std::hint::black_box;

#[repr(C)]
struct Cell {
    age: u64,
    heat: u64,
}

#[inline(never)]
fn heat(cells: &[Cell], order: &[usize]) -> u64 {
    let mut sum = 0;
    for &at in order {
        sum += cells[at].heat; // @heat
    }
    sum
}

fn main() {
    let mut cells = Vec::new();
    for age in 0..1 << 15 {
        cells.push(Cell { age, heat: 1 }); // @push
    }
    let order: Vec<usize> = (0..cells.len()).rev().collect(); // @collect
    let zeroes = vec![0u32; 25_000]; // @zeroes
    let boxed = Box::new([1u8; 3000]); // @boxed
    let total: u64 = (0..20).map(|_| heat(black_box(&cells), &order)).sum();
    println!("{total} {} {} {}", cells[1].age, black_box(zeroes).len(), black_box(boxed).len());
}
