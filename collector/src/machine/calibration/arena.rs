//! Fresh memory on pages of a chosen size.

use std::io;

const HUGE_PAGE_WORDS: usize = (2 << 20) / 8;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pages {
    Small,
    /// Where the system grants them.
    Huge,
}

pub struct Arena {
    words: Vec<u64>,
    start: usize,
    length: usize,
}

impl Arena {
    /// Also returns the nanoseconds that it took to touch all of it for the first time.
    pub fn new(bytes: usize, pages: Pages) -> io::Result<(Self, f64)> {
        let length = bytes / 8;
        let mut words: Vec<u64> = Vec::new();
        words.try_reserve_exact(length + HUGE_PAGE_WORDS).map_err(io::Error::other)?;
        let start = words.as_ptr().align_offset(HUGE_PAGE_WORDS * 8).min(HUGE_PAGE_WORDS);
        advise(&mut words.spare_capacity_mut()[start..start + length], pages);
        let began = std::time::Instant::now();
        for page in words.spare_capacity_mut()[start..start + length].chunks_mut(4096 / 8) {
            std::hint::black_box(page[0].write(1));
        }
        let touching = began.elapsed().as_nanos() as f64;
        words.resize(start + length, 1);
        Ok((Self { words, start, length }, touching))
    }

    pub fn words(&mut self) -> &mut [u64] {
        &mut self.words[self.start..self.start + self.length]
    }
}

#[cfg(target_os = "linux")]
fn advise(memory: &mut [std::mem::MaybeUninit<u64>], pages: Pages) {
    let advice = if pages == Pages::Huge { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
    // SAFETY: the range is ours alone, and this advice leaves its contents as they are. A refusal
    // leaves the default page size, which the measurements allow for.
    unsafe { libc::madvise(memory.as_mut_ptr().cast(), size_of_val(memory), advice) };
}

#[cfg(not(target_os = "linux"))]
fn advise(_memory: &mut [std::mem::MaybeUninit<u64>], _pages: Pages) {}
