//! Reads the operator profile of LiteRT's benchmark: many tables between titles and prose.

use crate::text::{Header, Lines};
use crate::{Input, Result, Rows};

/// Bounds the memory; the largest real profile has 300 kB.
const MAX_BYTES: usize = 32 << 20;

/// One subgraph's profile, in initialization or in the regular runs.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Graph {
    /// Empty if the profile does not name it.
    pub name: String,
    pub is_initialization: bool,
    /// Older releases list the operators of all delegate nodes in a table of their own.
    pub is_delegate_internal: bool,
    /// In the order in which they first ran.
    pub nodes: Vec<Node>,
    /// LiteRT's own sums: each node type, and its milliseconds in a run.
    pub types: Vec<(String, f64)>,
    pub runs: Option<u64>,
    pub mean_run_us: Option<f64>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Node {
    /// Such as `RESHAPE` or `Fully Connected (NC, F32) GEMM`.
    pub kind: String,
    /// Its outputs and index, or `Delegate/KIND:INDEX`.
    pub name: String,
    pub first_ms: Option<f64>,
    /// For one call.
    pub mean_ms: f64,
    pub memory_kb: Option<f64>,
    /// In one run. Operators with the same type and index in several delegate nodes share a row.
    pub calls: u64,
}

impl Node {
    pub fn is_delegated(&self) -> bool {
        self.name.starts_with("Delegate/")
    }

    /// Among the subgraph's nodes, or among the operators of its delegate node.
    pub fn index(&self) -> Option<u64> {
        self.name.rsplit_once([':', '/'])?.1.parse().ok()
    }
}

/// Also that of the table that the benchmark prints, whose columns are in brackets.
pub(super) fn header(line: &str) -> Option<Header> {
    let start = line.trim_start_matches(|c: char| !c.is_alphabetic()).get(..4)?;
    start.eq_ignore_ascii_case("node").then(|| Header::parse(line, &["node type", "avg ms"]))?
}

/// Leaves out the subgraphs that never ran.
pub fn read(input: &mut Input, rows: &mut Rows<'_>) -> Result<Vec<Graph>> {
    let (mut lines, mut graphs) = (Lines::open(input)?, Vec::<Graph>::new());
    let (mut graph, mut table) = (Graph::default(), None::<Header>);
    let (mut is_repeat, mut bytes) = (false, 0);
    while let Some(line) = lines.read()? {
        bytes += line.text.len() + 32;
        if bytes > MAX_BYTES {
            return Err(line.error(format!("the profile is above {} MiB", MAX_BYTES >> 20)));
        }
        // A spreadsheet pads titles with separators.
        let text = line.text.trim_matches(|c: char| c.is_whitespace() || ",;\"".contains(c));
        if let Some(next) = heading(text, &graph) {
            graphs.push(std::mem::replace(&mut graph, next));
            table = None;
        } else if text.contains("=====") {
            (is_repeat, table) = (text.contains("Top by"), None);
        } else if let Some((_, figures)) = text.split_once("Timings (microseconds):") {
            let value = |key| figures.split(' ').find_map(|word| word.strip_prefix(key));
            graph.runs = value("count=").and_then(|count| count.parse().ok());
            graph.mean_run_us = value("avg=").or(value("curr=")).and_then(number);
            table = None;
        } else if text.starts_with("Number of nodes executed") {
            table = None;
        } else if let Some(header) = header(line.text) {
            table = Some(header);
        } else if let Some(header) = table.as_ref().filter(|_| !is_repeat && !text.is_empty()) {
            match node(header, line.text).filter(|_| line.is_ended) {
                Some(node) if header.has("name") => graph.nodes.push(node),
                Some(node) => graph.types.push((node.kind, node.mean_ms)),
                None => line.reject(rows, "expected a node type and then its figures"),
            }
        }
    }
    graphs.push(graph);
    graphs.retain(|graph| !graph.nodes.is_empty());
    Ok(graphs)
}

/// The graph that this line begins.
fn heading(text: &str, current: &Graph) -> Option<Graph> {
    let next = Graph { is_initialization: current.is_initialization, ..Graph::default() };
    if text.contains("Profiling Info for") {
        return Some(Graph { is_initialization: text.contains("Initialization"), ..next });
    }
    if text.starts_with("Delegate internal") {
        return Some(Graph { is_delegate_internal: true, name: current.name.clone(), ..next });
    }
    let title = text.strip_suffix(" profile:")?.trim_end_matches(')');
    let index = title.split_once("index: ").map(|(_, index)| format!("subgraph {index}"));
    let name = title.split_once("name: ").map(|(_, name)| name.into()).or(index);
    Some(Graph { name: name.unwrap_or_default(), ..next })
}

fn number(field: &str) -> Option<f64> {
    let digits = field.trim().trim_matches('"').trim().trim_end_matches('%').replacen(',', ".", 1);
    digits.parse().ok().filter(|value: &f64| value.is_finite())
}

/// Raw files leave the commas of a node's type unquoted, so it reaches to the first number.
fn node(header: &Header, line: &str) -> Option<Node> {
    let separator = char::from(header.separator).to_string();
    // A spreadsheet pads every row to the widest.
    let fields: Vec<_> = line.trim_end_matches(&separator).split(&separator).collect();
    let first_figure = fields.iter().position(|field| number(field).is_some())?;
    let kind_column = header.column("node type").index?;
    let at = |name| Some(header.column(name).index?.checked_sub(kind_column + 1)? + first_figure);
    let figure = |name| number(fields.get(at(name)?)?);
    let text = |fields: &[&str]| {
        fields.join(&separator).trim_matches(|c: char| c.is_whitespace() || c == '"').to_owned()
    };
    let name = fields.get(at("name").unwrap_or(fields.len())..).unwrap_or_default();
    let last = header.names.iter().rposition(|name| !name.is_empty());
    let name = if header.column("name").index == last { name } else { &name[..name.len().min(1)] };
    Some(Node {
        kind: text(&fields[..first_figure]),
        // LiteRT turns the commas of a name into tabs.
        name: text(name).replace('\t', ","),
        first_ms: figure("first"),
        mean_ms: figure("avg ms").filter(|&time| time >= 0.0)?,
        memory_kb: figure("mem KB"),
        calls: if header.has("times called") { figure("times called")? as u64 } else { 1 },
    })
}
