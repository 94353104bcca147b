//! Answers the requests of one address space's threads.

use super::{Refusal, Space, ThreadHandle};
use crate::layout::{CodeOffset, Flavor, SPINS, slot};
use crate::x86::links::Purpose;

impl Space<'_> {
    /// Returns whether another request is likely to follow at once.
    pub(super) fn answer_all(&mut self, requests_are_cheap: bool) -> bool {
        self.cache.settings.requests_are_cheap = requests_are_cheap;
        let mut more_may_follow = false;
        for index in 0..self.threads.len() {
            let Some(cached) = self.threads[index]
                .as_ref()
                .filter(|cached| !cached.parked && cached.block.is_asking())
            else {
                continue;
            };
            cached.block.set(slot::SPINS, if requests_are_cheap { SPINS } else { 1 });
            let final_answers = self.final_answers;
            self.answer(ThreadHandle(index));
            more_may_follow |= self.final_answers == final_answers;
        }
        more_may_follow
    }

    fn answer(&mut self, handle: ThreadHandle) {
        let block = &self.thread(handle).block;
        let (request, target) = (block.request(), block.get(slot::TARGET));
        if !self.recorder.is_open() {
            self.close_log(handle);
            return self.thread(handle).block.answer(target);
        }
        if let Some(&flavor) = Flavor::ALL.get(request as usize) {
            return self.send(handle, target, flavor, true);
        }
        match self.cache.links.stub_at(CodeOffset(request)).map(|stub| stub.purpose) {
            Some(Purpose::Translate(flavor)) => self.send(handle, target, flavor, false),
            Some(Purpose::Stale(region)) => {
                let flavor = self.cache.invalidate_region(region);
                self.send(handle, target, flavor, false);
            }
            Some(Purpose::LogFull) => self.turn_log(handle, target),
            Some(Purpose::Syscall(position, to_birth)) => {
                self.before_syscall(handle, target, position, to_birth)
            }
            Some(Purpose::Hook(onward)) => self.report(handle, target, onward),
            Some(Purpose::Allocation(again, length)) => {
                self.serve_allocation(handle, again, length)
            }
            None => self.ask_release(handle, "it overwrote the tracer's memory"),
        }
    }

    /// Answers a thread with the place at which it runs `target`.
    pub(super) fn send(
        &mut self,
        handle: ThreadHandle,
        target: u64,
        flavor: Flavor,
        looked_up: bool,
    ) {
        match self.code_for(handle, target, flavor, looked_up) {
            Ok(code) => {
                if std::mem::take(&mut self.cache.has_new_loop) {
                    self.sample_new_loop(handle);
                }
                self.thread(handle).block.answer(self.memory.placement.address(code));
            }
            Err(Refusal::NotCode) => {
                self.figures.escapes += 1;
                self.thread(handle).block.answer(target);
            }
            Err(Refusal::Untraceable(reason)) => self.ask_release(handle, reason),
        }
    }
}
