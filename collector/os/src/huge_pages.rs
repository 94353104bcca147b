//! An allocator that asks for huge pages for large blocks.
//!
//! Saving a large program's run fills hundreds of megabytes once, so with small pages a third of
//! the time goes to faults. Most systems give huge pages only to those who ask.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ptr::null_mut;

const PAGE: usize = 4 << 10;
const HUGE_PAGE: usize = 2 << 20;

/// Gives each large block a mapping of its own, and leaves the others to the system's allocator.
pub struct HugePages;

fn is_large(size: usize, align: usize) -> bool {
    size >= HUGE_PAGE && align <= PAGE
}

/// The kernel aligns a mapping to huge pages if its length is a multiple of them. It cannot
/// overflow, because no block is larger than `isize::MAX`.
fn length(size: usize) -> usize {
    size.next_multiple_of(HUGE_PAGE)
}

/// Zeroed memory, or null.
fn map(size: usize) -> *mut u8 {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping overlaps nothing, and the advice changes no contents. Where
    // it is refused, the block has small pages.
    unsafe {
        let block = libc::mmap(null_mut(), length(size), access, flags, -1, 0);
        if block == libc::MAP_FAILED {
            return null_mut();
        }
        libc::madvise(block, length(size), libc::MADV_HUGEPAGE);
        block.cast()
    }
}

// SAFETY: a block's layout, which callers must repeat, tells who made it. A mapping is aligned to
// a page, holds at least the size asked for, and belongs to one block until that is freed.
unsafe impl GlobalAlloc for HugePages {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_large(layout.size(), layout.align()) {
            return map(layout.size());
        }
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_large(layout.size(), layout.align()) {
            return map(layout.size());
        }
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the block goes back, whole, to where it came from.
        unsafe {
            if is_large(layout.size(), layout.align()) {
                libc::munmap(block.cast(), length(layout.size()));
            } else {
                System.dealloc(block, layout);
            }
        }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let (old, align) = (layout.size(), layout.align());
        // SAFETY: the caller owns `old` bytes at `block`, and promises that `size` makes a valid
        // layout. On failure each arm leaves the block as it was.
        unsafe {
            match (is_large(old, align), is_large(size, align)) {
                (false, false) => System.realloc(block, layout, size),
                (true, true) => {
                    let moved =
                        libc::mremap(block.cast(), length(old), length(size), libc::MREMAP_MAYMOVE);
                    if moved == libc::MAP_FAILED { null_mut() } else { moved.cast() }
                }
                _ => {
                    let new = self.alloc(Layout::from_size_align_unchecked(size, align));
                    if !new.is_null() {
                        new.copy_from_nonoverlapping(block, old.min(size));
                        self.dealloc(block, layout);
                    }
                    new
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[global_allocator]
    static ALLOCATOR: HugePages = HugePages;

    #[test]
    fn contents_survive_growing_and_shrinking_across_the_threshold() {
        let byte = |at: usize| (at % 251) as u8;
        let mut bytes: Vec<u8> = Vec::new();
        for size in [9, HUGE_PAGE - 1, HUGE_PAGE, 3 * HUGE_PAGE + 1, HUGE_PAGE + 1, HUGE_PAGE - 1] {
            bytes.truncate(size);
            bytes.reserve_exact(size - bytes.len());
            bytes.extend((bytes.len()..size).map(byte));
            bytes.shrink_to_fit();
            assert!(bytes.iter().copied().eq((0..size).map(byte)), "{size}");
        }
    }

    #[test]
    fn a_refusal_leaves_the_block_as_it_was() {
        let mut bytes = vec![0u8; HUGE_PAGE];
        assert!(bytes.try_reserve(1 << 60).is_err());
        assert!(Vec::<u8>::new().try_reserve(std::hint::black_box(1 << 60)).is_err());
        assert!(bytes.iter().all(|&byte| byte == 0));
    }
}
