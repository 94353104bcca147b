//! Keeps the memory of different processes apart, by a number above the bits of an address.

use rustc_hash::FxHashMap;

pub const LINE_BITS: u32 = memlens_rows::LINE_BYTES.ilog2();
const ADDRESS_BITS: u32 = 47;

#[derive(Debug, Clone, Copy)]
pub struct Space(u64);

impl Space {
    pub fn place(self, address: u64) -> u64 {
        self.0 | address & ((1 << ADDRESS_BITS) - 1)
    }
}

#[derive(Default)]
pub struct Spaces(FxHashMap<u32, Space>);

impl Spaces {
    /// The numbers leave the top bits clear, so that differences and ends of ranges cannot
    /// overflow. They come round again after 32,768 processes.
    pub fn of(&mut self, pid: u32) -> Space {
        let next = self.0.len() as u64 % (1 << 15);
        *self.0.entry(pid).or_insert(Space(next << ADDRESS_BITS))
    }
}

pub fn line_key(address: u64) -> u64 {
    address >> LINE_BITS
}
