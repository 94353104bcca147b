//! Starts a command, holding it just before its `exec` until everything that watches it is in place.
//!
//! The child shares the recorder's memory until then, as with `vfork`. A forked copy would take
//! dozens of page faults that `getrusage` later shows as the program's.

use crate::RecordError;
use std::ffi::{CString, OsString, c_char, c_int, c_void};
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};
use std::time::Duration;

/// `execvp` needs room for a path, and for the arguments again if it falls back on the shell.
const STACK_BYTES: usize = 128 << 10;

struct Plan<'a> {
    arguments: &'a [*const c_char],
    /// Each descriptor, and the number that the program knows it by.
    redirections: &'a [(RawFd, RawFd)],
    announce: RawFd,
    gate: RawFd,
    opener: RawFd,
    errno: AtomicI32,
}

extern "C" fn child(plan: *mut c_void) -> c_int {
    // SAFETY: the plan outlives the child's use of this memory, since the thread that owns it is
    // suspended meanwhile. None of these calls allocates or takes a lock.
    unsafe {
        let plan = &*plan.cast::<Plan>();
        // So that it reads the end of the pipe if the recorder dies.
        libc::close(plan.opener);
        let (pid, mut verdict) = (libc::getpid(), 0u8);
        libc::write(plan.announce, (&raw const pid).cast(), 4);
        while libc::read(plan.gate, (&raw mut verdict).cast(), 1) < 0 {}
        if verdict == 1 {
            for &(from, to) in plan.redirections {
                libc::dup2(from, to);
            }
            memlens_os::inherited::restore();
            libc::execvp(plan.arguments[0], plan.arguments.as_ptr());
            plan.errno.store(*libc::__errno_location(), SeqCst);
        }
        libc::_exit(127)
    }
}

/// Calls `prepare` with the child's id, and returns that id once the program runs.
pub fn launch(
    command: &[OsString],
    redirections: &[(RawFd, RawFd)],
    prepare: impl FnOnce(u32) -> Result<(), RecordError> + Send,
) -> Result<u32, RecordError> {
    let refused = |message: &str| RecordError::Trace(message.into());
    let name = command.first().ok_or(refused("no command to record. Give one after `--`."))?;
    let words: Result<Vec<_>, _> =
        command.iter().map(|word| CString::new(word.as_bytes())).collect();
    let words = words.map_err(|_| refused("the command holds a NUL byte. Remove it."))?;
    let arguments: Vec<_> =
        words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
    let (mut announced, announce) = io::pipe().map_err(cannot_start)?;
    let (gate, mut opener) = io::pipe().map_err(cannot_start)?;
    // SAFETY: no handler is involved. An ignored SIGCHLD would discard the exit status.
    unsafe { libc::signal(libc::SIGCHLD, libc::SIG_DFL) };
    let plan = Plan {
        arguments: &arguments,
        redirections,
        announce: announce.as_raw_fd(),
        gate: gate.as_raw_fd(),
        opener: opener.as_raw_fd(),
        errno: AtomicI32::new(0),
    };
    let mut stack = vec![1u128; (STACK_BYTES + 8 * arguments.len()) / 16];
    let (cloned, prepared) = std::thread::scope(|scope| {
        let preparer = std::thread::Builder::new().spawn_scoped(scope, move || {
            let mut pid = [0; 4];
            announced.read_exact(&mut pid).map_err(cannot_start)?;
            let prepare = std::panic::AssertUnwindSafe(|| prepare(u32::from_ne_bytes(pid)));
            let outcome = std::panic::catch_unwind(prepare);
            let _ = opener.write_all(&[u8::from(matches!(outcome, Ok(Ok(()))))]);
            outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        });
        let preparer = preparer.map_err(cannot_start)?;
        let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
        let top = stack.as_mut_ptr_range().end.cast();
        // SAFETY: the child has a stack of its own, and this thread waits until it has left it.
        let pid = unsafe { libc::clone(child, top, flags, (&raw const plan).cast_mut().cast()) };
        let cloned = u32::try_from(pid).map_err(|_| io::Error::last_os_error());
        drop(announce);
        let prepared = preparer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        Ok::<_, RecordError>((cloned, prepared))
    })?;
    let pid = cloned.map_err(cannot_start)?;
    let started = prepared.and_then(|()| match plan.errno.load(SeqCst) {
        0 => Ok(pid),
        errno => Err(cannot_run(&name.to_string_lossy(), &io::Error::from_raw_os_error(errno))),
    });
    started.inspect_err(|_| _ = reap(pid))
}

fn cannot_start(cause: io::Error) -> RecordError {
    RecordError::Trace(format!(
        "cannot start a process: {cause}. Check the limits that `ulimit -a` shows."
    ))
}

fn cannot_run(name: &str, cause: &io::Error) -> RecordError {
    let (is_path, exists) = (name.contains('/'), std::path::Path::new(name).exists());
    RecordError::Trace(match (cause.kind(), is_path, exists) {
        (io::ErrorKind::NotFound, true, true) => format!(
            "cannot run `{name}`: the interpreter or dynamic loader that it names is missing. Check its first line, or `file {name}`."
        ),
        (io::ErrorKind::NotFound, true, false) => {
            format!("command `{name}` not found. Check the path, or build it first.")
        }
        (io::ErrorKind::NotFound, false, true) => format!(
            "command `{name}` not found in PATH. For the one in this directory, write `./{name}`."
        ),
        (io::ErrorKind::NotFound, false, false) => {
            format!("command `{name}` not found in PATH. Check its spelling, or give its path.")
        }
        _ => format!("cannot run `{name}`: {cause}. Check that it runs without memlens."),
    })
}

/// Whether the child has ended within the time. It stays unreaped, so that its id stays its own.
pub fn ends_within(pid: u32, time: Duration) -> bool {
    // SAFETY: the structures are plain data, and the calls write only to them. Before Linux 5.3
    // there is no descriptor, and `poll` just sleeps.
    unsafe {
        let process = libc::syscall(libc::SYS_pidfd_open, pid, 0) as RawFd;
        let mut end = libc::pollfd { fd: process, events: libc::POLLIN, revents: 0 };
        libc::poll(&mut end, 1, time.as_micros().div_ceil(1000) as c_int);
        libc::close(process);
        let mut info: libc::siginfo_t = std::mem::zeroed();
        let flags = libc::WEXITED | libc::WNOWAIT | libc::WNOHANG;
        libc::waitid(libc::P_PID, pid, &mut info, flags) != 0 || info.si_pid() != 0
    }
}

/// The child's status as a shell gives it, and what it and the children that it waited for used.
pub fn reap(pid: u32) -> Option<(i32, libc::rusage)> {
    while !ends_within(pid, Duration::from_millis(100)) {}
    // SAFETY: `rusage` is plain data, and the call writes only to its two arguments.
    let (status, usage) = unsafe {
        let (mut status, mut usage) = (0, std::mem::zeroed());
        (libc::wait4(pid as i32, &mut status, 0, &mut usage) > 0).then_some((status, usage))?
    };
    let killed = libc::WIFSIGNALED(status);
    Some((if killed { 128 + libc::WTERMSIG(status) } else { libc::WEXITSTATUS(status) }, usage))
}
