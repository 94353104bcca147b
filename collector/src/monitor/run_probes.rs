//! Keeps the probes of a run, and attaches them as uprobes when there is no tracer to do so.

use super::bpf::{Bpf, BpfError, Reach, Uprobe};
use crate::PhaseOptions;
use crate::probes::{self, Exits, Found, Probe};
use memlens_symbols::FileStamp;
use rustc_hash::{FxHashMap, FxHashSet};
use std::fs::File;
use std::sync::Arc;

/// A file that is overwritten has other probes.
type Identity = Option<FileStamp>;

#[derive(Default)]
pub struct RunProbes {
    options: PhaseOptions,
    files: FxHashMap<Identity, Arc<Found>>,
    /// The values of `--usdt` and the function names that some file had.
    matched: FxHashSet<String>,
    attached: FxHashSet<(Identity, Reach)>,
    /// The reach of the probes that all of the command's processes have.
    tree: Option<Reach>,
    /// By their numbers, which come back with each hit.
    pub all: Vec<Probe>,
    /// Files whose code may have run before their probes were in place.
    pub attached_late: u64,
    /// Why there is no eBPF, if there is none.
    pub bpf_failure: Option<BpfError>,
    /// Why some probes cannot fire.
    pub obstacle: Option<String>,
}

impl RunProbes {
    pub fn new(options: &PhaseOptions) -> Self {
        Self { options: options.clone(), ..Self::default() }
    }

    pub fn find_in(&mut self, file: &File) -> (Identity, Arc<Found>) {
        let identity = FileStamp::of(file).ok();
        if let Some(found) = self.files.get(&identity) {
            return (identity, found.clone());
        }
        let is_settled = identity.is_some_and(|stamp| stamp.is_settled());
        let found = Arc::new(probes::find(file, &self.options));
        self.matched.extend(found.matched.iter().cloned());
        self.files.extend(is_settled.then(|| (identity, found.clone())));
        (identity, found)
    }

    pub fn register(&mut self, probe: Probe) -> u32 {
        self.all.push(probe);
        self.all.len() as u32 - 1
    }

    /// Returns whether the file has probes that were not in place yet.
    pub fn attach(&mut self, mut bpf: Option<&mut Bpf>, file: &File, reach: Reach) -> bool {
        let (identity, found) = self.find_in(file);
        // A change of name or mode gives a new stamp, and must not attach each probe twice.
        let identity = identity.map(|stamp| FileStamp { changed: stamp.modified, ..stamp });
        let is_everywhere = self.tree.is_some_and(|tree| self.attached.contains(&(identity, tree)));
        if found.is_empty() || is_everywhere || self.attached.contains(&(identity, reach)) {
            return false;
        }
        if let Reach::Tree(_) = reach {
            // Otherwise each process gets its own probes when it has mapped the file.
            if !bpf.as_mut().is_some_and(|bpf| bpf.can_reach_tree()) {
                return false;
            }
            self.tree = Some(reach);
        }
        self.attached.insert((identity, reach));
        let Some(bpf) = bpf else {
            let remedy = "Under the tracer, without --source, they need no eBPF";
            self.obstacle = self.bpf_failure.as_ref().map(|reason| format!("{reason}. {remedy}"));
            return false;
        };
        let mut wanted: Vec<_> = found.probes.iter().map(|probe| (probe.clone(), false)).collect();
        for function in &found.functions {
            // At one place, the kernel runs the probe that was attached last first.
            match &function.exits {
                Exits::TailCall => wanted.push((function.exit(function.entry.offset), true)),
                Exits::Returns(offsets) => {
                    wanted.extend(offsets.iter().map(|&at| (function.exit(at), false)))
                }
            }
            wanted.push((function.entry.clone(), false));
        }
        for (probe, at_return) in wanted {
            let number = self.register(probe.clone());
            let uprobe = Uprobe { probe: &probe, number, file, at_return, reach };
            if let Err(cause) = bpf.attach_uprobe(&uprobe) {
                self.obstacle = Some(BpfError::Attach(cause).to_string());
            }
        }
        true
    }

    pub fn warnings(&self) -> Vec<String> {
        let is_missing = |name: &&String| !self.matched.contains(*name);
        let PhaseOptions { providers, phase_functions, op_functions, .. } = &self.options;
        let providers = providers.iter().filter(is_missing).map(|name| {
            format!("no USDT probe matches `{name}`. List a program's probes with `readelf -n`.")
        });
        let functions = phase_functions.iter().chain(op_functions).filter(is_missing).map(|name| {
            format!("no function named `{name}` was found. If it was inlined, name its caller.")
        });
        let obstacle = self.obstacle.iter().map(|reason| {
            format!("phases and operators from USDT probes and named functions are missing, because {reason}.")
        });
        providers.chain(functions).chain(obstacle).collect()
    }
}
