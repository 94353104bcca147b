//! Keeps the program's system calls from noticing a stop that it would not have had alone.
//!
//! Any such stop cuts a blocking call short, as a signal does: our own interruptions, and the
//! ignored signals that the kernel queues only for a traced process.

use super::Session;
use super::socket_error::SocketWatch;
use crate::system_calls::call::{
    Caller, ERESTART_RESTARTBLOCK, ERESTARTNOHAND, ERESTARTSYS, is_interruption,
};
use crate::system_calls::descriptor::Descriptor;
use crate::system_calls::ring::Completions;
use crate::x86::call_routine::Routine;
use crate::x86::registers::Registers;
use memlens_os::clock;
use memlens_os::procfs::{self, Status, read_words};
use memlens_rows::Stat;
use std::cell::Cell;
use std::fs::File;
use std::time::Duration;

/// How often a rest that waits for too many bytes is stopped, to see whether it has enough.
const LOOK_EVERY: Duration = Duration::from_millis(2);

struct Stopped<'a> {
    pid: u32,
    thread: u32,
    memory: &'a File,
    data: u64,
    owed: Cell<Option<SocketWatch>>,
}

impl Caller for Stopped<'_> {
    fn read(&self, address: u64, words: usize) -> Option<Vec<u64>> {
        read_words(self.memory, address, words)
    }

    fn descriptor(&self, number: u64) -> Option<Descriptor> {
        Descriptor::of(self.pid, self.thread, number as i32)
    }

    fn completions(&self, ring: u64) -> Option<Completions> {
        Completions::parse(&procfs::descriptor_info(self.thread, ring as i32))
    }

    fn is_filtered(&self) -> bool {
        Status::of(self.thread).is_none_or(|status| status.number("Seccomp").unwrap_or(0) != 0)
    }

    fn owe(&self, socket: u64, error: i32) {
        self.owed.set(Some(SocketWatch::owed(socket, -i64::from(error))));
    }

    fn data(&self) -> u64 {
        self.data
    }
}

impl Session<'_, '_> {
    /// Shows a stopped thread as it would be if its call had been cut short just now, for the first
    /// time. Returns when the call began, if that is known.
    pub(super) fn expose_call(
        &mut self,
        thread: u32,
        registers: &mut Registers,
    ) -> Option<Duration> {
        let task = self.tasks.get_mut(&thread)?;
        task.call_alarm = None;
        let has_returned = std::mem::take(&mut task.has_returned);
        let was_stopped = std::mem::take(&mut task.was_stopped);
        let (sleep, routine) = (task.sleep.take(), self.spaces[&task.space].routine);
        let began = if let Some(routine) = routine.filter(|it| it.contains(registers.position())) {
            routine.leave(&self.memory_of(thread)?, registers, has_returned)
        } else {
            task.moved = 0;
            if has_returned && !is_interruption(registers.result()) {
                registers.end_call();
            }
            registers.is_in_call().then_some(())?;
            let in_cache = self.space_of(thread).and_then(|(space, handle)| {
                space
                    .call_began(handle, registers.position())
                    .map(|ticks| self.clock.time_at(ticks))
            });
            in_cache.or_else(|| sleep?.began(thread))
        };
        // Alone too, such a call starts afresh when its process is continued.
        began.filter(|_| !was_stopped || registers.result() != -ERESTARTSYS)
    }

