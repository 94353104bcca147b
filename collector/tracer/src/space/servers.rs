//! The threads that answer requests. Each serves several address spaces if there are many, because
//! the recorder's threads count against the program's limit on processes.

use super::Space;
use super::liveness::LivenessList;
use super::polling::Polling;
use crate::layout::control;
use crate::shared_memory::SharedMemory;
use memlens_os::futex;
use memlens_os::lock;
use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Duration;

/// How long a waiting thread sleeps between looks at its liveness word.
const WAIT_TIMEOUT: Duration = Duration::from_millis(100);
/// How often the other request counts are looked at, where the kernel can wait for only one.
const LOOK_EVERY: Duration = Duration::from_millis(1);
const LONG: Duration = Duration::from_secs(60);

#[derive(Clone)]
struct Served<'a> {
    space: Arc<Mutex<Space<'a>>>,
    memory: Arc<SharedMemory>,
}

impl Served<'_> {
    fn requests(&self) -> &AtomicU32 {
        self.memory.half_word(control::REQUESTS)
    }
}

/// The address spaces that one thread serves.
struct Workload<'a> {
    served: Mutex<Vec<Served<'a>>>,
    /// Counts the changes to the others.
    changes: AtomicU32,
    is_over: AtomicBool,
    liveness: LivenessList,
}

impl<'a> Workload<'a> {
    fn change(&self, change: impl FnOnce(&mut Vec<Served<'a>>)) {
        let mut served = lock(&self.served);
        let first = served.first().cloned();
        change(&mut served);
        // The thread sleeps on the request counts that it had, or on `changes` if it had none.
        for word in
            [Some(&self.changes), first.as_ref().map(Served::requests)].into_iter().flatten()
        {
            word.fetch_add(1, SeqCst);
            futex::wake(word);
        }
    }
}

/// An address space's share of a thread. Once it is dropped, a thread that asks goes on natively.
pub struct Server<'a> {
    pub space: Arc<Mutex<Space<'a>>>,
    pub memory: Arc<SharedMemory>,
    pub process_memory: File,
    workload: Arc<Workload<'a>>,
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        self.workload.change(|served| {
            served.retain(|other| !Arc::ptr_eq(&other.memory, &self.memory));
            self.workload.liveness.remove(&self.memory, served.iter().map(|other| &*other.memory));
        });
    }
}

pub struct Servers<'scope, 'a> {
    scope: &'scope Scope<'scope, 'a>,
    threads: Vec<(Arc<Workload<'a>>, ScopedJoinHandle<'scope, ()>)>,
    cpus: usize,
    /// So many threads are started before any serves two spaces.
    wanted: usize,
}

impl<'scope, 'a: 'scope> Servers<'scope, 'a> {
    pub fn new(scope: &'scope Scope<'scope, 'a>, cpus: usize) -> Self {
        let processes = memlens_os::limits::soft(0, libc::RLIMIT_NPROC).unwrap_or(u64::MAX);
        // Shells and drivers mostly wait, so there are more than processors.
        let wanted = (2 * cpus).min((processes / 32) as usize).max(1);
        Self { scope, threads: Vec::new(), cpus, wanted }
    }

    pub fn spaces(&self) -> usize {
        self.threads.iter().map(|(workload, _)| lock(&workload.served).len()).sum()
    }

    pub fn serve(&mut self, space: Space<'a>) -> io::Result<Server<'a>> {
        let load = |workload: &Arc<Workload>| lock(&workload.served).len();
        let least_busy = (self.threads.iter().map(|(workload, _)| workload.clone()))
            .min_by_key(load)
            .filter(|workload| load(workload) < futex::MAX_WORDS);
        let workload = match least_busy {
            Some(workload) if load(&workload) == 0 || self.threads.len() >= self.wanted => workload,
            busy => self.start_thread().or_else(|cause| busy.ok_or(cause))?,
        };
        let (memory, process_memory) = (space.memory.clone(), space.text.memory.try_clone()?);
        memory.word(control::WAIT_TIMEOUT + 8).store(WAIT_TIMEOUT.as_nanos() as u64, SeqCst);
        let space = Arc::new(Mutex::new(space));
        workload.change(|served| {
            workload.liveness.add(&memory);
            served.push(Served { space: space.clone(), memory: memory.clone() });
        });
        Ok(Server { space, memory, process_memory, workload })
    }

    fn start_thread(&mut self) -> io::Result<Arc<Workload<'a>>> {
        let (served, changes, is_over) = Default::default();
        let workload =
            Arc::new(Workload { served, changes, is_over, liveness: LivenessList::new() });
        let (own, polling) = (workload.clone(), Polling::new(self.cpus));
        let (holding, held) = std::sync::mpsc::channel();
        let builder = std::thread::Builder::new().name("memlens-server".into());
        let thread = builder.spawn_scoped(self.scope, move || {
            own.liveness.hold();
            let _ = holding.send(());
            serve(&own, polling);
        })?;
        let _ = held.recv();
        self.threads.push((workload.clone(), thread));
        Ok(workload)
    }
}

impl Drop for Servers<'_, '_> {
    fn drop(&mut self) {
        for (workload, thread) in self.threads.drain(..) {
            workload.change(|_| workload.is_over.store(true, SeqCst));
            if let Err(panic) = thread.join()
                && !std::thread::panicking()
            {
                std::panic::resume_unwind(panic);
            }
        }
    }
}

fn serve(workload: &Workload, mut polling: Polling) {
    loop {
        let changes = workload.changes.load(SeqCst);
        if workload.is_over.load(SeqCst) {
            return;
        }
        let served = lock(&workload.served).clone();
        // Each count of requests, and what it showed before the latest ones were answered.
        let mut counts: Vec<(&AtomicU32, u32)> = (served.iter().map(Served::requests))
            .map(|requests| (requests, requests.load(SeqCst).wrapping_sub(1)))
            .collect();
        let mut latest = 0;
        loop {
            let mut more_may_follow = false;
            for (index, (requests, seen)) in counts.iter_mut().enumerate() {
                if std::mem::replace(seen, requests.load(SeqCst)) != *seen {
                    more_may_follow |= lock(&served[index].space).answer_all(polling.pays());
                    latest = index;
                }
            }
            // After the counts were read, so that the wake-up that comes with a change is not lost.
            if workload.changes.load(SeqCst) != changes {
                break;
            }
            let is_polling = |index: usize| served[index].memory.half_word(control::POLLING);
            if more_may_follow && polling.is_worth_a_try() {
                is_polling(latest).store(1, SeqCst);
                if polling.poll(|| counts.iter().any(|(count, seen)| count.load(SeqCst) != *seen)) {
                    continue;
                }
            }
            (0..served.len()).for_each(|index| is_polling(index).store(0, SeqCst));
            match counts[..] {
                [] => futex::wait(&workload.changes, changes, LONG),
                [(requests, seen)] => futex::wait(requests, seen, LONG),
                _ if futex::wait_any(&counts) => {}
                _ => futex::wait(counts[latest].0, counts[latest].1, LOOK_EVERY),
            }
        }
    }
}
