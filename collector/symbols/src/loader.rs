//! Loads the symbols of a run's modules while the program runs.

use super::module_files::ModuleFiles;
use super::{ModuleImage, ModuleSymbols, RunSources};
use memlens_os::lock;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

/// A module of the user's own is loaded at once up to this size, which takes tens of milliseconds.
/// Its sources and split DWARF are then safe from whatever the program does next.
const MAX_IMMEDIATE_BYTES: usize = 8 << 20;

enum Job {
    Done(Box<ModuleSymbols>),
    Load(Box<ModuleFiles>),
    AtEnd(Box<dyn FnOnce() -> ModuleImage + Send>),
}

pub struct Loader {
    sources: Arc<RunSources>,
    to_worker: Sender<Job>,
    jobs: Arc<Mutex<Receiver<Job>>>,
    /// If no thread can be had, the jobs wait until the run is over.
    worker: Option<JoinHandle<Vec<ModuleSymbols>>>,
}

impl Loader {
    pub fn start(sources: Arc<RunSources>) -> Self {
        let (to_worker, jobs) = channel();
        let jobs = Arc::new(Mutex::new(jobs));
        let (own_jobs, own_sources) = (jobs.clone(), sources.clone());
        let thread = std::thread::Builder::new().name("symbols".into());
        let worker = thread.spawn(move || work(&own_jobs, &own_sources)).ok();
        Self { sources, to_worker, jobs, worker }
    }

    /// When this returns, the module and its debug files may be overwritten.
    pub fn add(&self, image: ModuleImage) {
        let files = ModuleFiles::take(image);
        self.send(if files.own_lines_bytes().is_some_and(|bytes| bytes <= MAX_IMMEDIATE_BYTES) {
            Job::Done(ModuleSymbols::for_run(files, &self.sources).into())
        } else {
            Job::Load(files.into())
        });
    }

    /// For a module whose names are complete only once the program has ended.
    pub fn add_at_end(&self, image: impl FnOnce() -> ModuleImage + Send + 'static) {
        self.send(Job::AtEnd(Box::new(image)));
    }

    fn send(&self, job: Job) {
        // This cannot fail, since `jobs` keeps the receiver alive.
        let _ = self.to_worker.send(job);
    }

    /// The modules in the order in which they were added.
    pub fn finish(self) -> Vec<ModuleSymbols> {
        self.sources.end_run();
        drop(self.to_worker);
        match self.worker {
            Some(worker) => worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            None => work(&self.jobs, &self.sources),
        }
    }
}

fn work(jobs: &Mutex<Receiver<Job>>, sources: &Arc<RunSources>) -> Vec<ModuleSymbols> {
    let load_early = |job| match job {
        Job::Done(symbols) => Ok(*symbols),
        Job::Load(files) => Ok(ModuleSymbols::for_run(*files, sources)),
        Job::AtEnd(image) => Err(image),
    };
    let early: Vec<_> = lock(jobs).iter().map(load_early).collect();
    let load_late = |image: Box<dyn FnOnce() -> _ + Send>| ModuleSymbols::load(image());
    early.into_iter().map(|module| module.unwrap_or_else(load_late)).collect()
}
