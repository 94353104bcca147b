//! The loop forest: a strongly connected component is a loop, and what stays connected once the
//! edges back to its header are cut are its inner loops. That gives the natural loops where the
//! graph is reducible, and something usable where it is not.

use super::blocks::Blocks;
use super::components::components;
use std::ops::Range;

/// Bounds the work on tangled graphs to this many passes.
const MAX_DEPTH: u32 = 12;

#[derive(Debug, Clone)]
pub struct Loop {
    pub parent: Option<u32>,
    /// Its part of [`Loops::order`], inner loops included. The header comes first.
    pub blocks: Range<u32>,
    pub iterations: u64,
    /// How often it was entered, if the graph shows that.
    pub entries: Option<u64>,
}

impl Loop {
    /// The mean number of iterations each time the loop is entered.
    pub fn trips(&self) -> Option<f64> {
        self.entries.map(|entries| self.iterations as f64 / entries as f64)
    }
}

pub struct Loops {
    /// Each loop comes before its inner loops.
    pub loops: Vec<Loop>,
    /// All blocks, each after its predecessors except along edges back to a header.
    pub order: Vec<u32>,
    /// By block: its place in `order`.
    pub position: Vec<u32>,
    /// By block: its innermost loop.
    pub loop_of: Vec<Option<u32>>,
}

impl Loops {
    pub fn new(graph: &Blocks) -> Self {
        let count = graph.blocks.len();
        let mut this = Self {
            loops: Vec::new(),
            order: Vec::with_capacity(count),
            position: vec![0; count],
            loop_of: vec![None; count],
        };
        this.decompose(graph, &(0..count as u32).collect::<Vec<_>>(), None, 0);
        for (position, &block) in (0..).zip(&this.order) {
            this.position[block as usize] = position;
        }
        this
    }

    /// `members` are the blocks of `parent` but for its header. Until the order is complete,
    /// `position` holds each block's index in the list that it was last a member of.
    fn decompose(&mut self, graph: &Blocks, members: &[u32], parent: Option<u32>, depth: u32) {
        for (index, &block) in (0..).zip(members) {
            self.position[block as usize] = index;
        }
        let position = &self.position;
        let found = components(members.len(), |index| {
            graph.successors.get(members[index as usize] as usize).iter().filter_map(|&next| {
                let index = position[next as usize];
                (members.get(index as usize) == Some(&next)).then_some(index)
            })
        });
        for component in found.iter().rev() {
            let first = members[component[0] as usize];
            let is_cycle =
                component.len() > 1 || graph.successors.get(first as usize).contains(&first);
            let blocks = component.iter().rev().map(|&index| members[index as usize]);
            if is_cycle && depth < MAX_DEPTH {
                self.add_loop(graph, blocks.collect(), parent, depth);
            } else {
                self.order.extend(blocks);
            }
        }
    }

    fn add_loop(&mut self, graph: &Blocks, mut body: Vec<u32>, parent: Option<u32>, depth: u32) {
        let id = Some(self.loops.len() as u32);
        for &block in &body {
            self.loop_of[block as usize] = id;
        }
        let entries_at = |block: u32| {
            let ways_in = graph.predecessors.get(block as usize).iter();
            ways_in
                .filter(|&&from| self.loop_of[from as usize] != id)
                .fold(0u64, |sum, &from| sum.saturating_add(graph.edge_count(from, block)))
        };
        let entries = body.iter().fold(0u64, |sum, &block| sum.saturating_add(entries_at(block)));
        // A loop with no way in begins at its function's entry, which has the lowest address.
        let header = body.iter().copied().max_by_key(|&block| (entries_at(block), !block));
        let Some(header) = header else { return };
        body.retain(|&block| block != header);

        let start = self.order.len() as u32;
        let iterations = graph.blocks[header as usize].executions;
        self.loops.push(Loop {
            parent,
            blocks: start..start + 1 + body.len() as u32,
            iterations,
            entries: Some(entries.min(iterations)).filter(|&entries| entries > 0),
        });
        self.order.push(header);
        self.decompose(graph, &body, id, depth + 1);
    }

    pub fn blocks_of(&self, id: u32) -> &[u32] {
        let blocks = &self.loops[id as usize].blocks;
        &self.order[blocks.start as usize..blocks.end as usize]
    }
}
