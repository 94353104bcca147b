//! Lays a LiteRT profile out as one timeline: an average run of each subgraph in turn.

use super::leaf_zone;
use super::litert::{self, Graph, Node};
use crate::{Input, Result, Rows};
use memlens_rows::{Stat, Text, Zone, ZoneKind};
use serde_json::json;

pub(super) fn import(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let graphs = litert::read(input, rows)?;
    let has_internals = graphs.iter().any(|graph| graph.is_delegate_internal);
    let mut run = AverageRun { rows, has_internals, end_ns: 0, track: "".into() };
    graphs.iter().try_for_each(|graph| run.graph(graph))?;
    if !graphs.is_empty() {
        run.rows.extend_run(run.end_ns);
    }
    Ok(())
}

struct AverageRun<'a, 'r> {
    rows: &'a mut Rows<'r>,
    /// The delegate nodes have rows, and so have the operators inside them.
    has_internals: bool,
    end_ns: i64,
    track: Text,
}

fn duration_ns(node: &Node) -> u64 {
    (node.mean_ms * node.calls as f64 * 1e6).round() as u64
}

fn total_ns(nodes: &[Node]) -> u64 {
    nodes.iter().map(duration_ns).fold(0, u64::saturating_add)
}

impl AverageRun<'_, '_> {
    fn graph(&mut self, graph: &Graph) -> Result<()> {
        let mut name = if graph.name.is_empty() { "main".into() } else { graph.name.clone() };
        if graph.is_delegate_internal {
            name += " delegates";
        }
        self.track = if graph.is_initialization { "initialization" } else { "average run" }.into();
        if graph.is_initialization {
            name = format!("initialize {name}");
        } else {
            self.metrics(&name, graph)?;
        }
        let (name, nodes_ns) = (Text::from(name), total_ns(&graph.nodes));
        let whole_ns = graph.mean_run_us.map_or(nodes_ns, |time| (time * 1e3).round() as u64);
        let end_ns = self.end_ns.saturating_add_unsigned(whole_ns);
        let args = json!({"runs": graph.runs, "nodes": graph.nodes.len()}).to_string();
        let self_ns = Some(whole_ns.saturating_sub(nodes_ns));
        let zone = leaf_zone(ZoneKind::Graph, &name, whole_ns);
        self.put(Zone { self_ns, args: Some(args.into()), ..zone }, None)?;

        // A delegate node has no row of its own. Its operators come together, with rising indexes.
        let is_inside = |node: &Node| node.is_delegated() || graph.is_delegate_internal;
        let together = |a: &Node, b: &Node| is_inside(a) && is_inside(b) && a.index() <= b.index();
        let mut delegates = 0;
        for nodes in graph.nodes.chunk_by(together) {
            let mut parent = name.clone();
            if is_inside(&nodes[0]) {
                delegates += 1;
                parent = format!("{name} delegate {delegates}").into();
                let whole = leaf_zone(ZoneKind::Delegate, &parent, total_ns(nodes));
                self.put(Zone { self_ns: Some(0), ..whole }, Some(&name))?;
            }
            for node in nodes {
                self.node(node, graph, &parent, is_inside(node))?;
            }
        }
        self.end_ns = self.end_ns.max(end_ns);
        Ok(())
    }

    fn node(&mut self, node: &Node, graph: &Graph, parent: &Text, delegated: bool) -> Result<()> {
        let is_summed = self.has_internals && !delegated && node.kind.contains("Delegate");
        let kind = if is_summed { ZoneKind::Summary } else { ZoneKind::Operator };
        let kind = if graph.is_initialization { ZoneKind::Zone } else { kind };
        let args = json!({
            "graph": graph.name, "id": node.index(), "node": node.name, "delegated": delegated,
            "mean_ms": node.mean_ms, "first_ms": node.first_ms, "memory_kb": node.memory_kb,
        });
        let (args, calls) = (Some(args.to_string().into()), Some(node.calls));
        let zone = leaf_zone(kind, &node.kind, duration_ns(node));
        self.put(Zone { args, calls, ..zone }, Some(parent))?;
        self.end_ns = self.end_ns.saturating_add_unsigned(duration_ns(node));
        Ok(())
    }

    fn metrics(&mut self, name: &str, graph: &Graph) -> Result<()> {
        let runs = graph.runs.map(|runs| ("runs", runs as f64, None));
        let mean = graph.mean_run_us.map(|time| ("mean_ms", time / 1e3, Some("ms")));
        let types = graph.types.iter().map(|(kind, time)| (&**kind, *time, Some("ms")));
        let mut all = runs.into_iter().chain(mean).chain(types);
        all.try_for_each(|(of, value, unit)| self.rows.metric(&format!("{name}.{of}"), value, unit))
    }

    fn put(&mut self, zone: Zone, parent: Option<&Text>) -> Result<()> {
        self.rows.count(Stat::ZonesLaidEndToEnd, 1);
        let (track, start_ns) = (Some(self.track.clone()), Some(self.end_ns));
        self.rows.zone(Zone { track, start_ns, parent: parent.cloned(), ..zone })
    }
}
