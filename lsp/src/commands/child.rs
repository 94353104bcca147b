//! A child process that ends, with all that it started, when nobody waits for it any more.

use std::{io, path::PathBuf, process::Stdio, sync::LazyLock};
use tokio::process::{Child, Command};

/// Read at the start, since an upgrade changes what the system says afterwards.
pub static MEMLENS: LazyLock<PathBuf> =
    LazyLock::new(|| std::env::current_exe().unwrap_or_else(|_| "memlens".into()));

pub struct Owned(pub Child);

impl Owned {
    /// The server's own streams carry the protocol, so the child gets none of them.
    pub fn spawn(command: &mut Command, input: Stdio) -> io::Result<Self> {
        #[cfg(unix)]
        command.process_group(0);
        command.stdin(input).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.kill_on_drop(true).spawn().map(Self)
    }
}

#[cfg(unix)]
impl Drop for Owned {
    fn drop(&mut self) {
        if let Some(leader) = self.0.id() {
            // SAFETY: no memory is passed. The leader is not reaped yet, so the group is still ours.
            unsafe { libc::killpg(leader as libc::pid_t, libc::SIGKILL) };
        }
    }
}
