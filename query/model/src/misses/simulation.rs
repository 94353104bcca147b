//! Gives a simulator a thread of its own, so that it works while the next touches are unpacked.

use memlens_rows::{StreamPiece, StreamWindow};
use std::sync::mpsc::{Receiver, SyncSender, channel, sync_channel};
use std::thread::JoinHandle;

pub trait Simulate: Send + 'static {
    /// The touches that its thread gets at once, and how many such chunks may wait for it.
    const CHUNK_TOUCHES: usize;
    const CHUNKS_AHEAD: usize;

    fn feed(&mut self, piece: StreamPiece<'_>);
}

/// Consecutive pieces of one thread and window.
#[derive(Default)]
struct Chunk {
    source: (u32, u32, Option<StreamWindow>),
    touches: Vec<u64>,
}

pub enum Simulation<S> {
    Aside(Worker<S>),
    /// There is one processor, or no thread could be had.
    Here(Box<S>),
}

pub struct Worker<S> {
    filling: Chunk,
    full: SyncSender<Chunk>,
    emptied: Receiver<Chunk>,
    thread: JoinHandle<S>,
}

impl<S: Simulate> Simulation<S> {
    pub fn start(simulator: impl Fn() -> S) -> Self {
        let has_room = std::thread::available_parallelism().is_ok_and(|count| count.get() > 1);
        let worker = has_room.then(|| Worker::start(simulator())).flatten();
        worker.map_or_else(|| Self::Here(Box::new(simulator())), Self::Aside)
    }

    pub fn feed(&mut self, piece: StreamPiece<'_>) {
        match self {
            Self::Aside(worker) => worker.feed(piece),
            Self::Here(simulator) => simulator.feed(piece),
        }
    }

    pub fn end(self) -> S {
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

impl<S: Simulate> Worker<S> {
    fn start(mut simulator: S) -> Option<Self> {
        let ((full, chunks), (give_back, emptied)) = (sync_channel(S::CHUNKS_AHEAD), channel());
        let work = move || {
            for mut chunk in chunks {
                let Chunk { source: (pid, thread, window), ref mut touches } = chunk;
                simulator.feed(StreamPiece { pid, thread, window, touches });
                touches.clear();
                let _ = give_back.send(chunk);
            }
            simulator
        };
        let thread = std::thread::Builder::new().name("simulator".into()).spawn(work).ok()?;
        Some(Self { filling: Chunk::default(), full, emptied, thread })
    }

    fn feed(&mut self, StreamPiece { pid, thread, window, touches }: StreamPiece<'_>) {
        let (held, source) = (self.filling.touches.len(), (pid, thread, window));
        let ends_window = window.is_some() && touches.is_empty();
        let is_full = held + touches.len() > S::CHUNK_TOUCHES;
        if held > 0 && (self.filling.source != source || is_full || ends_window) {
            let empty = self.emptied.try_recv().unwrap_or_default();
            // It fails only after a panic, which `end` passes on.
            let _ = self.full.send(std::mem::replace(&mut self.filling, empty));
        }
        self.filling.source = source;
        self.filling.touches.extend_from_slice(touches);
    }
}
