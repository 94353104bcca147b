//! Hides that the rest of a call has met a socket's failure.
//!
//! A call that has moved some bytes returns their count, raises no SIGPIPE, and leaves the error for
//! the next call. Its rest is a new call to the kernel, which does none of that.

use super::Session;
use crate::system_calls::call::is_interruption;
use crate::x86::registers::Registers;

/// Each call stops the thread while an error is owed, so it is forgotten after so many.
const MAX_CALLS: u32 = 10_000;
const BROKEN_PIPE: i64 = -(libc::EPIPE as i64);

/// A thread that has one reports its system calls.
#[derive(Clone, Copy)]
pub enum SocketWatch {
    /// It is making the rest of a call on this descriptor.
    Rest(u64),
    /// The rest has taken this result, which belongs to the next call on the descriptor.
    Owed { descriptor: u64, result: i64, calls_left: u32 },
    /// It is making that call on no descriptor, so that the call does nothing.
    Failing { descriptor: u64, result: i64 },
    /// It is returning from a call whose SIGPIPE, if any, it would not have had alone.
    BrokenPipe,
}

impl SocketWatch {
    pub(super) fn owed(descriptor: u64, result: i64) -> Self {
        Self::Owed { descriptor, result, calls_left: MAX_CALLS }
    }
}

impl Session<'_, '_> {
    /// For a thread that is about to make a call.
    pub(super) fn fail_owed_call(&mut self, thread: u32) {
        let watch = &mut self.task_mut(thread).socket_watch;
        let (Some(SocketWatch::Owed { descriptor, result, calls_left }), Ok(mut registers)) =
            (*watch, Registers::of(thread))
        else {
            return;
        };
        let call = registers.call();
        let is_on_it = call.arguments[0] as i32 == descriptor as i32;
        *watch = if is_on_it && call.is_transfer() {
            registers.set_arguments(&[u64::MAX]);
            let _ = registers.store(thread);
            Some(SocketWatch::Failing { descriptor: call.arguments[0], result })
        } else if is_on_it && call.number == libc::SYS_close {
            None
        } else {
            let owed = |calls_left| SocketWatch::Owed { descriptor, result, calls_left };
            calls_left.checked_sub(1).map(owed)
        };
    }

    /// For a thread that is returning from a call.
    pub(super) fn watch_socket(&mut self, thread: u32) {
        let task = &self.tasks[&thread];
        let (Some(watch), Ok(mut registers)) = (task.socket_watch, Registers::of(thread)) else {
            return;
        };
        let (routine, returned) = (self.spaces[&task.space].routine, registers.result());
        self.task_mut(thread).socket_watch = match watch {
            SocketWatch::Rest(descriptor)
                if routine.is_some_and(|it| it.contains(registers.position())) =>
            {
                let has_failed = returned < 0
                    && !is_interruption(returned)
                    && returned != -i64::from(libc::EAGAIN);
                Some(match returned {
                    BROKEN_PIPE => SocketWatch::BrokenPipe,
                    result if has_failed => SocketWatch::owed(descriptor, result),
                    _ => watch,
                })
            }
            SocketWatch::Failing { descriptor, result } => {
                registers.set_arguments(&[descriptor]);
                registers.set_result(result);
                let _ = registers.store(thread);
                None
            }
            SocketWatch::Owed { .. } => Some(watch),
            SocketWatch::Rest(_) | SocketWatch::BrokenPipe => None,
        };
    }

    pub(super) fn drops_sigpipe(&mut self, thread: u32) -> bool {
        let watch = &mut self.task_mut(thread).socket_watch;
        watch.take_if(|watch| matches!(watch, SocketWatch::BrokenPipe)).is_some()
    }
}
