//! Follows threads and processes as they are born, execute programs and end.

use super::release::ReleaseOrder;
use super::{AddressSpace, CacheEntry, Session, Task};
use crate::Mode;
use crate::profile::AccessCounts;
use crate::space::servers::Server;
use crate::system_calls::call::Call;
use crate::x86::registers::Registers;
use memlens_os::lock;
use memlens_os::process::shell_status;
use memlens_os::procfs;
use memlens_os::ptrace::{self, Event, Order};
use memlens_rows::{Stat, Thread};
use std::fs::File;

const MAX_THREAD_ROWS: usize = 100_000;

impl Session<'_, '_> {
    /// Takes on the threads that were seized at the start.
    pub(super) fn adopt(&mut self, threads: &[u32], harmless_filters: Option<u32>) {
        let space = self.add_space(AddressSpace::default());
        let (pid, program) = (self.root, procfs::thread_name(self.root).filter(|_| !self.launched));
        for &thread in threads {
            let program = program.clone();
            let task = Task { pid, space, program, harmless_filters, ..Task::default() };
            self.add_task(thread, task);
        }
        if !self.launched {
            self.date_sleepers();
            self.check_executable(self.root);
        }
    }

    fn add_task(&mut self, thread: u32, task: Task) {
        self.spaces.entry(task.space).or_default().tasks += 1;
        self.tasks.insert(thread, task);
        self.start_clock(thread);
    }

    fn check_executable(&mut self, pid: u32) {
        let executable = File::open(procfs::path(pid, "exe"));
        if let Some(reason) =
            executable.ok().and_then(|file| self.recorder.observer.objection(&file))
        {
            self.give_up_on(pid, &reason);
        }
    }

    pub(super) fn on_birth(&mut self, parent: u32) {
        let flags =
            Registers::of(parent).ok().and_then(|registers| self.clone_flags(parent, &registers));
        if let Ok(child) = ptrace::event_message(parent).map(|child| child as u32) {
            // Waited for now, while the parent's cache is sure to be there to say where the child stands.
            match self.early_births.remove(&child).or_else(|| ptrace::wait(child)) {
                Some(event @ (Event::Interrupted | Event::GroupStop(_))) => {
                    self.add_child(parent, child, flags.unwrap_or(0));
                    self.backlog.push((child, event));
                }
                other => self.backlog.extend(other.map(|event| (child, event))),
            }
        }
        if self.recorder.options.mode == Mode::Light && self.recorder.is_open() {
            self.tasks.entry(parent).and_modify(|task| task.entry.want());
        }
        self.resume(parent, 0);
    }

    fn clone_flags(&self, parent: u32, registers: &Registers) -> Option<u64> {
        let Call { number, arguments: [first, ..] } = registers.call();
        match number {
            libc::SYS_clone => Some(first),
            libc::SYS_clone3 => match self.space_of(parent) {
                Some((space, _)) => space.read_word(first),
                None => ptrace::peek(parent, first).ok(),
            },
            libc::SYS_vfork => Some(libc::CLONE_VM as u64),
            _ => None,
        }
    }

    fn add_child(&mut self, parent: u32, child: u32, flags: u64) {
        let Task { pid, mut space, ref program, harmless_filters, .. } = self.tasks[&parent];
        let program = program.clone();
        let address_space = &self.spaces[&space];
        let placement = address_space.placement;
        if let Ok(mut registers) = Registers::of(child) {
            if let Some(server) = &address_space.server {
                lock(&server.space).recover_child(&mut registers);
            }
            if placement.is_some_and(|placement| placement.contains(registers.block_address())) {
                registers.set_block_address(0);
            }
            let _ = registers.store(child);
        }
        if flags & libc::CLONE_VM as u64 == 0 {
            let blocks =
                address_space.server.as_ref().map(|server| lock(&server.space).copy_blocks());
            let placement = placement.filter(|_| self.recorder.options.mode != Mode::Light);
            let routine = address_space.routine;
            space = self.add_space(AddressSpace {
                placement,
                blocks,
                routine,
                ..AddressSpace::default()
            });
        }
        let is_thread = flags & libc::CLONE_THREAD as u64 != 0;
        // The child of a process that is being let go runs the same untraceable code.
        if !is_thread && self.releasing.contains_key(&pid) {
            self.releasing.insert(child, ReleaseOrder::default());
        }
        let pid = if is_thread { pid } else { child };
        let entry = CacheEntry::wanted_if(self.recorder.is_open());
        // Its first stop is in the backlog.
        let task = Task {
            pid,
            space,
            program,
            harmless_filters,
            entry,
            is_stopping: true,
            ..Task::default()
        };
        self.add_task(child, task);
    }

