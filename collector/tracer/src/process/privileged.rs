//! Gives a set-user-id program the privileges that the kernel withheld because it was traced.
//!
//! A thread in the cache is let go before such an `exec`. That of a native thread, or of a script's
//! interpreter, is seen only afterwards. The process is then let go into the same `exec` again.

use super::Session;
use super::inject::Injector;
use crate::setuid::gains_privileges;
use crate::space::RUNS_SETUID;
use crate::x86::registers::Registers;
use memlens_os::procfs::{self, read_words};
use memlens_os::ptrace::{self, Order};
use std::ffi::{CStr, OsStr};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::Path;

impl Session<'_, '_> {
    /// For a process that has just returned from `exec`. `Some` if it was let go.
    pub(super) fn execute_again_if_privileged(&mut self, pid: u32) -> Option<()> {
        let executable = procfs::path(pid, "exe");
        (gains_privileges(executable.as_ref()) && self.may_inject(pid)).then_some(())?;
        let (registers, memory) = (Registers::of(pid).ok()?, procfs::memory(pid).ok()?);
        // The stack holds the number of arguments, then the two arrays.
        let stack = registers.stack_pointer();
        let &[count, first] = read_words(&memory, stack, 2)?.first_chunk()?;
        // A script's name is among the arguments already, after its interpreter's.
        let is_executable = |&name: &u64| {
            let mut bytes = vec![0; libc::PATH_MAX as usize];
            let _ = memory.read_at(&mut bytes, name);
            let name = CStr::from_bytes_until_nul(&bytes).unwrap_or_default().to_bytes();
            let path = procfs::path(pid, "cwd").join(OsStr::from_bytes(name));
            let identity = |path: &Path| path.metadata().map(|file| (file.dev(), file.ino())).ok();
            identity(&path) == identity(executable.as_ref())
        };
        let path = [procfs::executed_name(pid)?, first].into_iter().find(is_executable)?;
        let arguments = [path, stack + 8, stack + 8 * (count + 2)];
        let injector = Injector::new(pid, registers, &mut self.backlog).ok()?;
        injector.leave_with(libc::SYS_execve, &arguments)?;
        self.note_untraced(pid, RUNS_SETUID);
        self.retire(pid, None);
        let _ = ptrace::order(Order::Detach, pid, 0);
        Some(())
    }
}
