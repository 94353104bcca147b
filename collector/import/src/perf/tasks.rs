//! What each process has mapped, and what its threads are called.

use crate::{ImportError, Result};
use memlens_os::AddressMap;
use memlens_rows::{ModuleId, Text};
use rustc_hash::FxHashMap;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

/// A trace is decoded after the records that follow it, so a process is kept a while after its end.
const ENDED_TASKS_KEPT: usize = 1024;
/// In all processes together.
const MAX_MAPPINGS: usize = 2 << 20;
const MAX_TASKS: usize = 2 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Mapping {
    pub module: ModuleId,
    /// An address less this is its offset in the file. `None` if there is no file.
    pub file_start: Option<u64>,
    /// An address less this is probably the one that the linker gave it.
    pub bias: u64,
}

/// A fork shares them until one side changes.
type Mappings = Arc<AddressMap<Mapping>>;

#[derive(Default)]
pub struct Tasks {
    /// By process; the kernel's are under `None`.
    mappings: FxHashMap<Option<u32>, Mappings>,
    mapping_count: usize,
    threads: FxHashMap<u32, Task>,
    ended: VecDeque<u32>,
}

#[derive(Default)]
struct Task {
    pid: u32,
    name: Option<Text>,
    has_ended: bool,
}

impl Tasks {
    pub fn check(&self) -> Result<()> {
        if self.mapping_count > MAX_MAPPINGS || self.threads.len() + self.mappings.len() > MAX_TASKS
        {
            let cause =
                format!("it has more than {MAX_MAPPINGS} mappings or {MAX_TASKS} threads at once");
            return Err(ImportError::at("the profile", cause));
        }
        Ok(())
    }

    pub fn find(&self, pid: Option<u32>, address: u64) -> Option<&Mapping> {
        let inside = |pid| self.mappings.get(&pid)?.at(address);
        inside(pid).or_else(|| inside(None))
    }

    /// The last mapping that begins at or below the address.
    pub fn below(&self, pid: Option<u32>, address: u64) -> Option<&Mapping> {
        self.mappings.get(&pid)?.at_or_below(address)
    }

    /// It replaces whatever it covers.
    pub fn map(&mut self, pid: Option<u32>, range: Range<u64>, new: Mapping) {
        if range.is_empty() {
            return;
        }
        let shared = self.mappings.entry(pid).or_default();
        let owned = if Arc::strong_count(shared) == 1 { shared.count() } else { 0 };
        let mappings = Arc::make_mut(shared);
        mappings.set(range, Some(new));
        self.mapping_count = self.mapping_count + mappings.count() - owned;
    }

    pub fn unmap_all(&mut self, pid: u32) {
        let last = self.mappings.remove(&Some(pid)).and_then(Arc::into_inner);
        self.mapping_count -= last.map_or(0, |mappings| mappings.count());
    }

    /// Each is a process and a thread.
    pub fn fork(&mut self, parent: (u32, u32), (pid, thread): (u32, u32), copies_mappings: bool) {
        let name = self.name(parent.1);
        self.threads.insert(thread, Task { pid, name, has_ended: false });
        if pid != parent.0 && copies_mappings {
            self.unmap_all(pid);
            let inherited = self.mappings.get(&Some(parent.0)).cloned();
            self.mappings.extend(inherited.map(|mappings| (Some(pid), mappings)));
        }
    }

    pub fn end(&mut self, thread: u32) {
        self.threads.entry(thread).and_modify(|task| task.has_ended = true);
        self.ended.push_back(thread);
        if self.ended.len() > ENDED_TASKS_KEPT
            && let Some(oldest) = self.ended.pop_front()
            && self.threads.get(&oldest).is_some_and(|task| task.has_ended)
        {
            self.threads.remove(&oldest);
            self.unmap_all(oldest);
        }
    }

    pub fn rename(&mut self, pid: u32, thread: u32, name: &str) {
        let name = Some(name[..name.floor_char_boundary(64)].into());
        self.threads.insert(thread, Task { pid, name, has_ended: false });
    }

    pub fn name(&self, thread: u32) -> Option<Text> {
        self.threads.get(&thread)?.name.clone()
    }

    pub fn process_of(&self, thread: u32) -> Option<u32> {
        self.threads.get(&thread).map(|task| task.pid)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(ProptestConfig {
            rng_seed: proptest::test_runner::RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::with_cases(64)
        })]

        #[test]
        fn the_latest_mapping_wins_and_a_fork_keeps_its_own(
            ranges in prop::collection::vec((0..64u64, 0..64u64), 0..20),
        ) {
            let (mut tasks, mut owners) = (Tasks::default(), [None; 64]);
            let mut at_fork = owners;
            for (number, &(start, end)) in (0..).zip(&ranges) {
                if number == 5 {
                    tasks.fork((1, 1), (2, 2), true);
                    at_fork = owners;
                }
                let module = ModuleId(number);
                tasks.map(Some(1), start..end, Mapping { module, file_start: None, bias: 0 });
                (start..end).for_each(|address| owners[address as usize] = Some(module));
            }
            for (pid, expected) in [(1, owners), (2, at_fork)] {
                let found = |address| tasks.find(Some(pid), address).map(|mapping| mapping.module);
                prop_assert_eq!((0..64).map(found).collect::<Vec<_>>(), expected);
                tasks.unmap_all(pid);
            }
            prop_assert_eq!(tasks.mapping_count, 0);
        }
    }
}
