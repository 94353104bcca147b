//! A process's resource limits. Process 0 is the recorder.

/// Sets the limits if `new` is given, and returns those from before.
fn exchange(pid: u32, resource: u32, new: Option<&libc::rlimit>) -> Option<libc::rlimit> {
    let mut old = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    let new = new.map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: both pointers are valid or null.
    (unsafe { libc::prlimit(pid as i32, resource, new, &mut old) } == 0).then_some(old)
}

/// `None` if there is none.
pub fn soft(pid: u32, resource: u32) -> Option<u64> {
    Some(exchange(pid, resource, None)?.rlim_cur).filter(|&limit| limit != libc::RLIM_INFINITY)
}

/// `None` asks for the hard limit. Returns the soft limit from before.
pub fn set_descriptors(pid: u32, soft: Option<u64>) -> Option<u64> {
    let old = exchange(pid, libc::RLIMIT_NOFILE, None)?;
    let new = libc::rlimit { rlim_cur: soft.unwrap_or(old.rlim_max), ..old };
    exchange(pid, libc::RLIMIT_NOFILE, Some(&new));
    Some(old.rlim_cur)
}
