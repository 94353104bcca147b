//! Brings threads into the code cache.

use super::abandoned::{self, Leftover};
use super::inject::Injector;
use super::{CacheEntry, Session};
use crate::Mode;
use crate::space::{Refusal, Space, USES_GS};
use crate::x86::registers::Registers;
use memlens_os::lock;
use memlens_os::procfs::Status;
use memlens_os::ptrace::{self};
use std::io;

impl Session<'_, '_> {
    pub(super) fn on_interruption(&mut self, thread: u32) {
        let Ok(mut registers) = Registers::of(thread) else { return };
        self.take_sample(thread, &registers);
        let (before, began) = (registers, self.expose_call(thread, &mut registers));
        let is_due = self.is_due_for_release(thread);
        let is_idle = std::mem::take(&mut self.task_mut(thread).is_idle) && !is_due;
        if let Some((mut space, handle)) = self.space_of(thread).filter(|_| is_due || is_idle) {
            space.leave(handle, &mut registers);
        }
        self.continue_call(thread, &mut registers, began);
        if is_due {
            return self.detach(thread, registers);
        }
        let is_in_call = registers.is_unfinished();
        if is_idle && is_in_call && self.may_inject(thread) {
            self.give_up_cache(thread, &mut registers);
        }
        let may_enter =
            self.recorder.is_open() && !self.releasing.contains_key(&self.tasks[&thread].pid);
        let task = &self.tasks[&thread];
        let wanted =
            (task.entry != CacheEntry::NotWanted || is_idle) && task.program.is_some() && may_enter;
        if wanted && !is_in_call && self.waits_for_room(thread) {
            return registers.store_changes(thread, &before);
        }
        // Begun again in the cache, the call would miss a signal that is about to end it.
        self.task_mut(thread).entry =
            if wanted && is_in_call { CacheEntry::AfterCall } else { CacheEntry::NotWanted };
        if !is_in_call {
            self.start_clock(thread);
        }
        if wanted && !is_in_call {
            self.capture(thread, &mut registers);
        }
        registers.store_changes(thread, &before);
        self.resume(thread, 0);
    }

    /// Only an interruption shows whether a call that returns is over, and this stop may have used
    /// up the one that cut it short.
    pub(super) fn on_syscall(&mut self, thread: u32, was_interrupted: bool) {
        if is_entering_call(thread) {
            self.fail_owed_call(thread);
            // One that came after the thread had stopped is still pending, and will cut this call.
            if was_interrupted {
                self.interrupt(thread);
            }
        } else {
            let has_signal = |status: Status| {
                (status.bits("SigPnd") | status.bits("ShdPnd")) & !status.bits("SigBlk") != 0
            };
            let task = self.task_mut(thread);
            task.entry.end_call();
            task.has_returned = !was_interrupted && !Status::of(thread).is_some_and(has_signal);
            self.watch_socket(thread);
            self.interrupt(thread);
        }
        self.resume(thread, 0);
    }

    /// Points a stopped thread, which is in no call, at the cache.
    fn capture(&mut self, thread: u32, registers: &mut Registers) {
        let pid = self.tasks[&thread].pid;
        let placement = self.space_mut(thread).placement;
        let ours = |address| placement.is_some_and(|placement| placement.contains(address));
        if ours(registers.position()) {
            return;
        }
        if registers.block_address() != 0 && !ours(registers.block_address()) {
            match abandoned::leftover(thread, registers).filter(|_| !self.launched) {
                Some(Leftover::SegmentBase) => {}
                Some(Leftover::Position) => return self.schedule.absent.push(thread),
                None => return self.give_up_on(pid, USES_GS),
            }
        }
        // Moved away, the thread would miss the restart that this very stop calls for.
        if self.recorder.options.mode == Mode::Light && ptrace::may_be_in_critical_section(thread) {
            return;
        }
        if let Some(reason) = self.restriction(thread) {
            return self.give_up_on(pid, reason);
        }
        registers.end_call();
        match self.add_to_cache(thread, registers) {
            Ok(()) => self.enter(thread, registers, true),
            Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => {}
            Err(cause) => {
                self.give_up_on(pid, &format!("the code cache cannot be set up in it: {cause}"))
            }
        }
    }

    pub(super) fn enter(&mut self, thread: u32, registers: &mut Registers, afresh: bool) {
        let entered =
            self.space_of(thread).map(|(mut space, handle)| space.enter(handle, registers, afresh));
        if let Some(Err(Refusal::Untraceable(reason))) = entered {
            self.give_up_on(self.tasks[&thread].pid, reason);
        }
        self.has_captured = true;
    }

    fn add_to_cache(&mut self, thread: u32, registers: &Registers) -> io::Result<()> {
        let pid = self.tasks[&thread].pid;
        if self.space_mut(thread).server.is_none() {
            self.open_cache(pid, thread, registers)?;
        }
        if self.tasks[&thread].handle.is_none() {
            let server = self.space_mut(thread).server.as_ref();
            let handle = server.and_then(|server| lock(&server.space).add_thread(pid, thread));
            self.task_mut(thread).handle =
                Some(handle.ok_or_else(|| io::Error::other("it has too many threads at once"))?);
            self.space_mut(thread).cached_threads += 1;
        }
        Ok(())
    }

    fn open_cache(&mut self, pid: u32, thread: u32, registers: &Registers) -> io::Result<()> {
        let inherited = self.space_mut(thread).placement;
        let may_find_some = !self.launched && inherited.is_none();
        let abandoned = may_find_some.then(|| self.abandoned_caches(thread, registers));
        let mut injector = Injector::new(thread, *registers, &mut self.backlog)?;
        abandoned.into_iter().flatten().try_for_each(|cache| injector.unmap(cache))?;
        let memory = injector.map(inherited)?;
        if self.recorder.options.mode == Mode::Light {
            injector.advise(memory.placement, libc::MADV_DONTFORK);
        }
        drop(injector);
        // So that it is unmapped again if what follows fails.
        self.space_mut(thread).placement = Some(memory.placement);
        let mut space = Space::new(self.recorder, memory, pid, thread)?;
        space.set_blocks(self.space_mut(thread).blocks.take().unwrap_or_default());
        self.space_mut(thread).server = Some(self.servers.serve(space)?);
        Ok(())
    }
}

/// Whether a thread that has stopped at a system call has yet to make it.
fn is_entering_call(thread: u32) -> bool {
    const PTRACE_EVENTMSG_SYSCALL_EXIT: u64 = 2;
    Registers::of(thread).is_ok_and(|registers| registers.result() == -i64::from(libc::ENOSYS))
        && ptrace::event_message(thread).ok() != Some(PTRACE_EVENTMSG_SYSCALL_EXIT)
}
