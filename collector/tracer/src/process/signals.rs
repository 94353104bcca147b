//! Delivers the program's signals so that its handlers see no trace of the cache.

use super::Session;
use crate::Mode;
use crate::x86::registers::Registers;
use libc::{
    SI_TIMER, SIGBUS, SIGCHLD, SIGCONT, SIGFPE, SIGILL, SIGSEGV, SIGSTOP, SIGSYS, SIGTRAP, SIGTSTP,
    SIGTTIN, SIGTTOU, SIGURG, SIGWINCH, TRAP_BRKPT, TRAP_TRACE,
};
use memlens_os::procfs::Status;
use memlens_os::ptrace::{self, Order};
use memlens_os::{clock, signals};
use std::time::Duration;

/// How long a thread runs before it takes a signal that came on the heels of the last one.
const POSTPONEMENT: Duration = Duration::from_micros(300);

/// A signal that is blocked until the thread next stops.
pub struct Postponed {
    mask: u64,
    pub until: Option<Duration>,
}

impl Session<'_, '_> {
    pub(super) fn end_postponement(&mut self, thread: u32) {
        if let Some(postponed) = self.task_mut(thread).postponed.take() {
            let _ = ptrace::set_signal_mask(thread, postponed.mask);
            self.space_of(thread).inspect(|(space, handle)| space.note_postponed(*handle, 0));
        }
    }

    pub(super) fn on_signal(&mut self, thread: u32, signal: i32, entering_handler: bool) {
        let (Ok(mut registers), Ok(mut info)) =
            (Registers::of(thread), ptrace::signal_info(thread))
        else {
            return;
        };
        // The kernel reports the handler's first instruction with this code, and a step that ran
        // none, because the handler was removed just then, as a trace trap.
        if entering_handler
            && signal == SIGTRAP
            && [SIGTRAP, TRAP_TRACE, TRAP_BRKPT].contains(&info.code)
        {
            return self.on_handler_entry(thread, registers, info.code == SIGTRAP);
        }
        if [SIGSEGV, SIGBUS].contains(&signal)
            && info.code > 0
            && self
                .space_of(thread)
                .is_some_and(|(mut space, handle)| space.skip_own_fault(handle, &mut registers))
        {
            let _ = registers.store(thread);
            return self.resume(thread, 0);
        }
        if signal == libc::SIGPIPE && self.drops_sigpipe(thread) {
            return self.resume(thread, 0);
        }
        self.relay.program_got(signal);
        let status = Status::of(thread);
        let has = |set| {
            status.as_ref().is_some_and(|status| status.bits(set) & signals::bit(signal) != 0)
        };
        let caught = has("SigCgt");
        let (before, began) = (registers, self.expose_call(thread, &mut registers));
        let is_ignored =
            !caught && (has("SigIgn") || [SIGCHLD, SIGURG, SIGWINCH, SIGCONT].contains(&signal));
        if is_ignored {
            self.continue_call(thread, &mut registers, began);
        }
        registers.store_changes(thread, &before);
        if is_ignored {
            return self.resume(thread, signal);
        }
        self.task_mut(thread).entry.end_call();
        if !caught && [SIGSTOP, SIGTSTP, SIGTTIN, SIGTTOU].contains(&signal) {
            return self.resume(thread, signal);
        }
        let is_fault =
            [SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGTRAP, SIGSYS].contains(&signal) && info.code > 0;
        let has_not_run = self
            .space_of(thread)
            .is_some_and(|(mut space, handle)| space.is_back_from_handler(handle, &registers));
        // Queued again, a real-time signal would lose its place, unless it is a timer's only one.
        let may_wait = caught && !is_fault && (signal < 32 || info.code == SI_TIMER);
        if has_not_run && may_wait && self.postpone(thread, signal) {
            return;
        }
        // A fatal signal goes this way too, so that a core dump shows the program's own state.
        let (stopped_at, mut was_in_cache) = (registers.position(), false);
        if let Some((mut space, handle)) = self.space_of(thread) {
            was_in_cache = space.leave(handle, &mut registers);
            if was_in_cache {
                let _ = registers.store(thread);
            } else if is_fault {
                space.uncount_escape();
            }
        }
        let follows =
            self.recorder.is_open() && (was_in_cache || self.recorder.options.mode != Mode::Light);
        if is_fault && info.address == stopped_at {
            info.address = registers.position();
            let _ = ptrace::set_signal_info(thread, &info);
        }
        let task = self.task_mut(thread);
        if caught && follows && task.program.is_some() {
            task.entering_handler = true;
            let _ = ptrace::order(Order::Step, thread, signal);
        } else {
            self.resume(thread, signal);
        }
    }

    fn on_handler_entry(&mut self, thread: u32, mut registers: Registers, has_frame: bool) {
        if let Some((space, _)) = self.space_of(thread).filter(|_| has_frame) {
            space.clear_trap_flag(registers.stack_pointer().wrapping_add(8));
        }
        if self.tasks[&thread].handle.is_some() {
            self.enter(thread, &mut registers, false);
            let _ = registers.store(thread);
        }
        self.resume(thread, 0);
    }

    /// Delivery takes longer under ptrace than a fast timer's period, which would leave the program
    /// no time between handlers. The kernel queues a signal again if it is blocked on delivery, and
    /// the thread stops before it can see its mask in a system call.
    fn postpone(&mut self, thread: u32, signal: i32) -> bool {
        let Ok(mask) = ptrace::signal_mask(thread) else { return false };
        self.space_of(thread)
            .inspect(|(space, handle)| space.note_postponed(*handle, signals::bit(signal)));
        if ptrace::set_signal_mask(thread, mask | signals::bit(signal)).is_err() {
            return false;
        }
        let until = Some(clock::now() + POSTPONEMENT);
        self.task_mut(thread).postponed = Some(Postponed { mask, until });
        self.schedule.alarms.push(thread);
        let _ = ptrace::order(Order::ToSyscall, thread, signal);
        true
    }
}
