//! Finds the data and the calling context of each sampled access.
//!
//! Threads note their allocations in `rings`, by the numbers of `call_sites`. The server plays them
//! into a `block_map` in step with the bursts, and falls back on `regions`. A burst's callers
//! follow from the `stack` at its end.

mod attribution;
mod block_map;
mod call_sites;
mod regions;
mod rings;
mod stack;
mod stack_window;

pub use block_map::BlockMap;
pub use rings::Ring;
pub use stack_window::StackWindow;

#[derive(Default)]
pub struct Tracker {
    blocks: BlockMap,
    call_sites: call_sites::CallSites,
    pub(super) regions: regions::Regions,
    pieces: Vec<attribution::Piece>,
    /// By site, as far as they have been looked at.
    call_lengths: Vec<Option<u8>>,
    seen_frames: stack::SeenFrames,
    /// Whether each return address leads out of a signal handler.
    sigreturns: rustc_hash::FxHashMap<u64, bool>,
}
