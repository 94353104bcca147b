//! Unwinds a waiting thread's stack, and follows it through the calls and returns of a log.

use crate::space::{Space, ThreadHandle};
use crate::x86::abi::{SIGNAL_FRAME, SIGRETURN};
use crate::x86::instruction::Transfer;
use crate::{Call, Callers, CodePlace, Data, FrameRegisters, Unwinder};
use memlens_os::lock;
use memlens_rows::{Access, AccessKind};
use std::fs::File;
use std::os::unix::fs::FileExt;

const MAX_FRAMES: usize = 1024;
const WINDOW_BYTES: usize = 8192;

#[derive(Clone, Copy)]
pub struct Frame {
    place: CodePlace,
    is_exact: bool,
    /// Where the return address of its call lies.
    slot: u64,
}

pub struct Stack {
    /// Where the thread stands.
    here: Option<CodePlace>,
    beyond: Callers,
    /// Outermost first.
    frames: Vec<Frame>,
}

impl Default for Stack {
    fn default() -> Self {
        Self { here: None, beyond: Callers::Unknown, frames: Vec::new() }
    }
}

/// Reads a stack a few pages at a time.
struct Window {
    start: u64,
    bytes: Vec<u8>,
}

impl Window {
    fn word(&mut self, memory: &File, address: u64) -> Option<u64> {
        if address.wrapping_sub(self.start) >= (self.bytes.len() as u64).saturating_sub(7) {
            self.bytes.resize(WINDOW_BYTES - address as usize % 4096, 0);
            let length = memory.read_at(&mut self.bytes, address).unwrap_or(0);
            self.bytes.truncate(length);
            self.start = address;
        }
        Some(u64::from_le_bytes(*self.bytes[(address - self.start) as usize..].first_chunk()?))
    }
}

impl Space<'_> {
    pub(super) fn unwind(
        &mut self,
        handle: ThreadHandle,
        mut frame: FrameRegisters,
        unwinder: &dyn Unwinder,
    ) -> Stack {
        let mut stack = Stack { here: self.code_place(handle, frame.ip), ..Stack::default() };
        let Some(mut place) = stack.here else { return stack };
        let (mut window, mut is_innermost) = (Window { start: 0, bytes: Vec::new() }, true);
        while stack.frames.len() < MAX_FRAMES {
            let memory = &self.text.memory;
            let read = &mut |address| window.word(memory, address);
            let caller = unwinder.caller(place, frame, is_innermost, read);
            let Some(mut caller) = caller.filter(|caller| caller.sp > frame.sp) else {
                stack.beyond = Callers::None;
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
            stack.frames.push(Frame { place: call, is_exact: true, slot });
            (place, frame) = (call.plus(back), caller);
        }
        stack.frames.reverse();
        stack
    }

    fn is_sigreturn(&mut self, address: u64) -> bool {
        let text = &self.text;
        let known = &mut self.data.sigreturns;
        // Generated code and damaged stacks have no end of addresses.
        if known.len() > 1 << 16 {
            known.clear();
        }
        *known.entry(address).or_insert_with(|| text.read_word(address) == Some(SIGRETURN))
    }

    /// The callers of the first `wanted` of `accesses`, after the last of which `stack` was taken.
    pub(super) fn callers(
        &mut self,
        mut stack: Stack,
        accesses: &[Access],
        wanted: usize,
    ) -> Vec<Callers> {
        // Where only some functions are recorded, the log lacks the others' calls and returns.
        let is_whole = !self.cache.settings.is_selective;
        let transfers = if is_whole { self.transfers(accesses, stack.here) } else { Vec::new() };
        for &(_, is_call, frame) in transfers.iter().rev() {
            stack.step(!is_call, frame);
        }
        let mut data = lock(&self.recorder.data);
        let (mut ids, mut callers) = (Vec::new(), Vec::with_capacity(wanted));
        for &(index, is_call, frame) in transfers.iter().take_while(|step| step.0 < wanted) {
            callers.resize(index + 1, stack.innermost(&mut ids, &mut data));
            ids.truncate(stack.step(is_call, frame));
        }
        callers.resize(wanted, stack.innermost(&mut ids, &mut data));
        callers
    }

    /// The index of each call and return, whether it is a call, and the frame that it makes or ends.
    fn transfers(
        &mut self,
        accesses: &[Access],
        end: Option<CodePlace>,
    ) -> Vec<(usize, bool, Frame)> {
        let profile = lock(&self.recorder.profile);
        self.data.transfers.resize(profile.instructions.len(), None);
        let place = |access: &Access| profile.instructions[access.site.index()].place;
        let mut steps = Vec::new();
        for (index, access) in accesses.iter().enumerate() {
            let site = access.site.index();
            let transfer = self.data.transfers[site]
                .get_or_insert_with(|| Transfer::of(profile.instructions[site].bytes()));
            let (is_call, place) = match *transfer {
                Transfer::Call if access.kind == AccessKind::Store => (true, Some(place(access))),
                // The caller is the function that makes the next access.
                Transfer::Return => (false, accesses.get(index + 1).map(place).or(end)),
                _ => continue,
            };
            let frame = place.map(|place| Frame { place, is_exact: is_call, slot: access.addr.0 });
            steps.extend(frame.map(|frame| (index, is_call, frame)));
        }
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
    fn innermost(&self, ids: &mut Vec<Callers>, data: &mut Data) -> Callers {
        for &Frame { place, is_exact, .. } in &self.frames[ids.len()..] {
            let caller = ids.last().copied().unwrap_or(self.beyond);
            ids.push(Callers::Some(data.call(Call { caller, place, is_exact })));
        }
        ids.last().copied().unwrap_or(self.beyond)
    }
}
