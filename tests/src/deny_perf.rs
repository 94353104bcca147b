//! With `MEMLENS_DENY_PERF=1`, tests and benchmarks run with perf_event denied, as most users have it.

use libc::*;

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = deny;

pub fn denies_perf() -> bool {
    std::env::var_os("MEMLENS_DENY_PERF").is_some_and(|value| value == "1")
}

/// Threads and children inherit the filter.
extern "C" fn deny() {
    if !denies_perf() {
        return;
    }
    let rule = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut rules = [
        rule(BPF_LD | BPF_W | BPF_ABS, 0, 0),
        rule(BPF_JMP | BPF_JEQ | BPF_K, 1, SYS_perf_event_open as u32),
        rule(BPF_RET | BPF_K, 0, SECCOMP_RET_ERRNO | EACCES as u32),
        rule(BPF_RET | BPF_K, 0, SECCOMP_RET_ALLOW),
    ];
    let filter = sock_fprog { len: rules.len() as u16, filter: rules.as_mut_ptr() };
    // SAFETY: the filter is valid for the calls. Root need not give up set-user-id programs for it.
    unsafe {
        if prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) != 0 {
            prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
        }
    }
}