    /// Has an exposed call go on as if it had not been cut short.
    pub(super) fn continue_call(
        &mut self,
        thread: u32,
        registers: &mut Registers,
        began: Option<Duration>,
    ) {
        let (number, result) = (registers.call().number, registers.result());
        let is_over = match result {
            0 => number != libc::SYS_io_uring_enter,
            _ => result < 0 && !is_interruption(result),
        };
        // An interrupted `close` has closed its descriptor.
        if number < 0 || number == libc::SYS_close || is_over {
            return;
        }
        // The kernel's way to go on with a sleep is a call of its own, which a filter may forbid.
        if result == -ERESTART_RESTARTBLOCK && self.allows_our_calls(thread) {
            return;
        }
        let is_ended = result == -i64::from(libc::EINTR) || result == -ERESTARTNOHAND;
        if is_ended || result == -ERESTART_RESTARTBLOCK {
            registers.set_result(-ERESTARTNOHAND);
        }
        if !registers.is_just_after_call() {
            return;
        }
        let Some(memory) = self.memory_of(thread) else { return };
        let data = Routine::data_address(registers);
        let pid = self.tasks[&thread].pid;
        let caller = Stopped { pid, thread, memory: &memory, data, owed: Cell::default() };
        let call = registers.call();
        let now = clock::now();
        let (done, mut began) = (result.max(0) as u64, began.map_or(now, |began| began.min(now)));
        let rest = match result {
            ..0 => (call.after_waiting(now - began, &caller))
                .or_else(|| call.on_timed_descriptor(&caller)),
            _ => (call.after_events(done, now - began, &caller))
                .or_else(|| call.after_bytes(done, &caller)),
        };
        if let Some(owed) = caller.owed.take() {
            self.task_mut(thread).socket_watch = Some(owed);
        }
        let Some(rest) = rest else { return };
        if rest.waits_for_too_much && self.is_due_for_release(thread) {
            return self.recorder.count(Stat::DisturbedCalls, 1);
        }
        let task = self.tasks.get_mut(&thread).expect("events come from tasks");
        if rest.is_timed_from_progress && std::mem::replace(&mut task.moved, rest.done) != rest.done
        {
            began = now;
        }
        let deadline = rest.timeout.map(|timeout| began.saturating_add(timeout));
        if deadline.is_some_and(|deadline| deadline <= now) {
            registers.set_result(if done > 0 { result } else { call.timeout_result(&caller) });
            registers.end_call();
            return;
        }
        let next_look = rest.waits_for_too_much.then(|| now + LOOK_EVERY);
        task.call_alarm = deadline.into_iter().chain(next_look).min();
        task.socket_watch = rest.socket.map(SocketWatch::Rest).or(task.socket_watch);
        self.schedule.alarms.extend(task.call_alarm.map(|_| thread));
        let may_move = !self.dispatches_calls(thread);
        let address_space = self.space_mut(thread);
        address_space.routine = address_space.routine.or_else(|| Routine::install(thread, &memory));
        let entered = (address_space.routine.filter(|_| may_move))
            .and_then(|routine| routine.enter(&memory, registers, (call, began), &rest));
        self.recorder.count(Stat::DisturbedCalls, entered.is_none().into());
    }

    /// To be called before a stopped thread goes on. It then takes any signal that is pending for its
    /// process. A sibling that was woken for that one would leave its call without a stop.
    pub(super) fn stop_woken_siblings(&mut self, thread: u32) {
        let Some(task) = self.tasks.get(&thread) else { return };
        let will_take = |status: Status| status.bits("ShdPnd") & !status.bits("SigBlk") != 0;
        if self.spaces[&task.space].tasks == 1 || !Status::of(thread).is_some_and(will_take) {
            return;
        }
        let siblings = self.tasks.iter().filter(|&(&id, other)| {
            // One that reports its calls may have stopped at the return already.
            let may_be_woken = || other.reports_calls() || procfs::is_running(id);
            other.pid == task.pid && id != thread && !other.is_stopping && may_be_woken()
        });
        for sibling in siblings.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.interrupt(sibling);
        }
    }

    /// Kept open while there is a cache, because a process that gives up being dumpable cannot be
    /// opened again.
    fn memory_of(&self, thread: u32) -> Option<File> {
        match &self.spaces[&self.tasks[&thread].space].server {
            Some(server) => server.process_memory.try_clone().ok(),
            None => procfs::memory(thread).ok(),
        }
    }
}
