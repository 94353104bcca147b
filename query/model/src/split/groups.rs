//! Sorts the callers of each function into the groups that have enough samples to be judged apart.

use crate::chains::Chains;
use memlens_rows::{CallId, LocationId};
use rustc_hash::FxHashMap;

/// With fewer bursts, a caller's footprint and misses would be worse than those of the mixture.
const ENOUGH_BURSTS: u32 = 4;
/// Calls further out than this do not tell groups apart.
const MOST_CALLS: usize = 6;

#[derive(Clone, Copy)]
struct Node {
    group: u32,
    bursts: u32,
    latest_burst: Option<u32>,
}

/// For each function, a tree that grows outwards through the project's calls. Its root is group 0.
#[derive(Default)]
pub struct Groups(FxHashMap<(Option<u32>, u32, LocationId), Node>);

impl Groups {
    /// Notes that a burst has seen the function under a chain. Bursts come one after another.
    pub fn add(
        &mut self,
        chains: &Chains,
        function: Option<u32>,
        call: Option<CallId>,
        burst: u32,
    ) {
        let mut inner = 0;
        for location in chains.project_calls(function, call).take(MOST_CALLS) {
            let new = Node { group: self.0.len() as u32 + 1, bursts: 0, latest_burst: None };
            let node = self.0.entry((function, inner, location)).or_insert(new);
            node.bursts += u32::from(node.latest_burst.replace(burst) != Some(burst));
            inner = node.group;
        }
    }

    pub fn of(&self, chains: &Chains, function: Option<u32>, call: Option<CallId>) -> u32 {
        let mut group = 0;
        for location in chains.project_calls(function, call) {
            match self.0.get(&(function, group, location)) {
                Some(node) if node.bursts >= ENOUGH_BURSTS => group = node.group,
                _ => break,
            }
        }
        group
    }
}
