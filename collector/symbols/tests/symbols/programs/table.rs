use std::hint::black_box;

struct Table(Vec<u64>);

impl Table {
    #[inline(never)]
    fn total(&self) -> u64 {
        self.0.iter().fold(0, |total, value| total ^ value) /* call */
    }
}

fn main() {
    println!("{}", black_box(&Table(vec![1; black_box(100)])).total());
}
