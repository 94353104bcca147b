//! What the collector does while the program runs: it loads symbols, and passes the stream on.

use super::data::Follower;
use super::sanitizers;
use crate::monitor::Monitor;
use crate::record::hardware::BesideTracer;
use memlens_os::lock;
use memlens_rows::{AnalysisInput, FileOffset, Sink, SinkError, StreamPiece};
use memlens_symbols::{
    Contents, Loader, ModuleImage, ModuleSymbols, Snapshot, code_named, perf_map,
};
use memlens_tracer::{self as tracer, Observer};
use std::error::Error;
use std::fs::File;
use std::ops::Range;
use std::sync::{Arc, Mutex};

pub struct Watcher<'a> {
    functions: &'a [String],
    monitor: &'a Monitor<'a>,
    hardware: &'a BesideTracer<'a>,
    can_hook: bool,
    follower: &'a Follower<'a>,
    found: Mutex<Vec<bool>>,
    loader: Loader,
    /// Of the file last asked about, which is kept so that the module's readers need no new one.
    latest_snapshot: Mutex<Option<Arc<Snapshot>>>,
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

impl<'a> Watcher<'a> {
    pub fn new(
        functions: &'a [String],
        monitor: &'a Monitor<'a>,
        hardware: &'a BesideTracer<'a>,
        can_hook: bool,
        follower: &'a Follower<'a>,
        sink: &'a mut dyn Sink,
    ) -> Self {
        let stream = Mutex::new(Stream { sink, outcome: Ok(()) });
        Self {
            functions,
            monitor,
            hardware,
            can_hook,
            follower,
            found: Mutex::new(vec![false; functions.len()]),
            loader: Loader::start(monitor.sources()),
            latest_snapshot: Mutex::new(None),
            stream,
        }
    }

    pub fn finish(self) -> Result<Seen, SinkError> {
        let modules = self.loader.finish();
        std::mem::replace(&mut lock(&self.stream).outcome, Ok(()))?;
        let found = lock(&self.found);
        let missing = self.functions.iter().zip(found.iter()).filter(|(_, found)| !**found);
        Ok(Seen { modules, missing_functions: missing.map(|(name, _)| name.clone()).collect() })
    }

    fn load(&self, tracer::Module { path, root, contents, .. }: tracer::Module) {
        let image = move |contents| ModuleImage { path, root, contents };
        match contents {
            tracer::Contents::File(file) => self.loader.add(image(Contents::File(file))),
            tracer::Contents::Bytes(bytes) => self.loader.add(image(Contents::Bytes(bytes))),
            tracer::Contents::Generated { perf_map, user } => {
                let launched = self.monitor.launched();
                self.loader.add_at_end(move || {
                    image(Contents::Generated {
                        perf_map: perf_map::read(&perf_map, user, launched),
                    })
                });
            }
        }
    }
}

impl Observer for Watcher<'_> {
    fn started(
        &self,
        pid: u32,
        start: std::time::Instant,
    ) -> Result<(), Box<dyn Error + Send + Sync>> {
        self.hardware.begin(pid, start);
        Ok(self.monitor.begin(pid, start)?)
    }

    fn cache_closing(&self, cache: &tracer::ClosingCache<'_>) {
        self.monitor.cache_closing(cache);
        self.hardware.cache_closing(cache);
    }

    fn version(&self, file: &File) -> u64 {
        let mut latest = lock(&self.latest_snapshot);
        *latest = Snapshot::of(file).ok();
        self.monitor.code_is_about_to_run();
        latest.as_ref().map_or(0, |snapshot| snapshot.id())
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

    fn module(&self, module: tracer::Module) -> Option<Vec<Range<FileOffset>>> {
        let named = match &module.contents {
            _ if self.functions.is_empty() => None,
            tracer::Contents::File(file) => Some(code_named(file, self.functions)),
            _ => Some(Vec::new()),
        };
        // Modules are announced in the order of their ids.
        self.load(module);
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

    fn stream(&self, piece: StreamPiece<'_>) {
        let Stream { sink, outcome } = &mut *lock(&self.stream);
        if outcome.is_ok() {
            *outcome = sink.analyze(AnalysisInput::Stream(piece));
        }
    }
}
