//! Phases of ordinary Rust, which are run as those of `phases.cc` are.
use std::cell::Cell;
use std::collections::{BTreeMap, BinaryHeap, HashMap, HashSet, VecDeque};
use std::hint::black_box;
use std::rc::Rc;
use std::time::Instant;

thread_local!(static STATE: Cell<u64> = const { Cell::new(88_172_645_463_325_252) });

fn below(limit: usize) -> usize {
    let mut state = STATE.get();
    state ^= state << 13;
    state ^= state >> 7;
    state ^= state << 17;
    STATE.set(state);
    ((state >> 32) as usize * limit) >> 32
}

fn sized(small: usize, large: usize) -> usize {
    if std::env::var_os("HOT").is_some() { small } else { large }
}

fn shuffled<T>(mut items: Vec<T>) -> Vec<T> {
    (1..items.len()).rev().for_each(|at| items.swap(at, below(at + 1)));
    items
}

fn word(number: usize) -> String {
    format!("a-key-of-some-length-{number:09}")
}

/// The benchmark finds a phase's cost under this name.
#[inline(never)]
fn measured_steps(steps: usize, mut step: impl FnMut(usize) -> usize) {
    let start = Instant::now();
    black_box((0..steps).fold(0usize, |sum, n| sum.wrapping_add(step(n))));
    println!("{}", start.elapsed().as_secs_f64());
}

fn hash_get() {
    let size = sized(800, 4_000_000);
    let map: HashMap<usize, usize> = (0..size).map(|key| (key, key)).collect();
    measured_steps(3_000_000, |_| map[&below(size)]);
}

fn hash_entry_in_l3() {
    let size = sized(800, 200_000);
    let mut map: HashMap<usize, usize> = (0..size).map(|key| (key, key)).collect();
    measured_steps(8_000_000, |n| *map.entry(below(size)).and_modify(|it| *it = n).or_default());
}

fn string_set() {
    let size = sized(200, 700_000);
    let set: HashSet<String> = (0..size).map(word).collect();
    measured_steps(1_000_000, |_| set.contains(&word(below(size))).into());
}

fn btree_get() {
    let tree: BTreeMap<usize, usize> = (0..800).map(|key| (key, key)).collect();
    let trees = vec![tree; sized(1, 6000)];
    measured_steps(1_000_000, |_| trees[below(trees.len())][&below(800)]);
}

fn btree_range() {
    let tree: BTreeMap<usize, usize> = (0..800).map(|key| (key, key)).collect();
    let trees = vec![tree; sized(1, 6000)];
    measured_steps(400_000, |_| {
        trees[below(trees.len())].range(below(700)..).take(50).map(|it| it.1).sum()
    });
}

fn binary_heap() {
    let heap: BinaryHeap<usize> = (0..1000).map(|_| below(1 << 30)).collect();
    let mut heaps = vec![heap; sized(1, 10_000)];
    measured_steps(800_000, |_| {
        let at = below(heaps.len());
        let top = heaps[at].pop().unwrap_or(0);
        heaps[at].push(below(1 << 30));
        top
    });
}

fn sort_strings() {
    let words = shuffled((0..sized(256, 1_500_000)).map(word).collect());
    let mut batch = Vec::new();
    measured_steps(8000, |_| {
        batch.clear();
        batch.extend((0..200).map(|_| &words[below(words.len())]));
        batch.sort_unstable();
        batch[0].len()
    });
}

fn boxed_closures() {
    let make = |n: usize| Box::new(move |x: usize| x ^ n) as Box<dyn Fn(usize) -> usize>;
    let all = shuffled((0..sized(400, 3_000_000)).map(make).collect());
    measured_steps(15_000_000, |n| all[n % all.len()](n));
}

fn counted_references() {
    let all = shuffled((0..sized(400, 2_000_000)).map(Rc::new).collect());
    measured_steps(8_000_000, |_| *black_box(all[below(all.len())].clone()));
}

fn queues() {
    let mut all = vec![VecDeque::from([1usize; 16]); sized(100, 800_000)];
    measured_steps(6_000_000, |n| {
        let at = below(all.len());
        let first = all[at].pop_front().unwrap_or(0);
        all[at].push_back(n);
        first
    });
}

fn split_lines() {
    let text = "one two three four five six seven\n".repeat(sized(300, 4_000_000));
    let mut lines = text.lines().cycle();
    measured_steps(4_000_000, |_| lines.next().map_or(0, |line| line.split(' ').count()));
}

const PHASES: [(&str, fn()); 11] = [
    ("hash_get", hash_get),
    ("hash_entry_in_l3", hash_entry_in_l3),
    ("string_set", string_set),
    ("btree_get", btree_get),
    ("btree_range", btree_range),
    ("binary_heap", binary_heap),
    ("sort_strings", sort_strings),
    ("boxed_closures", boxed_closures),
    ("counted_references", counted_references),
    ("queues", queues),
    ("split_lines", split_lines),
];

fn main() {
    match std::env::args().nth(1) {
        Some(name) => PHASES.iter().find(|phase| phase.0 == name).expect("a phase").1(),
        None => PHASES.iter().for_each(|phase| println!("{}", phase.0)),
    }
}
