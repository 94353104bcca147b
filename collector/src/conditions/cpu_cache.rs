//! Empties the processors' caches. No unprivileged instruction does that, so each processor fills
//! its caches with a buffer and then flushes the buffer's lines.

use super::ConditionError;

const LINE_BYTES: usize = 64;
/// Bounds on the buffer, since VMs misreport their caches.
const BUFFER_BYTES: std::ops::RangeInclusive<usize> = 64 << 20..=1 << 30;

/// Returns how many processors were flushed.
pub fn flush_cpu_caches() -> Result<usize, ConditionError> {
    let processors = processors::allowed();
    let largest = |cpu: &usize| caches(*cpu).map(|cache| cache.bytes).max();
    let largest = processors.iter().filter_map(largest).max().unwrap_or(0);
    let bytes = (2 * largest).clamp(*BUFFER_BYTES.start(), *BUFFER_BYTES.end());
    let lacking = |what: String| ConditionError(format!("cannot flush the caches without {what}"));
    let mut buffer = Vec::new();
    buffer
        .try_reserve_exact(bytes)
        .map_err(|_| lacking(format!("{} MiB of memory", bytes >> 20)))?;
    buffer.resize(bytes, 0u8);
    let mut flushed = std::collections::HashSet::new();
    std::thread::scope(|scope| {
        // On a thread of its own, so that the caller stays unpinned.
        let thread = std::thread::Builder::new().spawn_scoped(scope, || {
            for &cpu in &processors {
                processors::pin(cpu);
                // A cache that is shared with a processor before this one is empty already.
                let new = caches(cpu).filter(|cache| flushed.insert(cache.identity.clone()));
                let own = new.map(|cache| 4 * cache.bytes).max();
                let known = caches(cpu).next().is_some();
                sweep(&mut buffer[..own.unwrap_or(if known { 0 } else { bytes }).min(bytes)]);
            }
        });
        thread
            .map(|_| processors.len())
            .map_err(|cause| lacking(format!("another thread: {cause}")))
    })
}

struct Cache {
    bytes: usize,
    /// The same for all processors that share it.
    identity: (usize, String),
}

fn caches(cpu: usize) -> impl Iterator<Item = Cache> {
    (0..).map_while(move |index| {
        let directory = format!("/sys/devices/system/cpu/cpu{cpu}/cache/index{index}");
        let read = |name: &str| std::fs::read_to_string(format!("{directory}/{name}")).ok();
        let kib: usize = read("size")?.trim().strip_suffix('K')?.parse().ok()?;
        Some(Cache { bytes: kib << 10, identity: (index, read("shared_cpu_list")?) })
    })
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

#[cfg(target_os = "linux")]
mod processors {
    const SET_BYTES: usize = size_of::<libc::cpu_set_t>();

    pub fn allowed() -> Vec<usize> {
        // SAFETY: the set is plain data, and every index lies within it.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::sched_getaffinity(0, SET_BYTES, &mut set);
            (0..8 * SET_BYTES).filter(|&cpu| libc::CPU_ISSET(cpu, &set)).collect()
        }
    }

    pub fn pin(cpu: usize) {
        // SAFETY: the set is plain data, and the index came from one like it.
        unsafe {
            let mut set = std::mem::zeroed();
            libc::CPU_SET(cpu, &mut set);
            libc::sched_setaffinity(0, SET_BYTES, &set);
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod processors {
    pub fn allowed() -> Vec<usize> {
        vec![0]
    }

    pub fn pin(_: usize) {}
}
