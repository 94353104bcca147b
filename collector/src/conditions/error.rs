//! Why a condition for a run cannot be had.

use std::io;
use std::path::PathBuf;

const CGROUP_REMEDY: &str = "Run as root, or in a cgroup of your own: \
    `systemd-run --user --scope -p Delegate=yes memlens ...`.";

/// Names the cause and the next step.
#[derive(Debug, thiserror::Error)]
pub enum ConditionError {
    #[error("cannot flush the caches without {} MiB of memory", .0 >> 20)]
    NoBuffer(usize),
    #[error("cannot limit memory: no cgroup file system with a memory controller is mounted")]
    NoCgroups,
    #[error(
        "cannot limit memory: the cgroup {0} has other processes or no memory controller, and none \
        above it gives that controller to its children. In a container, set the container's limit \
        instead."
    )]
    NoController(PathBuf),
    #[error("cannot limit memory with a cgroup in {0}: {1}. {remedy}", remedy = remedy(.1))]
    CreateCgroup(PathBuf, io::Error),
    #[error("cannot enter the cgroup {0}: {1}. {CGROUP_REMEDY}")]
    EnterCgroup(PathBuf, io::Error),
    #[error("cannot evict {0}: {1}")]
    Evict(PathBuf, EvictionError),
    #[error(
        "cannot write {0}: {1}. Run it as root and outside a container, or name the files to evict."
    )]
    DropCaches(PathBuf, io::Error),
}

fn remedy(cause: &io::Error) -> &'static str {
    if cause.kind() == io::ErrorKind::PermissionDenied { CGROUP_REMEDY } else { "" }
}

#[derive(Debug, thiserror::Error)]
pub enum EvictionError {
    #[error(transparent)]
    Io(#[from] io::Error),
    #[error("it is not a regular file. Name the files themselves.")]
    NotRegular,
    #[error("{left} of its {bytes} bytes stay cached, because {reason}")]
    Stays { left: u64, bytes: u64, reason: String },
}
