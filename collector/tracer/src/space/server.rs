//! The thread that answers one address space's requests.

use super::{Refusal, Seat, Space};
use crate::layout::{CodeOffset, Flavor, Table, control, slot};
use crate::recorder::lock;
use crate::shared_memory::{SharedMemory, futex_wait, futex_wake};
use crate::translate::links::Purpose;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::{Duration, Instant};

/// Requests come in flurries, and waking a sleeper costs tens of microseconds in a VM.
const POLL_FOR: Duration = Duration::from_micros(150);
const PATIENCE: Duration = Duration::from_millis(100);

/// Stops the server when dropped, after which a thread that asks goes on natively.
pub struct Server<'scope, 'a> {
    pub space: Arc<Mutex<Space<'a>>>,
    pub memory: Arc<SharedMemory>,
    stop: Arc<AtomicBool>,
    thread: Option<ScopedJoinHandle<'scope, ()>>,
}

impl<'scope, 'a: 'scope> Server<'scope, 'a> {
    pub fn start(scope: &'scope Scope<'scope, 'a>, space: Space<'a>) -> std::io::Result<Self> {
        let memory = space.memory.clone();
        memory.word(control::PATIENCE + 8).store(PATIENCE.as_nanos() as u64, SeqCst);
        let poll_for = if space.recorder.cpus > 1 { POLL_FOR } else { Duration::ZERO };
        let (space, stop) = (Arc::new(Mutex::new(space)), Arc::new(AtomicBool::new(false)));
        let shared = (space.clone(), memory.clone(), stop.clone());
        let (holding, held) = std::sync::mpsc::channel();
        let thread = std::thread::Builder::new().name("memlens-server".into()).spawn_scoped(
            scope,
            move || {
                shared.1.hold_lifeline();
                let _ = holding.send(());
                serve(&shared.0, &shared.1, &shared.2, poll_for);
            },
        )?;
        let _ = held.recv();
        Ok(Self { space, memory, stop, thread: Some(thread) })
    }
}

impl Drop for Server<'_, '_> {
    fn drop(&mut self) {
        self.stop.store(true, SeqCst);
        let doorbell = self.memory.half_word(control::DOORBELL);
        doorbell.fetch_add(1, SeqCst);
        futex_wake(doorbell);
        // Joined while the memory is still mapped, so that the kernel can mark the lifeline.
        if let Some(Err(panic)) = self.thread.take().map(ScopedJoinHandle::join)
            && !std::thread::panicking()
        {
            std::panic::resume_unwind(panic);
        }
    }
}

fn serve(space: &Mutex<Space>, memory: &SharedMemory, stop: &AtomicBool, poll_for: Duration) {
    let (doorbell, polling) =
        (memory.half_word(control::DOORBELL), memory.half_word(control::POLLING));
    loop {
        polling.store(1, SeqCst);
        let rung = doorbell.load(SeqCst);
        if stop.load(SeqCst) {
            return;
        }
        lock(space).answer_all();
        let since = Instant::now();
        while doorbell.load(SeqCst) == rung && since.elapsed() < poll_for {
            std::hint::spin_loop();
        }
        if doorbell.load(SeqCst) == rung {
            polling.store(0, SeqCst);
            futex_wait(doorbell, rung, Duration::from_secs(60));
        }
    }
}

impl Space<'_> {
    fn answer_all(&mut self) {
        for index in 0..self.guests.len() {
            if self.guests[index]
                .as_ref()
                .is_some_and(|guest| !guest.parked && guest.block.is_asking())
            {
                self.answer(Seat(index));
            }
        }
    }

    fn answer(&mut self, seat: Seat) {
        let block = &self.guest(seat).block;
        let (request, target) = (block.request(), block.get(slot::TARGET));
        if !self.recorder.is_open() {
            self.close_log(seat);
            return self.guest(seat).block.answer(target);
        }
        if let Some(&table) = Table::ALL.get(request as usize) {
            return self.send(seat, target, table.flavor, Some(table));
        }
        match self.translator.links.stub_at(CodeOffset(request)).map(|stub| stub.purpose) {
            Some(Purpose::Translate(flavor)) => self.send(seat, target, flavor, None),
            Some(Purpose::Stale(region)) => {
                let flavor = self.translator.invalidate_region(region);
                self.send(seat, target, flavor, None);
            }
            Some(Purpose::LogFull) => self.turn_log(seat, target),
            Some(Purpose::Syscall(position)) => self.before_syscall(seat, target, position),
            None => self.ask_release(seat, "it overwrote the tracer's memory", None),
        }
    }

    /// Answers a thread with the place at which it runs `target`.
    pub(super) fn send(&mut self, seat: Seat, target: u64, flavor: Flavor, table: Option<Table>) {
        match self.code_for(seat, target, flavor, table) {
            Ok(code) => self.guest(seat).block.answer(self.memory.placement.address(code)),
            Err(Refusal::NotCode) => {
                self.ledger.escapes += 1;
                self.guest(seat).block.answer(target);
            }
            Err(Refusal::Untraceable(reason)) => self.ask_release(seat, reason, None),
        }
    }
}
