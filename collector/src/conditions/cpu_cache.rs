//! Empties the processors' caches. No unprivileged instruction does that, so each processor fills
//! its caches with a buffer and then flushes the buffer's lines.

use super::error::ConditionError;
use memlens_os::processors::{allowed, caches, run_on};

const LINE_BYTES: usize = 64;
/// Bounds on the buffer, since VMs misreport their caches.
const BUFFER_BYTES: std::ops::RangeInclusive<usize> = 64 << 20..=1 << 30;

/// Returns how many processors were flushed.
pub fn flush_cpu_caches() -> Result<usize, ConditionError> {
    let processors = allowed();
    let largest = |cpu: &usize| caches(*cpu).map(|cache| cache.bytes as usize).max();
    let largest = processors.iter().filter_map(largest).max().unwrap_or(0);
    let bytes = (2 * largest).clamp(*BUFFER_BYTES.start(), *BUFFER_BYTES.end());
    let mut buffer = Vec::new();
    buffer.try_reserve_exact(bytes).map_err(|_| ConditionError::NoBuffer(bytes))?;
    buffer.resize(bytes, 0u8);
    let mut flushed = std::collections::HashSet::new();
    for &cpu in &processors {
        // A cache that is shared with a processor before this one is empty already.
        let new = caches(cpu).filter(|cache| flushed.insert(cache.identity.clone()));
        let own = new.map(|cache| 4 * cache.bytes as usize).max();
        let known = caches(cpu).next().is_some();
        let length = own.unwrap_or(if known { 0 } else { bytes }).min(bytes);
        run_on(cpu, || sweep(&mut buffer[..length]));
    }
    Ok(processors.len())
}

fn sweep(buffer: &mut [u8]) {
    // Twice, since a cache may keep old lines against data that is used only once.
    for _ in 0..2 {
        buffer.iter_mut().step_by(LINE_BYTES).for_each(|byte| *byte = byte.wrapping_add(1));
        std::hint::black_box(&mut *buffer);
    }
    buffer.iter().step_by(LINE_BYTES).for_each(flush_line);
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}

#[cfg(target_arch = "x86_64")]
fn flush_line(byte: &u8) {
    // SAFETY: the address is mapped, and every x86-64 processor has the instruction.
    unsafe { std::arch::x86_64::_mm_clflush(byte) };
}

#[cfg(target_arch = "aarch64")]
fn flush_line(byte: &u8) {
    // SAFETY: the address is mapped, and the instruction changes no data.
    unsafe { std::arch::asm!("dc civac, {}", in(reg) byte, options(nostack, preserves_flags)) };
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn flush_line(_: &u8) {}
