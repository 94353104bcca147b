//! The thread that answers one address space's requests.

use super::polling::Polling;
use super::{Refusal, Seat, Space};
use crate::layout::{CodeOffset, Flavor, SPINS, control, slot};
use crate::recorder::lock;
use crate::shared_memory::{SharedMemory, futex_wait, futex_wake};
use crate::translate::links::Purpose;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Duration;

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
        let polling = Polling::new(space.recorder.cpus);
        let (space, stop) = (Arc::new(Mutex::new(space)), Arc::new(AtomicBool::new(false)));
        let shared = (space.clone(), memory.clone(), stop.clone());
        let (holding, held) = std::sync::mpsc::channel();
        let thread = std::thread::Builder::new().name("memlens-server".into()).spawn_scoped(
            scope,
            move || {
                shared.1.hold_lifeline();
                let _ = holding.send(());
                serve(&shared.0, &shared.1, &shared.2, polling);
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

fn serve(space: &Mutex<Space>, memory: &SharedMemory, stop: &AtomicBool, mut polling: Polling) {
    let (doorbell, is_polling) =
        (memory.half_word(control::DOORBELL), memory.half_word(control::POLLING));
    loop {
        let rung = doorbell.load(SeqCst);
        if stop.load(SeqCst) {
            return;
        }
        let more_may_follow = lock(space).answer_all(polling.pays());
        if more_may_follow && polling.is_worth_a_try() {
            is_polling.store(1, SeqCst);
            let caught = polling.poll(|| doorbell.load(SeqCst) != rung);
            if caught {
                continue;
            }
        }
        is_polling.store(0, SeqCst);
        futex_wait(doorbell, rung, Duration::from_secs(60));
    }
}

impl Space<'_> {
    /// Returns whether another request is likely to follow at once.
    fn answer_all(&mut self, trips_are_cheap: bool) -> bool {
        self.translator.trips_are_cheap = trips_are_cheap;
        let mut more_may_follow = false;
        for index in 0..self.guests.len() {
            let Some(guest) = self.guests[index]
                .as_ref()
                .filter(|guest| !guest.parked && guest.block.is_asking())
            else {
                continue;
            };
            guest.block.set(slot::SPINS, if trips_are_cheap { SPINS } else { 1 });
            let lulls = self.lulls;
            self.answer(Seat(index));
            more_may_follow |= self.lulls == lulls;
        }
        more_may_follow
    }

    fn answer(&mut self, seat: Seat) {
        let block = &self.guest(seat).block;
        let (request, target) = (block.request(), block.get(slot::TARGET));
        if !self.recorder.is_open() {
            self.close_log(seat);
            return self.guest(seat).block.answer(target);
        }
        if let Some(&flavor) = Flavor::ALL.get(request as usize) {
            return self.send(seat, target, flavor, true);
        }
        match self.translator.links.stub_at(CodeOffset(request)).map(|stub| stub.purpose) {
            Some(Purpose::Translate(flavor)) => self.send(seat, target, flavor, false),
            Some(Purpose::Stale(region)) => {
                let flavor = self.translator.invalidate_region(region);
                self.send(seat, target, flavor, false);
            }
            Some(Purpose::LogFull) => self.turn_log(seat, target),
            Some(Purpose::Syscall(position)) => self.before_syscall(seat, target, position),
            Some(Purpose::Hook(onward)) => self.report(seat, target, onward),
            Some(Purpose::Allocation(again, length)) => self.serve_allocation(seat, again, length),
            None => self.ask_release(seat, "it overwrote the tracer's memory", None),
        }
    }

    /// Answers a thread with the place at which it runs `target`.
    pub(super) fn send(&mut self, seat: Seat, target: u64, flavor: Flavor, looked_up: bool) {
        match self.code_for(seat, target, flavor, looked_up) {
            Ok(code) => {
                if std::mem::take(&mut self.translator.has_new_loop) {
                    self.glance_at_new_loop(seat);
                }
                self.guest(seat).block.answer(self.memory.placement.address(code));
            }
            Err(Refusal::NotCode) => {
                self.ledger.escapes += 1;
                self.guest(seat).block.answer(target);
            }
            Err(Refusal::Untraceable(reason)) => self.ask_release(seat, reason, None),
        }
    }
}
