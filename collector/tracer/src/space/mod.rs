//! One address space under the tracer: its code cache, and the threads that run in it.

mod accounting;
mod data;
mod hooks;
mod liveness;
mod long_copies;
mod own_time;
mod polling;
mod recovery;
mod requests;
mod sampling;
pub mod servers;
mod syscalls;
mod text;
mod time_samples;
pub mod visits;
mod windows;

use crate::layout::{CodeOffset, Flavor};
use crate::profile::AccessCounts;
use crate::recorder::{Recorder, Release};
use crate::shared_memory::SharedMemory;
use crate::x86::cache::{CodeCache, Settings};
use crate::x86::discover::Obstacle;
use crate::x86::log_reader::Reader;
use crate::x86::pacing::Pacing;
use crate::x86::thread_block::ThreadBlock;
use crate::{Mode, Period};
use std::io;
use std::sync::Arc;
use text::ProgramText;

pub use data::{BlockMap, StackWindow};
pub use time_samples::Tick;

/// A thread that has a block in the shared memory.
struct CachedThread {
    pid: u32,
    id: u32,
    block: ThreadBlock,
    fs_base: u64,
    counts: AccessCounts,
    sampler: sampling::Sampler,
    stretch: visits::Stretch,
    calls: hooks::Calls,
    ring: data::Ring,
    /// Its request stays unanswered, because its process is being let go.
    parked: bool,
    /// Its latest return from a signal handler.
    handler_return: Option<syscalls::HandlerReturn>,
    /// It has taken a signal since then, or was made to wait for one.
    signalled: bool,
}

pub struct Space<'a> {
    recorder: &'a Recorder<'a>,
    pub memory: Arc<SharedMemory>,
    cache: CodeCache,
    text: ProgramText,
    /// By the index of their block.
    threads: Vec<Option<CachedThread>>,
    figures: accounting::PendingFigures,
    reader: Reader,
    hooks: hooks::Hooks,
    data: data::Tracker,
    /// Counts the answers after which a thread will not ask again soon.
    final_answers: u64,
    /// The processes that have had a thread here.
    pids: Vec<u32>,
    /// The `ulimit -v` that it came with.
    address_limit: Option<u64>,
}

/// Names a thread within its space.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ThreadHandle(usize);

pub const USES_GS: &str = "it uses the GS segment, which the tracer needs for itself";
pub const RUNS_SETUID: &str = "it runs a setuid program, which would lose its privileges";
pub const HAS_SHADOW_STACK: &str = "it uses a shadow stack";
pub const DISPATCHES_CALLS: &str = "it catches its own system calls by their address";

/// Why a thread has to run an address natively.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    /// It will most likely fault there, and must do so at the program's own address.
    NotCode,
    /// Its whole process has to be let go, for this reason.
    Untraceable(&'static str),
}

impl<'a> Space<'a> {
    pub fn new(
        recorder: &'a Recorder<'a>,
        memory: SharedMemory,
        pid: u32,
        thread: u32,
    ) -> io::Result<Self> {
        let options = recorder.options;
        let pacing = match options.period {
            _ if options.mode == Mode::Light => Pacing::Visits,
            Period::Loads(Some(_)) => Pacing::EveryLoad,
            // Only these threads are never called in, which needs a check in every lap.
            Period::Loads(None) => Pacing::InQuanta,
            _ => Pacing::Estimated,
        };
        let memory = Arc::new(memory);
        let streams = options.mode != Mode::Light;
        let settings = Settings { pacing, requests_are_cheap: true, is_selective: false, streams };
        Ok(Self {
            recorder,
            cache: CodeCache::new(memory.clone(), settings),
            memory,
            text: ProgramText::open(pid, thread, options.mode)?,
            threads: Vec::new(),
            figures: accounting::PendingFigures::default(),
            reader: Reader::default(),
            hooks: Default::default(),
            data: Default::default(),
            final_answers: 0,
            pids: Vec::new(),
            address_limit: memlens_os::limits::soft(pid, libc::RLIMIT_AS),
        })
    }

