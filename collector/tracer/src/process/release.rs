//! Lets processes go, and leaves them as they were found.

use super::inject::Injector;
use super::{Session, Task};
use crate::x86::registers::Registers;
use memlens_os::lock;
use memlens_os::procfs;
use memlens_os::ptrace::{self, Order};
use memlens_rows::Stat;

/// What has to wait when a process is let go.
#[derive(Clone, Copy, Default)]
pub struct ReleaseOrder {
    /// The process that must go before it.
    pub after: Option<u32>,
    /// Its thread that must wait for the others.
    pub last_thread: Option<u32>,
}

impl Session<'_, '_> {
    /// Lets a process run on natively, and says so.
    pub(super) fn give_up_on(&mut self, pid: u32, reason: &str) {
        self.give_up_in_order(pid, reason, ReleaseOrder::default());
    }

    fn give_up_in_order(&mut self, pid: u32, reason: &str, order: ReleaseOrder) {
        if self.closing {
            return;
        }
        if let Some(earlier) = self.releasing.get_mut(&pid) {
            return earlier.last_thread = earlier.last_thread.or(order.last_thread);
        }
        self.note_untraced(pid, reason);
        self.releasing.insert(pid, order);
        if !self.launched && self.tasks.values().all(|task| task.pid == pid) {
            self.refusal = (!self.has_captured).then(|| reason.into());
            return self.close();
        }
        self.interrupt_due();
    }

    pub(super) fn note_untraced(&self, pid: u32, reason: &str) {
        let name = procfs::thread_name(pid).unwrap_or_default();
        self.recorder.count(Stat::UntracedProcesses, 1);
        self.recorder.warn(format!("`{name}` went on natively and unrecorded, because {reason}."));
    }

    pub(super) fn take_releases(&mut self) {
        let releases = std::mem::take(&mut lock(&self.recorder.notes).releases);
        for release in releases {
            let Some(pid) = self.tasks.get(&release.thread).map(|task| task.pid) else { continue };
            let other =
                release.after.and_then(|thread| self.tasks.get(&thread)).map(|task| task.pid);
            let other = other.filter(|&other| other != pid && !self.releasing.contains_key(&other));
            if let Some(other) = other {
                self.give_up_on(other, "another process attaches to it with ptrace");
            }
            let last_thread = release.goes_last.then_some(release.thread);
            self.give_up_in_order(pid, &release.reason, ReleaseOrder { after: other, last_thread });
        }
    }

    /// Lets everything go: the command has ended, or the time is up.
    pub(super) fn close(&mut self) {
        self.closing = true;
        self.recorder.set_open(false);
        if self.launched && self.exit_code.is_some() {
            let mut pids: Vec<u32> = self.tasks.values().map(|task| task.pid).collect();
            pids.sort_unstable();
            pids.dedup();
            pids.retain(|pid| !self.releasing.contains_key(pid));
            self.recorder.count(Stat::DetachedProcesses, pids.len() as u64);
        }
        self.interrupt_due();
    }

    /// Whether a thread has to stop in order to be let go. One of an attached process that has slept
    /// throughout goes when the tracing thread ends.
    pub(super) fn must_stop(&self, task: &Task) -> bool {
        let address_space = &self.spaces[&task.space];
        let has_to_unmap = address_space.cached_threads == 0 && address_space.placement.is_some();
        self.launched || !self.closing || task.has_ever_stopped || task.is_stopping || has_to_unmap
    }

    pub(super) fn is_due_for_release(&self, thread: u32) -> bool {
        let pid = self.tasks[&thread].pid;
        let order = self.releasing.get(&pid);
        let has_to_wait = || {
            let is_before = |(&other, task): (&u32, &Task)| {
                task.pid == pid && other != thread && self.must_stop(task)
            };
            self.last_to_go(pid) == Some(thread) && self.tasks.iter().any(is_before)
        };
        (self.closing || order.is_some_and(|order| order.after.is_none())) && !has_to_wait()
    }

    pub(super) fn last_to_go(&self, pid: u32) -> Option<u32> {
        self.releasing.get(&pid)?.last_thread
    }

    pub(super) fn interrupt_due(&mut self) {
        let due = self.tasks.iter().filter(|&(&thread, task)| {
            !task.is_stopping && self.must_stop(task) && self.is_due_for_release(thread)
        });
        for thread in due.map(|(&thread, _)| thread).collect::<Vec<_>>() {
            self.interrupt(thread);
        }
    }

    /// A thread of a process that is being let go is gone, so those that waited for that can follow.
    pub(super) fn released_thread_of(&mut self, pid: u32) {
        let mut may_follow = self.last_to_go(pid).is_some();
        if !self.has_threads(pid) {
            self.releasing.remove(&pid);
            for order in self.releasing.values_mut() {
                may_follow |= order.after.take_if(|after| *after == pid).is_some();
            }
        }
        if may_follow {
            self.interrupt_due();
        }
    }

    /// The thread is stopped, and has left the cache.
    pub(super) fn detach(&mut self, thread: u32, mut registers: Registers) {
        self.unmap_cache(thread, &mut registers);
        let _ = registers.store(thread);
        self.retire(thread, procfs::thread_name(thread));
        let _ = ptrace::order(Order::Detach, thread, 0);
    }

    /// Takes a thread's counts, and unmaps the cache if no other thread can be in it.
    pub(super) fn unmap_cache(&mut self, thread: u32, registers: &mut Registers) {
        self.take_counts(thread);
        let Some(placement) = self.space_mut(thread).placement else { return };
        if placement.contains(registers.block_address()) {
            registers.set_block_address(0);
        }
        if self.space_mut(thread).cached_threads > 0 {
            return;
        }
        // The heap blocks are worth copying only if a thread may get a new cache here.
        let space = self.tasks[&thread].space;
        let stays = |task: &Task| task.space == space && !self.releasing.contains_key(&task.pid);
        let may_reopen = !self.closing && self.tasks.values().any(stays);
        let address_space = self.space_mut(thread);
        let (server, _) = (address_space.server.take(), address_space.placement.take());
        let kept = server.as_ref().filter(|_| may_reopen);
        address_space.blocks = kept.map(|server| lock(&server.space).copy_blocks());
        let memory = server.as_ref().map(|server| server.memory.clone());
        self.close_cache(server);
        let is_unmapped = self.may_inject(thread)
            && Injector::new(thread, *registers, &mut self.backlog)
                .and_then(|mut injector| injector.unmap(placement))
                .is_ok();
        if let Some(memory) = memory.filter(|_| !is_unmapped) {
            memory.discard();
        }
    }
}
