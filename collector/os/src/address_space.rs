//! What `ulimit -v` leaves. DuckDB crashes if a thread's stack or one of its small blocks is refused,
//! so it is kept well away from the limit.

/// The bytes that the process may still map. `None` if there is no limit.
#[cfg(target_os = "linux")]
pub fn address_space_left() -> Option<u64> {
    let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
    // SAFETY: the call writes only to `limit`.
    unsafe { libc::getrlimit(libc::RLIMIT_AS, &mut limit) };
    if limit.rlim_cur == libc::RLIM_INFINITY {
        return None;
    }
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let size = status.lines().find_map(|line| line.strip_prefix("VmSize:")?.strip_suffix("kB"));
    let kilobytes: u64 = size.and_then(|size| size.trim().parse().ok()).unwrap_or(0);
    Some(limit.rlim_cur.saturating_sub(kilobytes << 10))
}

#[cfg(not(target_os = "linux"))]
pub fn address_space_left() -> Option<u64> {
    None
}