    /// `None` if the space has no room for another thread.
    pub fn add_thread(&mut self, pid: u32, thread: u32) -> Option<ThreadHandle> {
        let index = self.threads.iter().position(Option::is_none).unwrap_or(self.threads.len());
        if index == self.threads.len() {
            if index >= self.memory.placement.threads as usize
                || self.memory.grow_to(index as u32 + 1).is_err()
            {
                return None;
            }
            self.threads.push(None);
        }
        if !self.pids.contains(&pid) {
            self.pids.push(pid);
        }
        let block = ThreadBlock::new(
            self.memory.clone(),
            index as u32,
            &syscalls::hooks(self.address_limit.is_some()),
        );
        let sampler = sampling::Sampler::new(&block, self.recorder);
        let ring = data::Ring::new(&block);
        let counts = AccessCounts::default();
        self.threads[index] = Some(CachedThread {
            pid,
            id: thread,
            block,
            fs_base: 0,
            counts,
            sampler,
            stretch: visits::Stretch::after(self.cache.blocks.len()),
            calls: Default::default(),
            ring,
            parked: false,
            handler_return: None,
            signalled: false,
        });
        self.expect_return(ThreadHandle(index));
        self.note_siblings(ThreadHandle(index));
        Some(ThreadHandle(index))
    }

    /// Takes a thread's counts, once it has left the cache for good.
    pub fn remove_thread(&mut self, handle: ThreadHandle) -> AccessCounts {
        self.close_log(handle);
        self.collect_counters(handle);
        self.threads[handle.0].take().map(|cached| cached.counts).unwrap_or_default()
    }

    fn thread(&self, handle: ThreadHandle) -> &CachedThread {
        self.threads[handle.0].as_ref().expect("a handle lasts as long as its thread")
    }

    fn thread_mut(&mut self, handle: ThreadHandle) -> &mut CachedThread {
        self.threads[handle.0].as_mut().expect("a handle lasts as long as its thread")
    }

    /// The translation of `address`, made now if need be.
    fn code_for(
        &mut self,
        handle: ThreadHandle,
        address: u64,
        flavor: Flavor,
        looked_up: bool,
    ) -> Result<CodeOffset, Refusal> {
        let code = match self.cache.links.code(flavor, address) {
            Some(code) => code,
            None => {
                let CachedThread { pid, id: thread, .. } = *self.thread(handle);
                let origin = self
                    .text
                    .origin(address, pid, thread, self.recorder)
                    .ok_or(Refusal::NotCode)?;
                self.set_hooks(pid);
                self.recorder.add_translation();
                self.cache.settings.is_selective =
                    self.text.origins[origin as usize].module.recorded.is_some();
                let text = &mut self.text.reader(origin);
                self.cache.translate(address, flavor, looked_up, text, origin).map_err(refusal)?
            }
        };
        if looked_up {
            self.cache.make_reachable(flavor, address, code);
        }
        Ok(code)
    }

    fn ask_release(&mut self, handle: ThreadHandle, reason: &str) {
        let release = self.park(handle, reason);
        self.recorder.ask_release(release);
    }

    fn park(&mut self, handle: ThreadHandle, reason: &str) -> Release {
        let cached = self.thread_mut(handle);
        cached.parked = true;
        Release { thread: cached.id, reason: reason.into(), after: None, goes_last: false }
    }

    /// How many translated blocks would go with this cache. `None` if a hooked call would too.
    pub fn blocks_to_lose(&self, handle: ThreadHandle) -> Option<u32> {
        self.thread(handle).calls.is_idle().then_some(self.cache.blocks.len() as u32)
    }

    /// Drops translations of code that changed while the threads ran natively.
    pub fn revalidate(&mut self) {
        for page in self.text.changed_pages() {
            self.text.forget(&page);
            self.cache.invalidate(page);
        }
    }
}

fn refusal(obstacle: Obstacle) -> Refusal {
    Refusal::Untraceable(match obstacle {
        Obstacle::Undecodable => return Refusal::NotCode,
        Obstacle::UsesGs => USES_GS,
        Obstacle::FarTransfer => "it makes a far jump, call or return",
        Obstacle::RestartableSequence => {
            "it enters an rseq critical section of a form that cannot run from a copy"
        }
        Obstacle::CacheFull => "its translations filled the code cache",
    })
}
