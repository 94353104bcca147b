//! Gives the simulator a thread of its own, so that it works while the next touches are unpacked.

use super::Simulator;
use memlens_rows::Machine;
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread::JoinHandle;

/// Waking a thread takes tens of microseconds in a VM, and simulating so many touches far longer.
const CHUNK_TOUCHES: usize = 32 << 10;
const CHUNKS_AHEAD: usize = 16;

/// Consecutive touches of one thread.
#[derive(Default)]
struct Chunk {
    pid: u32,
    thread: u32,
    touches: Vec<u64>,
}

pub enum Simulation {
    Aside(Worker),
    /// There is one processor, or no thread could be had.
    Here(Box<Simulator>),
}

pub struct Worker {
    filling: Chunk,
    full: SyncSender<Chunk>,
    emptied: Receiver<Chunk>,
    thread: JoinHandle<Simulator>,
}

impl Simulation {
    pub fn start(machine: &Machine) -> Self {
        let has_room = std::thread::available_parallelism().is_ok_and(|count| count.get() > 1);
        let worker = has_room.then(|| Worker::start(Simulator::new(machine))).flatten();
        worker.map_or_else(|| Self::Here(Box::new(Simulator::new(machine))), Self::Aside)
    }

    pub fn feed(&mut self, pid: u32, thread: u32, touches: &[u64]) {
        match self {
            Self::Aside(worker) => worker.feed(pid, thread, touches),
            Self::Here(simulator) => simulator.feed(pid, thread, touches),
        }
    }

    pub fn end(self) -> Simulator {
        match self {
            Self::Aside(Worker { filling, full, thread, .. }) => {
                let _ = full.send(filling);
                drop(full);
                thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            }
            Self::Here(simulator) => *simulator,
        }
    }
}

impl Worker {
    fn start(mut simulator: Simulator) -> Option<Self> {
        let ((full, chunks), (give_back, emptied)) = (sync_channel(CHUNKS_AHEAD), channel());
        let work = move || {
            for mut chunk in chunks {
                let Chunk { pid, thread, touches } = &mut chunk;
                simulator.feed(*pid, *thread, touches);
                touches.clear();
                let _ = give_back.send(chunk);
            }
            simulator
        };
        let thread = std::thread::Builder::new().name("simulator".into()).spawn(work).ok()?;
        Some(Self { filling: Chunk::default(), full, emptied, thread })
    }

    fn feed(&mut self, pid: u32, thread: u32, touches: &[u64]) {
        let held = self.filling.touches.len();
        if held > 0 && (self.filling.thread != thread || held + touches.len() > CHUNK_TOUCHES) {
            let empty = self.emptied.try_recv().unwrap_or_default();
            // It fails only after a panic, which `end` passes on.
            let _ = self.full.send(std::mem::replace(&mut self.filling, empty));
        }
        (self.filling.pid, self.filling.thread) = (pid, thread);
        self.filling.touches.extend_from_slice(touches);
    }
}
