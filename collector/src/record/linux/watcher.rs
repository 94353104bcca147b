//! What the collector does while the program runs: it loads symbols, and passes the stream on.

use super::data::Follower;
use super::sanitizers;
use crate::lock::lock;
use crate::monitor::Monitor;
use crate::record::hardware::BesideTracer;
use crate::symbols::{Contents, ModuleImage, ModuleSymbols, functions_named};
use memlens_store::{Batch, Sink, SinkError};
use memlens_tracer::{self as tracer, Observer};
use std::fs::File;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::mpsc::{Sender, channel};
use std::thread::JoinHandle;

pub struct Watcher<'a> {
    functions: &'a [String],
    monitor: &'a Monitor<'a>,
    hardware: &'a BesideTracer<'a>,
    can_hook: bool,
    follower: &'a Follower<'a>,
    found: Mutex<Vec<bool>>,
    to_loader: Sender<tracer::Module>,
    loader: JoinHandle<Vec<ModuleSymbols>>,
    stream: Mutex<Stream<'a>>,
}

struct Stream<'a> {
    sink: &'a mut dyn Sink,
    outcome: Result<(), SinkError>,
}

pub struct Seen {
    /// By module id.
    pub modules: Vec<ModuleSymbols>,
    pub missing_functions: Vec<String>,
}

fn load(module: tracer::Module) -> ModuleSymbols {
    let contents = match module.contents {
        tracer::Contents::File(file) => Contents::File(file),
        tracer::Contents::Bytes(bytes) => Contents::Bytes(bytes),
        tracer::Contents::Generated { perf_map } => {
            let bytes = perf_map.is_file().then(|| std::fs::read(perf_map).ok()).flatten();
            Contents::Generated {
                perf_map: bytes.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()),
            }
        }
    };
    ModuleSymbols::load(ModuleImage { path: module.path, root: module.root, contents })
}

impl<'a> Watcher<'a> {
    pub fn new(
        functions: &'a [String],
        monitor: &'a Monitor<'a>,
        hardware: &'a BesideTracer<'a>,
        can_hook: bool,
        follower: &'a Follower<'a>,
        sink: &'a mut dyn Sink,
    ) -> Self {
        let (to_loader, modules) = channel::<tracer::Module>();
        let loader = std::thread::spawn(move || {
            // The names of generated code are complete only once the program has ended.
            let early = |module: tracer::Module| match module.contents {
                tracer::Contents::Generated { .. } => Err(module),
                _ => Ok(load(module)),
            };
            let loaded: Vec<_> = modules.into_iter().map(early).collect();
            loaded.into_iter().map(|module| module.unwrap_or_else(load)).collect()
        });
        let stream = Mutex::new(Stream { sink, outcome: Ok(()) });
        Self {
            functions,
            monitor,
            hardware,
            can_hook,
            follower,
            found: Mutex::new(vec![false; functions.len()]),
            to_loader,
            loader,
            stream,
        }
    }

    pub fn finish(self) -> Result<Seen, SinkError> {
        drop(self.to_loader);
        let modules = self.loader.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        std::mem::replace(&mut lock(&self.stream).outcome, Ok(()))?;
        let found = lock(&self.found);
        let missing = self.functions.iter().zip(found.iter()).filter(|(_, found)| !**found);
        Ok(Seen { modules, missing_functions: missing.map(|(name, _)| name.clone()).collect() })
    }
}

impl Observer for Watcher<'_> {
    fn started(&self, pid: u32, start: std::time::Instant) -> Result<(), String> {
        self.hardware.begin(pid, start);
        self.monitor.begin(pid, start).map_err(|error| error.to_string())
    }

    fn cache_closing(&self, cache: &tracer::ClosingCache<'_>) {
        self.monitor.cache_closing(cache);
        self.hardware.cache_closing(cache);
    }

    fn hooks(&self, module: &tracer::Module) -> Vec<tracer::Hook> {
        [self.monitor.hooks(module, self.can_hook), self.follower.hooks(module)].concat()
    }

    fn placed(&self, placed: &tracer::Placed<'_>) {
        self.monitor.placed(placed);
    }

    fn hit(&self, hit: &tracer::Hit<'_>) {
        self.monitor.hit(hit);
    }

    fn module(&self, module: tracer::Module) -> Option<Vec<Range<u64>>> {
        let named = match &module.contents {
            _ if self.functions.is_empty() => None,
            tracer::Contents::File(file) => Some(functions_named(file, self.functions)),
            _ => Some(Vec::new()),
        };
        // Modules are announced in the order of their ids. A loader that has gone is noticed in `finish`.
        let _ = self.to_loader.send(module);
        let mut found = lock(&self.found);
        named.iter().flatten().for_each(|(name, _)| found[*name] = true);
        named.map(|named| named.into_iter().map(|(_, range)| range).collect())
    }

    fn unwinder(&self) -> Option<&dyn tracer::Unwinder> {
        Some(self.follower)
    }

    fn objection(&self, executable: &File) -> Option<String> {
        let sanitizer = sanitizers::built_with(executable)?;
        Some(format!(
            "it was built with {sanitizer}, whose own accesses would swamp the program's; record a build without the sanitizer"
        ))
    }

    fn stream(&self, pid: u32, thread: u32, touches: &[u64]) {
        const { assert!(tracer::TOUCH_SITE_SHIFT == memlens_store::rows::TOUCH_SITE_SHIFT) };
        let Stream { sink, outcome } = &mut *lock(&self.stream);
        if outcome.is_ok() {
            *outcome = sink.accept(Batch::Stream { pid, thread, touches });
        }
    }
}
