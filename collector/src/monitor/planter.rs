//! Keeps the probes of a run, and plants them as uprobes when there is no tracer to do so.

use super::bpf::{Bpf, Uprobe};
use crate::PhaseOptions;
use crate::probes::{self, Exits, Found, Probe};
use rustc_hash::{FxHashMap, FxHashSet};
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

/// A file's device and inode.
type Identity = (u64, u64);

#[derive(Default)]
pub struct Planter {
    options: PhaseOptions,
    files: FxHashMap<Identity, Arc<Found>>,
    /// Each file with the process that it is planted in, or none for all.
    planted: FxHashSet<(Identity, Option<u32>)>,
    /// By their numbers, which come back with each hit.
    pub probes: Vec<Probe>,
    /// Files whose code may have run before their probes were in place.
    pub planted_late: u64,
    /// Why some probes cannot fire.
    pub obstacle: Option<String>,
}

impl Planter {
    pub fn new(options: &PhaseOptions) -> Self {
        Self { options: options.clone(), ..Self::default() }
    }

    pub fn look_into(&mut self, file: &File) -> (Identity, Arc<Found>) {
        let identity = file.metadata().map_or((0, 0), |file| (file.dev(), file.ino()));
        let found =
            self.files.entry(identity).or_insert_with(|| probes::find(file, &self.options).into());
        (identity, found.clone())
    }

    pub fn register(&mut self, probe: Probe) -> u32 {
        self.probes.push(probe);
        self.probes.len() as u32 - 1
    }

    /// Returns whether the file has probes that were not in place yet. `bpf` says why it is missing.
    pub fn plant(&mut self, bpf: Result<&mut Bpf, &str>, file: &File, pid: Option<u32>) -> bool {
        let (identity, found) = self.look_into(file);
        if found.is_empty()
            || self.planted.contains(&(identity, None))
            || !self.planted.insert((identity, pid))
        {
            return false;
        }
        let bpf = match bpf {
            Ok(bpf) => bpf,
            Err(reason) => {
                let remedy = "Under the tracer, without --source, they need no eBPF";
                self.obstacle = Some(format!("{reason}. {remedy}"));
                return false;
            }
        };
        let mut wanted: Vec<_> = found.probes.iter().map(|probe| (probe.clone(), false)).collect();
        for function in &found.functions {
            // At one place, the kernel runs the probe that was planted last first.
            match &function.exits {
                Exits::TailCall => wanted.push((function.exit(function.entry.offset), true)),
                Exits::Returns(offsets) => {
                    wanted.extend(offsets.iter().map(|&at| (function.exit(at), false)))
                }
            }
            wanted.push((function.entry.clone(), false));
        }
        for (probe, at_return) in wanted {
            let Probe { offset, semaphore, arguments, .. } = probe;
            let (number, semaphore) =
                (self.register(probe), semaphore.map(|counter| counter.offset));
            if let Err(cause) =
                bpf.plant(&Uprobe { number, file, offset, semaphore, at_return, arguments, pid })
            {
                self.obstacle = Some(format!("a uprobe cannot be attached: {cause}"));
            }
        }
        true
    }

    pub fn warnings(&self) -> Vec<String> {
        let is_missing =
            |name: &&String| !self.files.values().any(|found| found.matched.contains(name));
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
