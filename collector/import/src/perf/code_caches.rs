//! Where the tracer's code was, for the kernel's records of a program that ran under it.

use memlens_os::perf::Sample;
use rustc_hash::FxHashMap;
use std::ops::Range;
use std::sync::Arc;

/// Under the tracer, code runs from a copy. By process, in order of time.
#[derive(Default)]
pub struct CodeCaches(FxHashMap<u32, Vec<CodeCache>>);

#[derive(Clone)]
pub struct CodeCache {
    pub until_ns: u64,
    /// All the tracer's memory.
    pub range: Range<u64>,
    /// The program's address for each sampled position.
    pub origins: Arc<FxHashMap<u64, u64>>,
}

impl CodeCaches {
    /// Notes a cache that these processes have shared until just now.
    pub fn close(&mut self, pids: &[u32], cache: &CodeCache) {
        pids.iter().for_each(|&pid| self.0.entry(pid).or_default().push(cache.clone()));
    }

    /// The one that a process had at the time.
    pub fn at(&self, pid: u32, time_ns: Option<u64>) -> Option<&CodeCache> {
        let caches = self.0.get(&pid)?;
        caches.get(caches.partition_point(|cache| Some(cache.until_ns) < time_ns)).or(caches.last())
    }

    /// `None` for an access of the tracer's own.
    pub fn program_ip(&self, sample: &Sample<'_>) -> Option<u64> {
        let (ip, addr) = (sample.ip.unwrap_or(0), sample.addr);
        let cache = sample.pid.and_then(|pid| self.at(pid, sample.time_ns));
        match cache.filter(|cache| cache.range.contains(&ip)) {
            Some(cache) if addr.is_some_and(|addr| cache.range.contains(&addr)) => None,
            Some(cache) => cache.origins.get(&ip).copied(),
            None => Some(ip),
        }
    }
}
