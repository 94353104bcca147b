//! Strongly connected components.

use petgraph::graph::DiGraph;

/// The components of the graph on `0..count`. Each comes after all that it has edges to.
pub fn components<I>(count: usize, edges: impl Fn(u32) -> I) -> Vec<Vec<u32>>
where
    I: Iterator<Item = u32>,
{
    let mut graph = DiGraph::<(), ()>::with_capacity(count, 2 * count);
    (0..count).for_each(|_| _ = graph.add_node(()));
    graph.extend_with_edges(
        (0..count as u32).flat_map(|from| edges(from).map(move |to| (from, to))),
    );
    // Tarjan's algorithm recurses there, and a large function would overflow the stack.
    let found = petgraph::algo::kosaraju_scc(&graph).into_iter();
    found.map(|nodes| nodes.into_iter().map(|node| node.index() as u32).collect()).collect()
}
