//! Starts a command under ptrace, or attaches to a process, and explains why if that fails.

use super::restrictions;
use crate::space::gains_privileges;
use crate::{Error, Options};
use memlens_os::launch::{Invocation, LaunchError};
use memlens_os::procfs::{self, Status};
use memlens_os::ptrace;
use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, PipeReader, Read, Write};
use std::path::Path;

impl From<LaunchError> for Error {
    fn from(error: LaunchError) -> Self {
        Self(error.to_string())
    }
}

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

fn refuse_foreign(path: &Path, shown: &str) -> Result<(), Error> {
    foreign_kind(path).map_or(Ok(()), |kind| {
        Err(Error(format!("{shown} is {kind}, and the tracer runs only x86-64 Linux programs. Build it for x86-64 (with gcc, `-m64`).")))
    })
}

pub fn check_system() -> Result<(), Error> {
    if !std::is_x86_feature_detected!("sse4.2") {
        return Err(Error("the tracer needs SSE 4.2, which this processor lacks. In a VM, pass the host's CPU model through.".into()));
    }
    // That of another PID namespace would show other processes under our children's ids.
    if fs::read_link("/proc/self").ok() != Some(std::process::id().to_string().into()) {
        return Err(Error("/proc is missing, or belongs to another PID namespace. Mount it here: `mount -t proc proc /proc`.".into()));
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
    refuse_foreign(path, &format!("`{name}`"))?;
    if gains_privileges(path) {
        return Err(Error(format!(
            "`{name}` is setuid, setgid or has capabilities, which the kernel withholds under ptrace. Record as root, or record a plain copy of it."
        )));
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
    let forbidden =
        |cause| Error(format!("ptrace is forbidden here: {cause}. {}", ptrace_remedy()));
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

pub fn refused(pid: u32, reason: &str) -> Error {
    Error(format!(
        "process {pid} cannot be traced, because {reason}. `--source none` can watch it from outside."
    ))
}

/// Returns the process's id and its threads, which go on running. So many of its seccomp filters
/// are known to be harmless.
pub fn attach(any_thread: u32, harmless_filters: u32) -> Result<(u32, Vec<u32>), Error> {
    let missing = || Error::from(LaunchError::NoProcess(any_thread));
    let status = Status::of(any_thread).ok_or_else(missing)?;
    let pid = status.number("Tgid").ok_or_else(missing)?;
    refuse_foreign(Path::new(&format!("/proc/{pid}/exe")), &format!("process {pid}"))?;
    let refusal = |thread| restrictions::refusal(&Status::of(thread)?, harmless_filters);
    if let Some(reason) = procfs::threads(pid).into_iter().find_map(refusal) {
        return Err(refused(pid, reason));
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
    Err(failure.map_or_else(missing, |cause| {
        Error(format!("cannot attach to process {pid} with ptrace: {cause}. {remedy}"))
    }))
}
