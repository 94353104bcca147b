//! Why a program cannot be traced.

use memlens_os::launch::LaunchError;
use std::io;

/// Names the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Launch(#[from] LaunchError),
    #[error(
        "{program} is {kind}, and the tracer runs only x86-64 Linux programs. Build it for x86-64 (with gcc, `-m64`)."
    )]
    Foreign { program: String, kind: &'static str },
    #[error(
        "the tracer needs SSE 4.2, which this processor lacks. In a VM, pass the host's CPU model through."
    )]
    OldProcessor,
    #[error(
        "/proc is missing, or belongs to another PID namespace. Mount it here: `mount -t proc proc /proc`."
    )]
    NoProc,
    #[error(
        "`{0}` is setuid, setgid or has capabilities, which the kernel withholds under ptrace. Record as root, or record a plain copy of it."
    )]
    Privileged(String),
    #[error("ptrace is forbidden here: {cause}. {remedy}")]
    Forbidden { cause: io::Error, remedy: &'static str },
    #[error("cannot attach to process {pid} with ptrace: {cause}. {remedy}")]
    Attach { pid: u32, cause: io::Error, remedy: String },
    #[error(
        "process {pid} cannot be traced, because {reason}. `--source none` can watch it from outside."
    )]
    Refused { pid: u32, reason: String },
    #[error(transparent)]
    Observer(Box<dyn std::error::Error + Send + Sync>),
}
