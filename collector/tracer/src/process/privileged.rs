//! Gives a set-user-id program the privileges that the kernel withheld because it was traced.
//!
//! A thread in the cache is let go before such an `exec`. A native one is seen only afterwards, so
//! it is let go into the same `exec` again, before the program's first instruction.

use super::calls::read_words;
use super::inject::Injector;
use super::ptrace::{self, Order};
use super::{Session, procfs};
use crate::space::{RUNS_SETUID, gains_privileges};

impl Session<'_, '_> {
    /// For a process that has just returned from `exec`. `Some` if it was let go.
    pub(super) fn execute_again_if_privileged(&mut self, pid: u32) -> Option<()> {
        let is_privileged = || gains_privileges(format!("/proc/{pid}/exe").as_ref());
        (!self.recorder.sees_every_call() && is_privileged() && self.may_inject(pid))
            .then_some(())?;
        let (registers, path) = (ptrace::registers(pid).ok()?, procfs::executed_name(pid)?);
        // The stack holds the number of arguments, then the two arrays.
        let count = read_words(&procfs::memory(pid).ok()?, registers.rsp, 1)?[0];
        let arguments = [path, registers.rsp + 8, registers.rsp + 8 * (count + 2)];
        let injector = Injector::new(pid, registers, &mut self.backlog).ok()?;
        injector.leave_with(libc::SYS_execve, &arguments)?;
        self.note_untraced(pid, RUNS_SETUID);
        self.retire(pid, None);
        let _ = ptrace::order(Order::Detach, pid, 0);
        Some(())
    }
}
