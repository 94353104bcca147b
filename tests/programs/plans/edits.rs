//! Loops for the prefetch editor, marked as in edits.c.
#![allow(clippy::needless_range_loop, clippy::vec_box, clippy::explicit_counter_loop)]

use std::collections::HashMap;

#[derive(Clone, Default)]
struct Slot {
    count: u64,
}

struct Table {
    slots: Vec<Slot>,
    total: u64,
}

impl Table {
    fn place(&self, key: u32) -> usize {
        key.wrapping_mul(2654435761) as usize % self.slots.len()
    }

    fn bump(&mut self, key: u32) -> u64 {
        let at = self.place(key);
        self.slots[at].count += 2; // edit
        self.total
    }

    fn add(&mut self, keys: &[u32]) {
        for &key in keys {
            let at = self.place(key);
            let slot = &mut self.slots[at];
            slot.count += 1; // edit
            self.total += slot.count;
        }
    }
}

fn next(state: &mut u32) -> usize {
    *state = state.wrapping_mul(5).wrapping_add(1);
    *state as usize % 256
}

fn edited(a: &[u64], index: &[u32], boxes: &[Box<Slot>]) -> u64 {
    let (mut sum, mut out) = (0, vec![0; index.len()]);
    for i in 0..index.len() {
        let mut at = index[i] as usize;
        at ^= 1;
        sum += a[at]; // edit
    }
    for (i, at) in index.iter().enumerate().rev().step_by(3) {
        sum += a[*at as usize] * i as u64; // edit
    }
    for (cell, &at) in out.iter_mut().zip(index) {
        *cell = a[at as usize]; // edit
    }
    let mut i = 0;
    while i < index.len() {
        if index[i] > 0 {
            sum += a[index[i] as usize - 1]; // edit
        }
        i += 2;
    }
    for slot in boxes.iter() {
        sum += slot.count; // edit
    }
    for &at in index {
        let row = &a[at as usize / 4 * 4..][..4];
        for value in row {
            sum += value; // edit
        }
    }
    sum += index.iter().map(|&at| a[at as usize]).sum::<u64>(); // edit
    sum + out[7]
}

fn refused(a: &[u64], index: &[u32]) -> u64 {
    let (mut sum, mut state) = (0, 1);
    let map: HashMap<u32, u64> = index.iter().map(|&key| (key, 2)).collect();
    for _ in 0..index.len() {
        sum += a[next(&mut state)]; // SideEffect
    }
    for i in 0..1000 {
        sum += a[index[i] as usize]; // EarlyExit
        if i + 1 == index.len() {
            break;
        }
    }
    for key in index {
        sum += map[key]; // UnknownType
    }
    sum
}

fn unchecked(a: &[u64], index: &[u32]) -> u64 {
    let mut sum = 0;
    for i in 0..index.len() {
        unsafe {
            sum += *a.get_unchecked(*index.get_unchecked(i) as usize); // edit
        }
    }
    for i in 0..index.len() {
        let at = unsafe { *index.get_unchecked(i) };
        sum += a[at as usize]; // edit
    }
    unsafe {
        for i in 0..index.len() {
            sum += *a.get_unchecked(index[i] as usize); // edit
        }
    }
    sum
}

const fn constant(a: &[u64], index: &[u32]) -> u64 {
    let (mut sum, mut i) = (0, 0);
    while i < index.len() {
        sum += a[index[i] as usize]; // CompileTime
        i += 1;
    }
    sum
}

fn others(a: &[u64], index: &[u32]) -> u64 {
    let mut sum = constant(a, index) + unchecked(a, index);
    let slots: Vec<_> = index.iter().map(|&at| Slot { count: at.into() }).collect();
    for i in 0..slots.len() {
        let slot = &slots[i];
        sum += a[slot.count as usize]; // edit
    }
    for i in 0..100 {
        sum += a[(i * 1_000_000_007 % 256) as usize]; // edit
        sum += i;
    }
    let far = index.len() + sum as usize;
    let _ = far < 9 && index[far..].iter().map(|&at| a[at as usize]).sum::<u64>() > 0; // Conditional
    let (sender, receiver) = std::sync::mpsc::channel();
    index.iter().for_each(|&at| sender.send(at).unwrap());
    drop(sender);
    for at in receiver.iter() {
        sum += a[at as usize]; // NotCounted
    }
    index.iter().fold(sum, |sum, &at| sum + a[(at as u64 ^ sum) as usize % 256]) // Changes
}

fn main() {
    let index: Vec<u32> = (0..256).map(|i| i * 37 % 256).collect();
    let a: Vec<u64> = (0..256).map(|i| i * i).collect();
    let boxes: Vec<_> = a.iter().map(|&count| Box::new(Slot { count })).collect();
    let mut table = Table { slots: vec![Slot::default(); 100], total: 0 };
    table.add(&index);
    println!("{}", others(&a, &index));
    for &key in &index {
        table.total += table.bump(key) % 7;
    }
    println!("{} {} {}", edited(&a, &index, &boxes), refused(&a, &index), table.total);
}
