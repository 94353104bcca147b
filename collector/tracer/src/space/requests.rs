//! Answers the requests of one address space's threads.

use super::{Refusal, Seat, Space};
use crate::layout::{CodeOffset, Flavor, SPINS, slot};
use crate::x86::links::Purpose;

impl Space<'_> {
    /// Returns whether another request is likely to follow at once.
    pub(super) fn answer_all(&mut self, requests_are_cheap: bool) -> bool {
        self.cache.settings.requests_are_cheap = requests_are_cheap;
        let mut more_may_follow = false;
        for index in 0..self.guests.len() {
            let Some(guest) = self.guests[index]
                .as_ref()
                .filter(|guest| !guest.parked && guest.block.is_asking())
            else {
                continue;
            };
            guest.block.set(slot::SPINS, if requests_are_cheap { SPINS } else { 1 });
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
        match self.cache.links.stub_at(CodeOffset(request)).map(|stub| stub.purpose) {
            Some(Purpose::Translate(flavor)) => self.send(seat, target, flavor, false),
            Some(Purpose::Stale(region)) => {
                let flavor = self.cache.invalidate_region(region);
                self.send(seat, target, flavor, false);
            }
            Some(Purpose::LogFull) => self.turn_log(seat, target),
            Some(Purpose::Syscall(position, to_birth)) => {
                self.before_syscall(seat, target, position, to_birth)
            }
            Some(Purpose::Hook(onward)) => self.report(seat, target, onward),
            Some(Purpose::Allocation(again, length)) => self.serve_allocation(seat, again, length),
            None => self.ask_release(seat, "it overwrote the tracer's memory"),
        }
    }

    /// Answers a thread with the place at which it runs `target`.
    pub(super) fn send(&mut self, seat: Seat, target: u64, flavor: Flavor, looked_up: bool) {
        match self.code_for(seat, target, flavor, looked_up) {
            Ok(code) => {
                if std::mem::take(&mut self.cache.has_new_loop) {
                    self.glance_at_new_loop(seat);
                }
                self.guest(seat).block.answer(self.memory.placement.address(code));
            }
            Err(Refusal::NotCode) => {
                self.ledger.escapes += 1;
                self.guest(seat).block.answer(target);
            }
            Err(Refusal::Untraceable(reason)) => self.ask_release(seat, reason),
        }
    }
}