    pub(super) fn on_exec(&mut self, pid: u32) {
        let former = ptrace::event_message(pid).map_or(pid, |former| former as u32);
        let order = self.releasing.get(&pid).copied();
        let harmless_filters =
            self.tasks.get(&former).map_or(Some(0), |task| task.harmless_filters);
        for thread in [former, pid] {
            self.retire(thread, None);
        }
        if let Some(order) = order {
            self.releasing.entry(pid).or_insert(ReleaseOrder { last_thread: None, ..order });
        }
        let space = self.add_space(AddressSpace::default());
        let program = Some(procfs::thread_name(pid).unwrap_or_default());
        let entry = CacheEntry::wanted_if(self.recorder.is_open());
        let task = Task { pid, space, program, harmless_filters, entry, ..Task::default() };
        self.add_task(pid, task);
        // The event comes from inside execve, whose return would overwrite what is set here.
        let _ = ptrace::order(Order::ToSyscall, pid, 0);
        match ptrace::wait(pid) {
            Some(Event::Syscall) => {}
            other => return self.backlog.extend(other.map(|event| (pid, event))),
        }
        if Registers::of(pid).is_ok_and(|registers| registers.is_32_bit()) {
            self.give_up_on(pid, "it is a 32-bit program");
        }
        if self.execute_again_if_privileged(pid).is_some() {
            return;
        }
        self.check_executable(pid);
        self.on_interruption(pid);
    }

    pub(super) fn on_exiting(&mut self, thread: u32) {
        if let (Ok(mut registers), Some((mut space, handle))) =
            (Registers::of(thread), self.space_of(thread))
        {
            space.leave(handle, &mut registers);
        }
        let Task { pid, space, .. } = self.tasks[&thread];
        if self.spaces[&space].tasks == 1 {
            lock(&self.recorder.notes).resident_bytes += peak_private_bytes(thread).unwrap_or(0);
        }
        self.retire(thread, procfs::thread_name(thread));
        if !self.launched && pid == self.root && !self.has_threads(pid) {
            self.exit_code =
                ptrace::event_message(thread).ok().map(|status| shell_status(status as i32));
        }
        let _ = ptrace::order(Order::Detach, thread, 0);
    }

    pub(super) fn on_end(&mut self, thread: u32, status: i32) {
        self.early_births.remove(&thread);
        if self.tasks.get(&thread).is_some_and(|task| task.handle.is_some()) {
            self.recorder.count(Stat::ThreadsWithUnknownEnd, 1);
        }
        self.retire(thread, None);
        if thread == self.root {
            self.exit_code = Some(status);
        }
    }

    pub(super) fn has_threads(&self, pid: u32) -> bool {
        self.tasks.values().any(|task| task.pid == pid)
    }

    /// Takes the counts of a thread that has left the cache.
    pub(super) fn take_counts(&mut self, thread: u32) {
        self.drain_clock(thread);
        let Some(new) =
            self.space_of(thread).map(|(mut space, handle)| space.remove_thread(handle))
        else {
            return;
        };
        let task = self.task_mut(thread);
        let counts = task.counts.get_or_insert_default();
        counts.loads = counts.loads.wrapping_add(new.loads);
        counts.stores = counts.stores.wrapping_add(new.stores);
        task.handle = None;
        self.space_mut(thread).cached_threads -= 1;
    }

    /// Takes what is left in a cache that no thread will run in again.
    pub(super) fn close_cache(&mut self, server: Option<Server>) {
        if let Some(server) = server {
            let mut space = lock(&server.space);
            space.announce_closing();
            self.timing.covered.add(space.finish());
        }
    }

    /// Takes the figures of a thread that will not be in the cache again.
    pub(super) fn retire(&mut self, thread: u32, name: Option<String>) {
        self.take_counts(thread);
        let Some(task) = self.tasks.remove(&thread) else { return };
        if let Some(AccessCounts { loads, stores }) = task.counts {
            let row = Thread {
                pid: task.pid,
                thread,
                name: name.or(task.program.clone()),
                process: task.program,
                loads: Some(loads),
                stores: Some(stores),
                time_ns: task.clock.total_ns.map(|time| time as u64),
            };
            let mut notes = lock(&self.recorder.notes);
            match notes.threads.len() {
                MAX_THREAD_ROWS.. => *notes.stats.entry(Stat::UnlistedThreads).or_default() += 1,
                _ => notes.threads.push(row),
            }
        }
        if self.releasing.contains_key(&task.pid) {
            self.released_thread_of(task.pid);
        }
        let space = self.spaces.get_mut(&task.space).expect("a space lasts as long as its tasks");
        space.tasks -= 1;
        if space.tasks == 0 {
            let server = self.spaces.remove(&task.space).and_then(|space| space.server);
            self.close_cache(server);
        } else if self.closing && space.cached_threads == 0 && space.placement.is_some() {
            self.interrupt_due();
        }
    }
}

impl<'a> Session<'_, 'a> {
    fn add_space(&mut self, space: AddressSpace<'a>) -> u64 {
        self.spaces_made += 1;
        self.spaces.insert(self.spaces_made, space);
        self.spaces_made
    }
}

/// Shared memory is left out, since most of it is the code cache.
fn peak_private_bytes(thread: u32) -> Option<u64> {
    let status = procfs::Status::of(thread)?;
    Some(status.bytes("VmHWM")?.saturating_sub(status.bytes("RssShmem")?))
}
