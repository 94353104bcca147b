//! What `ulimit -v` leaves. DuckDB crashes if a thread's stack or one of its small blocks is refused,
//! so it is kept well away from the limit.

/// The bytes that the process may still map. `None` if there is no limit.
#[cfg(target_os = "linux")]
pub fn address_space_left() -> Option<u64> {
    let limit = crate::limits::soft(0, libc::RLIMIT_AS)?;
    let used = crate::procfs::Status::own().and_then(|status| status.bytes("VmSize"));
    Some(limit.saturating_sub(used.unwrap_or(0)))
}

#[cfg(not(target_os = "linux"))]
pub fn address_space_left() -> Option<u64> {
    None
}
