//! The threads that answer requests. Each serves several address spaces if there are many, because
//! the recorder's threads count against the program's limit on processes.

use super::Space;
use super::lifelines::Lifelines;
use super::polling::Polling;
use crate::layout::control;
use crate::recorder::lock;
use crate::shared_memory::{MAX_FUTEXES, SharedMemory, futex_wait, futex_wait_any, futex_wake};
use std::fs::File;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::thread::{Scope, ScopedJoinHandle};
use std::time::Duration;

/// How long a waiting thread sleeps between looks at its lifeline.
const PATIENCE: Duration = Duration::from_millis(100);
/// How often the other doorbells are looked at, where the kernel can wait for only one.
const LOOK_EVERY: Duration = Duration::from_millis(1);
const LONG: Duration = Duration::from_secs(60);

#[derive(Clone)]
struct Served<'a> {
    space: Arc<Mutex<Space<'a>>>,
    memory: Arc<SharedMemory>,
}

impl Served<'_> {
    fn doorbell(&self) -> &AtomicU32 {
        self.memory.half_word(control::DOORBELL)
    }
}

/// What a thread has to serve.
struct Duties<'a> {
    served: Mutex<Vec<Served<'a>>>,
    /// Counts the changes to the others.
    changes: AtomicU32,
    is_over: AtomicBool,
    lifelines: Lifelines,
}

impl<'a> Duties<'a> {
    fn change(&self, change: impl FnOnce(&mut Vec<Served<'a>>)) {
        let mut served = lock(&self.served);
        let first = served.first().cloned();
        change(&mut served);
        // The thread sleeps on the doorbells that it had, or on the count if it had none.
        for word in
            [Some(&self.changes), first.as_ref().map(Served::doorbell)].into_iter().flatten()
        {
            word.fetch_add(1, SeqCst);
            futex_wake(word);
        }
    }
}

/// An address space's share of a thread. Once it is dropped, a thread that asks goes on natively.
pub struct Server<'a> {
    pub space: Arc<Mutex<Space<'a>>>,
    pub memory: Arc<SharedMemory>,
    pub process_memory: File,
    duties: Arc<Duties<'a>>,
}

impl Drop for Server<'_> {
    fn drop(&mut self) {
        self.duties.change(|served| {
            served.retain(|other| !Arc::ptr_eq(&other.memory, &self.memory));
            self.duties.lifelines.cut(&self.memory, served.iter().map(|other| &*other.memory));
        });
    }
}

pub struct Servers<'scope, 'a> {
    scope: &'scope Scope<'scope, 'a>,
    threads: Vec<(Arc<Duties<'a>>, ScopedJoinHandle<'scope, ()>)>,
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
        self.threads.iter().map(|(duties, _)| lock(&duties.served).len()).sum()
    }

    pub fn serve(&mut self, space: Space<'a>) -> io::Result<Server<'a>> {
        let load = |duties: &Arc<Duties>| lock(&duties.served).len();
        let least_busy = (self.threads.iter().map(|(duties, _)| duties.clone()))
            .min_by_key(load)
            .filter(|duties| load(duties) < MAX_FUTEXES);
        let duties = match least_busy {
            Some(duties) if load(&duties) == 0 || self.threads.len() >= self.wanted => duties,
            busy => self.start_thread().or_else(|cause| busy.ok_or(cause))?,
        };
        let (memory, process_memory) = (space.memory.clone(), space.text.memory.try_clone()?);
        memory.word(control::PATIENCE + 8).store(PATIENCE.as_nanos() as u64, SeqCst);
        let space = Arc::new(Mutex::new(space));
        duties.change(|served| {
            duties.lifelines.add(&memory);
            served.push(Served { space: space.clone(), memory: memory.clone() });
        });
        Ok(Server { space, memory, process_memory, duties })
    }

    fn start_thread(&mut self) -> io::Result<Arc<Duties<'a>>> {
        let (served, changes, is_over) = Default::default();
        let duties = Arc::new(Duties { served, changes, is_over, lifelines: Lifelines::new() });
        let (own, polling) = (duties.clone(), Polling::new(self.cpus));
        let (holding, held) = std::sync::mpsc::channel();
        let builder = std::thread::Builder::new().name("memlens-server".into());
        let thread = builder.spawn_scoped(self.scope, move || {
            own.lifelines.hold();
            let _ = holding.send(());
            serve(&own, polling);
        })?;
        let _ = held.recv();
        self.threads.push((duties.clone(), thread));
        Ok(duties)
    }
}

impl Drop for Servers<'_, '_> {
    fn drop(&mut self) {
        for (duties, thread) in self.threads.drain(..) {
            duties.change(|_| duties.is_over.store(true, SeqCst));
            if let Err(panic) = thread.join()
                && !std::thread::panicking()
            {
                std::panic::resume_unwind(panic);
            }
        }
    }
}

fn serve(duties: &Duties, mut polling: Polling) {
    loop {
        let changes = duties.changes.load(SeqCst);
        if duties.is_over.load(SeqCst) {
            return;
        }
        let served = lock(&duties.served).clone();
        // Each doorbell, and what it showed before its latest requests were answered.
        let mut bells: Vec<(&AtomicU32, u32)> = (served.iter().map(Served::doorbell))
            .map(|doorbell| (doorbell, doorbell.load(SeqCst).wrapping_sub(1)))
            .collect();
        let mut latest = 0;
        loop {
            let mut more_may_follow = false;
            for (index, (doorbell, rung)) in bells.iter_mut().enumerate() {
                if std::mem::replace(rung, doorbell.load(SeqCst)) != *rung {
                    more_may_follow |= lock(&served[index].space).answer_all(polling.pays());
                    latest = index;
                }
            }
            // After the doorbells were read, so that the ring that comes with a change is not lost.
            if duties.changes.load(SeqCst) != changes {
                break;
            }
            let is_polling = |index: usize| served[index].memory.half_word(control::POLLING);
            if more_may_follow && polling.is_worth_a_try() {
                is_polling(latest).store(1, SeqCst);
                if polling.poll(|| bells.iter().any(|(bell, rung)| bell.load(SeqCst) != *rung)) {
                    continue;
                }
            }
            (0..served.len()).for_each(|index| is_polling(index).store(0, SeqCst));
            match bells[..] {
                [] => futex_wait(&duties.changes, changes, LONG),
                [(doorbell, rung)] => futex_wait(doorbell, rung, LONG),
                _ if futex_wait_any(&bells) => {}
                _ => futex_wait(bells[latest].0, bells[latest].1, LOOK_EVERY),
            }
        }
    }
}
