//! Brings threads into the code cache, and lets processes go.

use super::Session;
use super::inject::{Injector, rewind_syscall};
use super::procfs::{self, Status};
use super::ptrace::{self, Order, Registers};
use super::signals::undo_interruption;
use crate::Mode;
use crate::layout::slot;
use crate::recorder::lock;
use crate::space::server::Server;
use crate::space::{Refusal, Space, USES_GS};
use std::io;

impl Session<'_, '_> {
    pub(super) fn on_interruption(&mut self, thread: u32) {
        let Ok(mut registers) = ptrace::registers(thread) else { return };
        self.take_sample(thread, &registers);
        let mut changed = undo_interruption(&mut registers);
        let task = self.tasks.get_mut(&thread).expect("events come from tasks");
        let (pid, wanted) = (task.pid, std::mem::take(&mut task.wanted) && task.program.is_some());
        if wanted && self.recorder.is_open() && !self.releasing.contains_key(&pid) && !self.closing
        {
            changed |= self.capture(thread, &mut registers);
        }
        if self.is_due_for_release(pid) {
            return self.detach(thread, registers);
        }
        if changed {
            let _ = ptrace::set_registers(thread, &registers);
        }
        self.resume(thread, 0);
    }

    /// Points a stopped thread at the cache. Returns whether the registers have changed.
    pub(super) fn capture(&mut self, thread: u32, registers: &mut Registers) -> bool {
        let task = &self.tasks[&thread];
        let placement =
            self.spaces[&task.space].server.as_ref().map(|server| server.memory.placement);
        let ours = |address| placement.is_some_and(|placement| placement.contains(address));
        if ours(registers.rip) {
            return false;
        }
        let mut foreign_gs = registers.gs_base != 0 && !ours(registers.gs_base);
        // A killed recorder leaves its blocks behind, and perhaps a thread that has yet to notice.
        if foreign_gs
            && ptrace::peek(thread, registers.gs_base + u64::from(slot::SELF)).ok()
                == Some(registers.gs_base)
            && !self.launched
        {
            let mappings = procfs::mappings(thread);
            let is_abandoned = |address| {
                mappings
                    .iter()
                    .any(|m| m.range.contains(&address) && m.path.starts_with("/memfd: "))
            };
            if is_abandoned(registers.rip) {
                return false;
            }
            foreign_gs = !is_abandoned(registers.gs_base);
        }
        if foreign_gs {
            self.give_up_on(task.pid, USES_GS, None);
            return false;
        }
        // Moved away, the thread would miss the restart that this very stop calls for.
        if self.recorder.options.mode == Mode::Light && ptrace::may_be_in_critical_section(thread) {
            return false;
        }
        rewind_syscall(registers);
        match self.seat(thread, registers) {
            Ok(()) => self.enter(thread, registers, true),
            Err(cause) if cause.raw_os_error() == Some(libc::ESRCH) => {}
            Err(cause) => self.give_up_on(
                self.tasks[&thread].pid,
                &format!("the code cache cannot be set up in it: {cause}"),
                None,
            ),
        }
        true
    }

    pub(super) fn enter(&mut self, thread: u32, registers: &mut Registers, afresh: bool) {
        let entered =
            self.seated(thread).map(|(mut space, seat)| space.enter(seat, registers, afresh));
        if let Some(Err(Refusal::Untraceable(reason))) = entered {
            self.give_up_on(self.tasks[&thread].pid, reason, None);
        }
    }

