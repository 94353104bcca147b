//! The tables that describe a model.

use super::View;
use super::sheet::Sheet;
use memlens_import::model::{Model, ModelFormat, Subgraph, weight_bytes};
use serde_json::{Value, json};
use std::collections::BTreeMap;
use std::path::Path;

pub fn sheets(model: &Model, path: &Path, only: Option<usize>) -> Vec<Sheet> {
    let chosen = || {
        model.subgraphs.iter().enumerate().filter(|(number, _)| only.is_none_or(|it| it == *number))
    };
    let sheet = |view, title: &str, columns: &[&'static str], rows| Sheet {
        view,
        title: title.into(),
        columns: columns.into(),
        rows,
    };
    let has_graph = model.format == ModelFormat::Tflite;
    let types = match has_graph {
        true => {
            let rows = model.operators_by_type(only).into_iter().map(|row| json!(row)).collect();
            sheet(View::Types, "Operators by type", &["operator", "count"], rows)
        }
        false => {
            sheet(View::Types, "Tensors by type", &["type", "count", "bytes"], tensor_types(model))
        }
    };
    vec![
        sheet(View::Summary, &path.display().to_string(), &["name", "value"], summary(model)),
        sheet(
            View::Subgraphs,
            "Subgraphs. Arena figures are modelled, without kernels' scratch space or delegates",
            &[
                "subgraph",
                "name",
                "signature",
                "operators",
                "tensors",
                "weight_bytes",
                "arena_peak_bytes",
                "peak_op",
                "arena_bytes",
                "variable_bytes",
            ],
            chosen().filter(|_| has_graph).map(subgraph).collect(),
        ),
        types,
        sheet(
            View::Operators,
            "Execution order",
            &[
                "subgraph",
                "op",
                "operator",
                "composite",
                "inputs",
                "outputs",
                "weight_bytes",
                "calls",
            ],
            chosen().flat_map(operators).collect(),
        ),
        sheet(
            View::Tensors,
            "Tensors",
            &[
                "subgraph",
                "tensor",
                "name",
                "shape",
                "type",
                "bytes",
                "storage",
                "file_offset",
                "first_op",
                "last_op",
                "arena_offset",
                "scales",
            ],
            chosen().flat_map(|(_, subgraph)| tensors(subgraph)).collect(),
        ),
    ]
}

fn summary(model: &Model) -> Vec<Value> {
    let mut rows = vec![
        json!(["format", model.format.name()]),
        json!(["file_bytes", model.file_bytes]),
        json!(["tensors", model.tensors().count()]),
        json!(["mapped_tensors", model.mapped().count()]),
        json!(["weight_bytes", weight_bytes(model.mapped())]),
    ];
    if model.format == ModelFormat::Tflite {
        let arenas = model.subgraphs.iter().filter_map(|subgraph| subgraph.arena);
        rows.extend([
            json!(["subgraphs", model.subgraphs.len()]),
            json!([
                "operators",
                model.subgraphs.iter().map(|it| it.operators.len()).sum::<usize>()
            ]),
            json!(["arena_peak_bytes", arenas.map(|arena| arena.peak_bytes).max()]),
        ]);
    }
    let own: Vec<Value> = rows.iter().map(|row| row[0].clone()).collect();
    rows.extend(model.metadata.iter().map(|(name, value)| {
        let name =
            if own.iter().any(|it| it == name) { format!("metadata.{name}") } else { name.clone() };
        json!([name, value.parse::<i64>().map_or(json!(value), Value::from)])
    }));
    rows
}

fn subgraph((number, it): (usize, &Subgraph)) -> Value {
    let arena = it.arena.unwrap_or_default();
    json!([
        number,
        it.name,
        it.signature,
        it.operators.len(),
        it.tensors.len(),
        weight_bytes(it.tensors.iter()),
        arena.peak_bytes,
        arena.peak_operator,
        arena.planned_bytes,
        arena.variable_bytes
    ])
}

fn operators((number, subgraph): (usize, &Subgraph)) -> impl Iterator<Item = Value> {
    subgraph.operators.iter().enumerate().map(move |(step, it)| {
        let weights =
            weight_bytes(it.inputs.iter().map(|&input| &subgraph.tensors[input as usize]));
        json!([number, step, it.kind, it.detail, it.inputs, it.outputs, weights, it.calls])
    })
}

fn tensors(subgraph: &Subgraph) -> impl Iterator<Item = Value> {
    subgraph.tensors.iter().map(|it| {
        let (first, last) = it.lifetime.unzip();
        json!([
            it.subgraph,
            it.index,
            it.name,
            it.shape,
            it.data_type,
            it.bytes,
            it.storage.as_str(),
            it.file_offset,
            first,
            last,
            it.arena_offset,
            it.scales
        ])
    })
}

fn tensor_types(model: &Model) -> Vec<Value> {
    let mut sums: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
    for tensor in model.tensors() {
        let sum = sums.entry(&tensor.data_type).or_default();
        *sum = (sum.0 + 1, sum.1.saturating_add(tensor.bytes.unwrap_or(0)));
    }
    sums.into_iter().map(|(name, (count, bytes))| json!([name, count, bytes])).collect()
}
