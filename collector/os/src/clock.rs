//! The clock that the kernel's events, the recorder and any later recorder read alike.

use std::time::{SystemTime, UNIX_EPOCH};

/// `CLOCK_MONOTONIC`.
#[cfg(target_os = "linux")]
pub fn now() -> std::time::Duration {
    rustix::time::clock_gettime(rustix::time::ClockId::Monotonic).try_into().unwrap_or_default()
}

#[cfg(target_os = "linux")]
pub fn now_ns() -> u64 {
    now().as_nanos() as u64
}

/// What [`now_ns`] gave at an earlier instant.
#[cfg(target_os = "linux")]
pub fn ns_at(instant: std::time::Instant) -> u64 {
    now_ns() - instant.elapsed().as_nanos() as u64
}

/// `CLOCK_MONOTONIC_RAW`, which Tracy's clients may use. Zero on other systems.
pub fn raw_ns() -> i64 {
    #[cfg(target_os = "linux")]
    let time = rustix::time::clock_gettime(rustix::time::ClockId::MonotonicRaw).try_into().ok();
    #[cfg(not(target_os = "linux"))]
    let time = None;
    time.map_or(0, |time: std::time::Duration| time.as_nanos() as i64)
}

/// Zero for a time before 1970.
pub fn unix_ns(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_nanos() as i64)
}