    fn seat(&mut self, thread: u32, registers: &Registers) -> io::Result<()> {
        let task = self.tasks.get_mut(&thread).expect("events come from tasks");
        let home = self.spaces.get_mut(&task.space).expect("a space lasts as long as its tasks");
        let server = match &mut home.server {
            Some(server) => server,
            vacant => {
                // A filter that the program installed itself may kill it for our system calls.
                let filters =
                    Status::of(thread).and_then(|status| status.number("Seccomp_filters"));
                if home.inherited.is_some() && filters > home.seccomp_filters {
                    return Err(io::Error::other("it has sandboxed itself with seccomp"));
                }
                home.seccomp_filters = filters;
                let memory = Injector::new(thread, *registers, !self.launched, &mut self.backlog)?
                    .map(home.inherited)?;
                let mut space = Space::new(self.recorder, memory, task.pid, thread)?;
                space.inherit_blocks(home.blocks.take().unwrap_or_default());
                vacant.insert(Server::start(self.scope, space)?)
            }
        };
        if task.seat.is_none() {
            let seat = lock(&server.space).admit(task.pid, thread);
            task.seat =
                Some(seat.ok_or_else(|| io::Error::other("it has too many threads at once"))?);
        }
        Ok(())
    }

    /// Lets a process run on natively, and says so.
    pub(super) fn give_up_on(&mut self, pid: u32, reason: &str, after: Option<u32>) {
        if self.closing || self.releasing.contains_key(&pid) {
            return;
        }
        let name = procfs::thread_name(pid).unwrap_or_default();
        self.recorder.count("untraced_processes", 1);
        self.recorder.warn(format!("`{name}` went on natively and unrecorded, because {reason}."));
        self.releasing.insert(pid, after);
        self.interrupt_due();
    }

    pub(super) fn take_releases(&mut self) {
        let releases = std::mem::take(&mut lock(&self.recorder.notes).releases);
        for release in releases {
            let Some(pid) = self.tasks.get(&release.thread).map(|task| task.pid) else { continue };
            let other =
                release.after.and_then(|thread| self.tasks.get(&thread)).map(|task| task.pid);
            let other = other.filter(|&other| other != pid && !self.releasing.contains_key(&other));
            if let Some(other) = other {
                self.give_up_on(other, "another process attaches to it with ptrace", None);
            }
            self.give_up_on(pid, &release.reason, other);
        }
    }

    /// Lets everything go: the command has ended, or the time for an attached process is up.
    pub(super) fn close(&mut self) {
        self.closing = true;
        self.recorder.set_open(false);
        if self.launched {
            let mut pids: Vec<u32> = self.tasks.values().map(|task| task.pid).collect();
            pids.sort_unstable();
            pids.dedup();
            pids.retain(|pid| !self.releasing.contains_key(pid));
            self.recorder.count("detached_processes", pids.len() as u64);
        }
        self.interrupt_due();
    }

    pub(super) fn is_due_for_release(&self, pid: u32) -> bool {
        self.closing || self.releasing.get(&pid) == Some(&None)
    }

    fn interrupt_due(&self) {
        for (&thread, _) in self.tasks.iter().filter(|(_, task)| self.is_due_for_release(task.pid))
        {
            let _ = ptrace::order(Order::Interrupt, thread, 0);
        }
    }

    /// The last thread of `pid` is gone or let go, so those that waited for that can follow.
    pub(super) fn released(&mut self, pid: u32) {
        self.releasing.remove(&pid);
        let waiting =
            self.releasing.values_mut().filter_map(|after| after.take_if(|after| *after == pid));
        if waiting.count() > 0 {
            self.interrupt_due();
        }
    }

    pub(super) fn detach(&mut self, thread: u32, mut registers: Registers) {
        if let Some((mut space, seat)) = self.seated(thread) {
            space.leave(seat, &mut registers);
        }
        let home = &self.spaces[&self.tasks[&thread].space];
        let placement = home.placement();
        if let Some(placement) = placement {
            if placement.contains(registers.gs_base) {
                registers.gs_base = 0;
            }
            // The last thread to go leaves the address space as it was found.
            if home.tasks == 1 {
                rewind_syscall(&mut registers);
                let _ = Injector::new(thread, registers, true, &mut self.backlog)
                    .and_then(|mut injector| injector.unmap(placement));
            }
        }
        let _ = ptrace::set_registers(thread, &registers);
        self.retire(thread, procfs::thread_name(thread));
        let _ = ptrace::order(Order::Detach, thread, 0);
    }
}
