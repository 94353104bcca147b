//! Starts a command under ptrace, or attaches to a process, and explains why if that fails.

use super::restrictions;
use crate::setuid::gains_privileges;
use crate::x86::abi::has_needed_instructions;
use crate::{Error, Options};
use memlens_os::launch::{Invocation, LaunchError};
use memlens_os::procfs::{self, Status};
use memlens_os::ptrace;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, PipeReader, Read, Write};
use std::path::Path;

pub struct Child<'a> {
    pub pid: u32,
    invocation: Invocation<'a>,
    /// Yields an errno if the `exec` failed.
    failure: PipeReader,
}

impl Child<'_> {
    /// To be asked once the child has ended.
    pub fn exec_error(&mut self) -> Option<Error> {
        let mut errno = [0; 4];
        self.failure.read_exact(&mut errno).ok()?;
        Some(self.invocation.failure(i32::from_ne_bytes(errno)).into())
    }
}

/// What kind of program this is, if not one for x86-64 Linux.
fn foreign_kind(path: &Path) -> Option<&'static str> {
    let mut header = [0; 20];
    File::open(path).ok()?.read_exact(&mut header).ok()?;
    match header {
        [0x7f, b'E', b'L', b'F', class, .., low, high] => {
            match (class, u16::from_le_bytes([low, high])) {
                (2, libc::EM_X86_64) => None,
                (1, libc::EM_386 | libc::EM_X86_64) => Some("a 32-bit x86 program"),
                (_, libc::EM_AARCH64) => Some("a program for another architecture (AArch64)"),
                _ => Some("a program for another architecture"),
            }
        }
        [b'M', b'Z', ..] => Some("a Windows program"),
        [0xcf, 0xfa, 0xed, 0xfe, ..] | [0xca, 0xfe, 0xba, 0xbe, ..] => {
            Some("a macOS program or a Java class")
        }
        _ => None,
    }
}

fn refuse_foreign(path: &Path, program: String) -> Result<(), Error> {
    foreign_kind(path).map_or(Ok(()), |kind| Err(Error::Foreign { program, kind }))
}

pub fn check_system() -> Result<(), Error> {
    if !has_needed_instructions() {
        return Err(Error::OldProcessor);
    }
    // That of another PID namespace would show other processes under our children's ids.
    if !procfs::is_of_own_namespace() {
        return Err(Error::NoProc);
    }
    Ok(())
}

/// `prepare` gets the child's id before the command is executed.
pub fn launch<'a>(
    command: &[OsString],
    options: &'a Options,
    prepare: impl FnOnce(u32) -> Result<(), Error>,
) -> Result<Child<'a>, Error> {
    let invocation = Invocation::new(command, &options.redirections)?;
    let Invocation { name, path, .. } = &invocation;
    refuse_foreign(path, format!("`{name}`"))?;
    if gains_privileges(path) {
        return Err(Error::Privileged(name.to_string()));
    }
    let (failure, mut report) = io::pipe().map_err(LaunchError::Start)?;
    let pid = fork_traced(prepare, || {
        let errno = invocation.execute(options.before_exec);
        let _ = report.write(&errno.to_ne_bytes());
    })?;
    Ok(Child { pid, invocation, failure })
}

/// Runs `body`, which must be async-signal-safe, in a child that is already traced.
fn fork_traced(
    prepare: impl FnOnce(u32) -> Result<(), Error>,
    body: impl FnOnce(),
) -> Result<u32, Error> {
    let (mut gate, mut opener) = io::pipe().map_err(LaunchError::Start)?;
    // SAFETY: the child makes only async-signal-safe calls, and never returns.
    let pid = unsafe { libc::fork() };
    if pid == 0 {
        drop(opener);
        if gate.read_exact(&mut [0]).is_ok() {
            body();
        }
        // SAFETY: ends the child without running anything of the parent's.
        unsafe { libc::_exit(127) }
    }
    let pid = u32::try_from(pid).map_err(|_| LaunchError::Start(io::Error::last_os_error()))?;
    let forbidden = |cause| Error::Forbidden { cause, remedy: ptrace_remedy() };
    if let Err(error) = prepare(pid).and_then(|()| ptrace::seize(pid).map_err(forbidden)) {
        drop(opener);
        ptrace::wait(pid);
        return Err(error);
    }
    opener.write_all(&[1]).map_err(LaunchError::Start)?;
    Ok(pid)
}

fn ptrace_remedy() -> &'static str {
    let traced = Status::own()
        .and_then(|status| status.number("TracerPid"))
        .is_some_and(|pid: u32| pid != 0);
    match procfs::ptrace_scope() {
        _ if traced => "Run memlens outside the debugger or strace.",
        2 => "Run `sudo sysctl kernel.yama.ptrace_scope=1`, or record as root.",
        3 => "kernel.yama.ptrace_scope is 3: set it to 1 in /etc/sysctl.d and reboot.",
        _ => {
            "In a container, start it with `--cap-add SYS_PTRACE`; elsewhere, look for a seccomp filter or a security policy that denies ptrace."
        }
    }
}

/// Whether this process may trace its own children.
pub fn probe_ptrace() -> Result<(), Error> {
    check_system()?;
    let pid = fork_traced(|_| Ok(()), || {})?;
    while ptrace::wait(pid).is_some_and(|event| !matches!(event, ptrace::Event::Ended(_))) {
        let _ = ptrace::order(ptrace::Order::Detach, pid, 0);
    }
    Ok(())
}

/// Returns the process's id and its threads, which go on running. So many of its seccomp filters
/// are known to be harmless.
pub fn attach(any_thread: u32, harmless_filters: u32) -> Result<(u32, Vec<u32>), Error> {
    let missing = || Error::from(LaunchError::NoProcess(any_thread));
    let status = Status::of(any_thread).ok_or_else(missing)?;
    let pid = status.number("Tgid").ok_or_else(missing)?;
    refuse_foreign(&procfs::path(pid, "exe"), format!("process {pid}"))?;
    let refusal = |thread| restrictions::refusal(&Status::of(thread)?, harmless_filters);
    if let Some(reason) = procfs::threads(pid).into_iter().find_map(refusal) {
        return Err(Error::Refused { pid, reason: reason.into() });
    }
    let (mut seized, mut tried, mut failure) = (Vec::new(), std::collections::HashSet::new(), None);
    // Threads born to a seized one are attached by the kernel; others are caught on the next round.
    loop {
        let new: Vec<u32> =
            procfs::threads(pid).into_iter().filter(|&thread| tried.insert(thread)).collect();
        let before = seized.len();
        for thread in new {
            match ptrace::seize(thread) {
                Ok(()) => seized.push(thread),
                Err(cause) => failure = Some(cause),
            }
        }
        if seized.len() == before {
            break;
        }
    }
    if !seized.is_empty() {
        return Ok((pid, seized));
    }
    let remedy = match status.number::<u32>("TracerPid") {
        Some(tracer @ 1..) => format!("Process {tracer} is already tracing it; end that first."),
        _ if procfs::ptrace_scope() == 1 => {
            "Run `sudo sysctl kernel.yama.ptrace_scope=0`, or record as root.".into()
        }
        _ => format!("Record as its owner or as root. {}", ptrace_remedy()),
    };
    Err(failure.map_or_else(missing, |cause| Error::Attach { pid, cause, remedy }))
}
