//! The local time zone.

/// How many seconds it was ahead of UTC at that time.
#[cfg(unix)]
pub fn offset(unix_seconds: i64) -> i64 {
    // SAFETY: the structure is plain data, and the call writes only to it.
    unsafe {
        let mut local: libc::tm = std::mem::zeroed();
        libc::localtime_r(&(unix_seconds as _), &mut local);
        local.tm_gmtoff as _
    }
}

#[cfg(not(unix))]
pub fn offset(_: i64) -> i64 {
    0
}
