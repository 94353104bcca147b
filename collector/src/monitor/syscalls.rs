//! The system calls that matter to I/O, and the names of the common ones.

use super::bpf::layout::call::*;
use libc::*;

// The `libc` crate lacks these two on some targets.
const SENDFILE: c_long = if cfg!(target_arch = "x86_64") { 40 } else { 71 };
const FADVISE: c_long = if cfg!(target_arch = "x86_64") { 221 } else { 223 };

pub const KINDS: &[(c_long, u32)] = &[
    (SYS_read, READS),
    (SYS_readv, READS),
    (SYS_pread64, READS | POSITIONED),
    (SYS_preadv, READS | POSITIONED),
    (SYS_preadv2, READS | POSITIONED),
    (SYS_copy_file_range, READS),
    (SYS_write, WRITES | FLAT),
    (SYS_writev, WRITES | GATHERS),
    (SYS_pwrite64, WRITES | POSITIONED),
    (SYS_pwritev, WRITES | POSITIONED),
    (SYS_pwritev2, WRITES | POSITIONED),
    (SYS_readahead, NAMES_FILE),
    (SYS_splice, NAMES_FILE),
    (FADVISE, NAMES_FILE),
    (SYS_mmap, MAPS_FILE),
    (SYS_exit, EXITS),
    (SYS_exit_group, EXITS),
];

pub fn kind(number: u32) -> u32 {
    KINDS.iter().find(|(known, _)| *known == number as c_long).map_or(0, |(_, kind)| *kind)
}

macro_rules! named {
    ($($constant:ident)*) => { &[$(($constant, stringify!($constant))),*] };
}

#[cfg(any(target_arch = "x86_64", target_arch = "aarch64"))]
const COMMON: &[(c_long, &str)] = named! {
    SYS_accept SYS_accept4 SYS_bind SYS_brk SYS_chdir SYS_clock_gettime SYS_clock_nanosleep
    SYS_clone SYS_clone3 SYS_close SYS_connect SYS_copy_file_range SYS_dup SYS_dup3 SYS_epoll_ctl
    SYS_epoll_pwait SYS_execve SYS_exit SYS_exit_group SYS_faccessat SYS_fallocate SYS_fcntl
    SYS_fdatasync SYS_flock SYS_fstat SYS_fstatfs SYS_fsync SYS_ftruncate SYS_futex SYS_getcwd
    SYS_getdents64 SYS_getegid SYS_geteuid SYS_getgid SYS_getpid SYS_getppid SYS_getrandom
    SYS_getrusage SYS_gettid SYS_getuid SYS_io_getevents SYS_io_submit SYS_io_uring_enter
    SYS_io_uring_setup SYS_ioctl SYS_kill SYS_listen SYS_lseek SYS_madvise SYS_mbind
    SYS_memfd_create SYS_mincore SYS_mkdirat SYS_mlock SYS_mlockall SYS_mmap SYS_mprotect
    SYS_mremap SYS_msync SYS_munlock SYS_munmap SYS_nanosleep SYS_newfstatat SYS_openat SYS_pipe2
    SYS_ppoll SYS_prctl SYS_pread64 SYS_preadv SYS_preadv2 SYS_prlimit64 SYS_pselect6 SYS_pwrite64
    SYS_pwritev SYS_pwritev2 SYS_read SYS_readahead SYS_readlinkat SYS_readv SYS_recvfrom
    SYS_recvmsg SYS_rseq SYS_rt_sigaction SYS_rt_sigprocmask SYS_rt_sigreturn SYS_sched_getaffinity
    SYS_sched_setaffinity SYS_sched_yield SYS_sendmsg SYS_sendto SYS_set_robust_list
    SYS_set_tid_address SYS_sigaltstack SYS_socket SYS_splice SYS_statfs SYS_statx SYS_sysinfo
    SYS_tgkill SYS_uname SYS_unlinkat SYS_wait4 SYS_waitid SYS_write SYS_writev
};
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
const COMMON: &[(c_long, &str)] = named! {};

#[cfg(target_arch = "x86_64")]
const OLD: &[(c_long, &str)] = named! {
    SYS_access SYS_arch_prctl SYS_dup2 SYS_epoll_wait SYS_fork SYS_lstat SYS_mkdir SYS_open
    SYS_pipe SYS_poll SYS_readlink SYS_rename SYS_select SYS_stat SYS_unlink SYS_vfork
};
#[cfg(not(target_arch = "x86_64"))]
const OLD: &[(c_long, &str)] = named! {};

pub fn name(number: u16) -> String {
    let mut all = COMMON.iter().chain(OLD).chain(&[(SENDFILE, "sendfile"), (FADVISE, "fadvise64")]);
    match all.find(|(known, _)| *known == number as c_long) {
        Some((_, name)) => name.trim_start_matches("SYS_").into(),
        None => format!("syscall {number}"),
    }
}
