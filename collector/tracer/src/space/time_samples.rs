//! Gives timer samples their instruction and their callers.

use super::data::StackWindow;
use super::{Space, ThreadHandle};
use crate::{Callers, FrameRegisters, Mode, TimeSample};
use memlens_os::lock;

/// A timer sample, as the kernel or an interruption gives it.
pub struct Tick {
    /// Where the thread is, or will go on once the kernel is done.
    pub address: u64,
    pub is_in_kernel: bool,
    /// The CPU time that it stands for.
    pub nanoseconds: f64,
    pub time_ns: u64,
    pub stack: Option<(FrameRegisters, StackWindow)>,
}

impl Space<'_> {
    /// `None` if it is not the program's, or is thinned out.
    pub fn keep_time_sample(&mut self, handle: ThreadHandle, tick: Tick) -> Option<()> {
        let Tick { address, nanoseconds, time_ns, mut stack, .. } = tick;
        let (pid, thread) = (self.thread(handle).pid, self.thread(handle).id);
        let (instruction, follows_own) = match self.memory.placement.offset_of(address) {
            Some(position) => {
                let (state, instruction) = self.timed_instruction(position)?;
                stack = stack.and_then(|(frame, window)| {
                    Some((self.cache.sampled_frame(state, frame)?, window))
                });
                let follows_own = self.cache.marks.follows_own_instruction(position);
                (self.site(state.block, instruction), follows_own)
            }
            None if self.recorder.options.mode == Mode::Light => {
                let origin = self.text.origin(address, pid, thread, self.recorder)?;
                let origin = &self.text.origins[origin as usize];
                let place = origin.is_recorded(address).then(|| origin.place(address))?;
                (lock(&self.recorder.profile).find(place)?, true)
            }
            None => return None,
        };
        let nanoseconds = nanoseconds * lock(&self.recorder.time_samples).admit()?;
        let unwind = |(frame, window)| self.callers_at(handle, frame, window);
        let callers = stack.map_or(Callers::Unknown, unwind);
        let sample =
            TimeSample { pid, thread, time_ns, instruction, callers, nanoseconds, follows_own };
        lock(&self.recorder.time_samples).add(sample);
        Some(())
    }
}
