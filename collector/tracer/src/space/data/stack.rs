//! Unwinds a waiting thread's stack, and follows it through the calls and returns of a log.

use super::stack_window::StackWindow;
use crate::space::{Space, ThreadHandle};
use crate::x86::abi::{SIGNAL_FRAME, SIGRETURN};
use crate::x86::instruction::call_length;
use crate::{Call, Callers, CodePlace, Data, FrameRegisters, Unwinder};
use memlens_os::lock;
use memlens_rows::{Access, AccessKind};
use rustc_hash::FxHashMap;

const MAX_FRAMES: usize = 1024;
/// Generated code and damaged stacks have no end of addresses.
const MAX_REMEMBERED: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Frame {
    place: CodePlace,
    /// Where the return address of its call lies.
    slot: u64,
}

/// What lay beyond each frame when it was last seen. That completes a stack of which only the top
/// was copied.
pub type SeenFrames = FxHashMap<Frame, Callers>;

pub struct Stack {
    beyond: Callers,
    /// Outermost first.
    frames: Vec<Frame>,
}

impl Default for Stack {
    fn default() -> Self {
        Self { beyond: Callers::Unknown, frames: Vec::new() }
    }
}

impl Space<'_> {
    /// The callers of a thread that had these registers and this stack.
    pub fn callers_at(
        &mut self,
        handle: ThreadHandle,
        frame: FrameRegisters,
        window: StackWindow,
    ) -> Callers {
        let Some(unwinder) = self.recorder.observer.unwinder() else { return Callers::Unknown };
        let mut stack = self.unwind(handle, frame, unwinder, window);
        let seen = &mut self.data.seen_frames;
        if stack.beyond == Callers::Unknown {
            let Some(&beyond) = stack.frames.first().and_then(|frame| seen.get(frame)) else {
                return Callers::Unknown;
            };
            stack.beyond = beyond;
        }
        stack.innermost(&mut Vec::new(), &mut lock(&self.recorder.data), seen)
    }

    pub(super) fn unwind(
        &mut self,
        handle: ThreadHandle,
        mut frame: FrameRegisters,
        unwinder: &dyn Unwinder,
        mut window: StackWindow,
    ) -> Stack {
        let (mut stack, mut is_innermost) = (Stack::default(), true);
        let Some(mut place) = self.code_place(handle, frame.ip) else { return stack };
        while stack.frames.len() < MAX_FRAMES {
            window.has_run_out = false;
            let memory = &self.text.memory;
            let read = &mut |address| window.word(memory, address);
            let caller = unwinder.caller(place, frame, is_innermost, read);
            let Some(mut caller) = caller.filter(|caller| caller.sp > frame.sp) else {
                stack.beyond = if window.has_run_out { Callers::Unknown } else { Callers::None };
                break;
            };
            let slot = caller.sp - 8;
            is_innermost = self.is_sigreturn(caller.ip);
            if is_innermost {
                let saved = SIGNAL_FRAME
                    .map(|at| window.word(&self.text.memory, caller.sp.wrapping_add(at)));
                let [Some(bp), Some(sp), Some(ip)] = saved else { break };
                caller = FrameRegisters { ip, sp, bp };
            }
            let back = u64::from(!is_innermost);
            let Some(call) = self.code_place(handle, caller.ip.wrapping_sub(back)) else { break };
            stack.frames.push(Frame { place: call, slot });
            (place, frame) = (call.plus(back), caller);
        }
        stack.frames.reverse();
        stack
    }

    fn is_sigreturn(&mut self, address: u64) -> bool {
        let text = &self.text;
        let known = &mut self.data.sigreturns;
        if known.len() > MAX_REMEMBERED {
            known.clear();
        }
        *known.entry(address).or_insert_with(|| text.read_word(address) == Some(SIGRETURN))
    }

    /// The callers of the first `wanted` of `accesses`, after the last of which `stack` was taken.
    pub(super) fn callers(
        &mut self,
        handle: ThreadHandle,
        mut stack: Stack,
        accesses: &[Access],
        wanted: usize,
    ) -> Vec<Callers> {
        // Where only some functions are recorded, the log lacks the others' calls and returns.
        let is_whole = !self.cache.settings.is_selective;
        let transfers = if is_whole { self.transfers(handle, accesses) } else { Vec::new() };
        for &(_, is_call, frame) in transfers.iter().rev() {
            stack.step(!is_call, frame);
        }
        let (mut data, seen) = (lock(&self.recorder.data), &mut self.data.seen_frames);
        let (mut ids, mut callers) = (Vec::new(), Vec::with_capacity(wanted));
        for &(index, is_call, frame) in transfers.iter().take_while(|step| step.0 < wanted) {
            callers.resize(index + 1, stack.innermost(&mut ids, &mut data, seen));
            ids.truncate(stack.step(is_call, frame));
        }
        callers.resize(wanted, stack.innermost(&mut ids, &mut data, seen));
        callers
    }

    /// The index of each call and return, whether it is a call, and the frame that it makes or ends.
    fn transfers(
        &mut self,
        handle: ThreadHandle,
        accesses: &[Access],
    ) -> Vec<(usize, bool, Frame)> {
        let mut steps = Vec::new();
        for (index, address) in std::mem::take(&mut self.reader.returns) {
            let place = self.code_place(handle, address.wrapping_sub(1));
            let frame = |(place, access): (_, &Access)| Frame { place, slot: access.addr.0 };
            steps.extend(place.zip(accesses.get(index)).map(|it| (index, false, frame(it))));
        }
        let profile = lock(&self.recorder.profile);
        self.data.call_lengths.resize(profile.instructions.len(), None);
        let stores = accesses.iter().enumerate().filter(|(_, it)| it.kind == AccessKind::Store);
        for (index, access) in stores {
            let instruction = &profile.instructions[access.site.index()];
            let known = &mut self.data.call_lengths[access.site.index()];
            if let length @ 1.. = *known.get_or_insert_with(|| call_length(instruction.bytes())) {
                // Its last byte, as a return address gives it.
                let place = instruction.place.plus(u64::from(length) - 1);
                steps.push((index, true, Frame { place, slot: access.addr.0 }));
            }
        }
        steps.sort_by_key(|step| step.0);
        steps
    }
}

impl Stack {
    /// Drops the frames at or below this one's slot, which also mends what a `longjmp` left, and
    /// adds it if `pushes`. Returns how many frames stayed.
    fn step(&mut self, pushes: bool, frame: Frame) -> usize {
        while self.frames.pop_if(|top| top.slot <= frame.slot).is_some() {}
        let kept = self.frames.len();
        self.frames.extend(pushes.then_some(frame));
        kept
    }

    /// `ids` are those of the outer frames, as far as they are known.
    fn innermost(&self, ids: &mut Vec<Callers>, data: &mut Data, seen: &mut SeenFrames) -> Callers {
        if seen.len() > MAX_REMEMBERED {
            seen.clear();
        }
        for &frame in &self.frames[ids.len()..] {
            let caller = ids.last().copied().unwrap_or(self.beyond);
            if self.beyond != Callers::Unknown {
                seen.insert(frame, caller);
            }
            ids.push(Callers::Some(data.call(Call { caller, place: frame.place })));
        }
        ids.last().copied().unwrap_or(self.beyond)
    }
}
