//! Hides that the rest of a call has met a socket's failure.
//!
//! A call that has moved some bytes returns their count, raises no SIGPIPE, and leaves the error for
//! the next call. Its rest is a new call to the kernel, which does none of that.

use super::call::Call;
use super::{arguments, is_interruption};
use crate::process::Session;
use crate::process::ptrace::{self, Registers};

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
    /// It is returning from a call whose SIGPIPE, if any, it would not have had alone.
    Excused,
}

impl Session<'_, '_> {
    /// For a thread that is returning from a call.
    pub(in crate::process) fn watch_socket(&mut self, thread: u32) {
        let task = &self.tasks[&thread];
        let (Some(watch), Ok(mut registers)) = (task.socket_watch, ptrace::registers(thread))
        else {
            return;
        };
        let routine = self.spaces[&task.space].routine;
        let (number, returned) = (registers.orig_rax as i64, registers.rax as i64);
        let call = Call { number, arguments: arguments(&mut registers).map(|argument| *argument) };
        self.task_mut(thread).socket_watch = match watch {
            SocketWatch::Rest(descriptor)
                if routine.is_some_and(|it| it.contains(registers.rip)) =>
            {
                let has_failed = returned < 0
                    && !is_interruption(returned)
                    && returned != -i64::from(libc::EAGAIN);
                Some(match returned {
                    BROKEN_PIPE => SocketWatch::Excused,
                    result if has_failed => {
                        SocketWatch::Owed { descriptor, result, calls_left: MAX_CALLS }
                    }
                    _ => watch,
                })
            }
            SocketWatch::Owed { descriptor, result, calls_left } => {
                let is_on_it = call.arguments[0] as i32 == descriptor as i32;
                if is_on_it && call.is_transfer() && [0, BROKEN_PIPE].contains(&returned) {
                    let _ = ptrace::set_registers(
                        thread,
                        &Registers { rax: result as u64, ..registers },
                    );
                    Some(SocketWatch::Excused)
                } else if is_on_it && number == libc::SYS_close {
                    None
                } else {
                    let calls_left = calls_left.checked_sub(1);
                    calls_left.map(|calls_left| SocketWatch::Owed {
                        descriptor,
                        result,
                        calls_left,
                    })
                }
            }
            SocketWatch::Rest(_) | SocketWatch::Excused => None,
        };
    }

    pub(in crate::process) fn excuses_sigpipe(&mut self, thread: u32) -> bool {
        let watch = &mut self.task_mut(thread).socket_watch;
        watch.take_if(|watch| matches!(watch, SocketWatch::Excused)).is_some()
    }
}
