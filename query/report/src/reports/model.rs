//! The tables that describe a model, and what a run saw of it.

use crate::error::Result;
use crate::sheet::Kind::{Number, Path, Text};
use crate::sheet::{Cell, Column, Kind, Limit, Sheet, Table, both};
use crate::text::trim_start;
use crate::wording::{UNKNOWN, bytes, run_title};
use memlens_import::model::{Model, ModelFormat, weight_bytes};
use memlens_store::sql::{Answer, Session, Value};
use memlens_store::{Catalog, Run, queries};
use std::collections::BTreeMap;

const SCREENFUL: usize = 40;
/// Metadata can hold a whole chat template.
const LONGEST_TEXT: usize = 100;
/// The columns whose text is a JSON array.
const LISTS: [&str; 4] = ["shape", "inputs", "outputs", "calls"];

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum ModelView {
    Summary,
    Subgraphs,
    Types,
    Operators,
    Tensors,
    /// A run's faults and accesses, by tensor
    Use,
    /// The operators inside each delegate node of an imported LiteRT profile
    Delegates,
}

pub type Views<'a> = Vec<(ModelView, Table<'a>)>;

/// `is_chosen` says that the one view was asked for. In JSON, views are otherwise an object with a
/// member for each.
pub fn sheet(views: Views<'_>, is_chosen: bool, limit: Limit) -> Sheet<'_> {
    let most = limit.rows_or(if is_chosen { usize::MAX } else { SCREENFUL });
    let member = |(view, table): &(ModelView, Table<'_>)| {
        (format!("{view:?}").to_lowercase(), json(*view, table, most))
    };
    let mut members = views.iter().map(member);
    let document = if is_chosen { members.next().map(|it| it.1) } else { Some(members.collect()) };
    let tables = views.into_iter().map(|(_, table)| table.limited(most));
    let tables = tables.filter(|table| is_chosen || table.row_count > 0).collect();
    Sheet { tables, document, ..Sheet::default() }
}

fn json(view: ModelView, table: &Table<'_>, most: usize) -> serde_json::Value {
    let (names, rows) = table.data();
    let value = |name: &str, value: Value| match value {
        Value::Text(text) if !LISTS.contains(&name) => text.into(),
        Value::Text(text) | Value::Number(text) => text.parse().unwrap_or_default(),
        _ => serde_json::Value::Null,
    };
    if view == ModelView::Summary {
        return rows.map(|row| (row[0].to_string(), value("", row[1].clone()))).collect();
    }
    let object = |row: Vec<Value>| -> serde_json::Value {
        names.iter().zip(row).map(|(name, it)| (*name, value(name, it))).collect()
    };
    rows.take(most).map(object).collect()
}

/// Figures are shown in full, since offsets and sizes are compared to the byte.
fn plain(name: &str, kind: Kind) -> Column {
    both("", "", kind).named(name).titled(&name.replace('_', " "))
}

fn clipped(text: &str) -> Cell {
    Cell::worded(text, trim_start(text, LONGEST_TEXT))
}

fn list(items: &[impl serde::Serialize]) -> Cell {
    let text = serde_json::json!(items).to_string();
    if items.is_empty() { Cell::worded(text, UNKNOWN) } else { clipped(&text) }
}

/// `only` is the one subgraph to show.
pub fn of_file<'a>(model: &'a Model, title: String, only: Option<usize>) -> Views<'a> {
    let has_graph = model.format == ModelFormat::Tflite;
    let all = model.subgraphs.iter().enumerate();
    let chosen = all.filter(|(number, _)| only.is_none_or(|only| only == *number));
    let number = |name| plain(name, Number);
    let subgraphs = Table::of(chosen.clone().filter(|_| has_graph))
        .with(number("subgraph"), |(number, _)| *number)
        .with(plain("name", Path), |(_, it)| it.name.as_deref().map(clipped))
        .with(plain("signature", Text), |(_, it)| it.signature.as_deref().map(clipped))
        .with(number("operators"), |(_, it)| it.operators.len())
        .with(number("tensors"), |(_, it)| it.tensors.len())
        .with(number("weight_bytes"), |(_, it)| weight_bytes(it.tensors.iter()))
        .with(number("arena_peak_bytes"), |(_, it)| it.arena.unwrap_or_default().peak_bytes)
        .with(number("peak_op").optional(0), |(_, it)| it.arena.unwrap_or_default().peak_operator)
        .with(number("arena_bytes"), |(_, it)| it.arena.unwrap_or_default().planned_bytes)
        .with(number("variable_bytes").optional(0), |it| {
            it.1.arena.unwrap_or_default().variable_bytes
        });
    let steps = chosen.clone().flat_map(|(number, subgraph)| {
        subgraph.operators.iter().enumerate().map(move |(step, it)| (number, subgraph, step, it))
    });
    let operators = Table::of(steps)
        .with(number("subgraph"), |(number, ..)| *number)
        .with(number("op"), |(_, _, step, _)| *step)
        .with(plain("operator", Text), |(.., it)| clipped(&it.kind))
        .with(plain("composite", Text), |(.., it)| it.detail.as_deref().map(clipped))
        .with(plain("inputs", Text).optional(0), |(.., it)| list(&it.inputs))
        .with(plain("outputs", Text).optional(0), |(.., it)| list(&it.outputs))
        .with(number("weight_bytes"), |(_, subgraph, _, it)| {
            weight_bytes(it.inputs.iter().map(|&input| &subgraph.tensors[input as usize]))
        })
        .with(plain("calls", Text), |(.., it)| list(&it.calls));
    let tensors = Table::of(chosen.flat_map(|(_, subgraph)| &subgraph.tensors))
        .with(number("subgraph"), |it| it.subgraph)
        .with(number("tensor"), |it| it.index)
        .with(plain("name", Path), |it| clipped(&it.name))
        .with(plain("shape", Text), |it| list(&it.shape))
        .with(plain("type", Text), |it| clipped(&it.data_type))
        .with(number("bytes"), |it| it.bytes)
        .with(plain("storage", Text), |it| it.storage.as_str())
        .with(number("file_offset"), |it| it.file_offset)
        .with(number("first_op"), |it| it.lifetime.map(|(first, _)| first))
        .with(number("last_op"), |it| it.lifetime.map(|(_, last)| last))
        .with(number("arena_offset").optional(0), |it| it.arena_offset)
        .with(number("scales").optional(0), |it| it.scales);
    let arenas =
        "Subgraphs. Arena figures are modelled, without kernels' scratch space or delegates";
    vec![
        (ModelView::Summary, summary(model).captioned(title)),
        (ModelView::Subgraphs, subgraphs.hide_empty_columns(true).finish().captioned(arenas)),
        (
            ModelView::Types,
            if has_graph { operator_types(model, only) } else { tensor_types(model) },
        ),
        (
            ModelView::Operators,
            operators.hide_empty_columns(true).finish().captioned("Execution order"),
        ),
        (ModelView::Tensors, tensors.hide_empty_columns(true).finish().captioned("Tensors")),
    ]
}

fn summary(model: &Model) -> Table<'static> {
    let size = |size: u64| match size {
        ..1024 => size.into(),
        _ => Cell::worded(size, format!("{size} ({})", bytes(size))),
    };
    let mut own: Vec<(&str, Cell)> = vec![
        ("format", model.format.name().into()),
        ("file_bytes", size(model.file_bytes)),
        ("tensors", model.tensors().count().into()),
        ("mapped_tensors", model.mapped().count().into()),
        ("weight_bytes", size(weight_bytes(model.mapped()))),
    ];
    if model.format == ModelFormat::Tflite {
        let peaks = model.subgraphs.iter().filter_map(|it| Some(it.arena?.peak_bytes));
        own.extend([
            ("subgraphs", model.subgraphs.len().into()),
            (
                "operators",
                model.subgraphs.iter().map(|it| it.operators.len()).sum::<usize>().into(),
            ),
            ("arena_peak_bytes", peaks.max().map(size).into()),
        ]);
    }
    let metadata = model.metadata.iter().map(|(name, value)| {
        let prefix = if own.iter().any(|it| it.0 == name) { "metadata." } else { "" };
        let value = match value.parse::<i64>() {
            Ok(number @ 0..) if name.ends_with("bytes") => size(number.unsigned_abs()),
            number => number.map_or(clipped(value), Cell::from),
        };
        (format!("{prefix}{name}"), value)
    });
    Table::of(own.iter().map(|(name, value)| (name.to_string(), value.clone())).chain(metadata))
        .with(plain("name", Text), |(name, _)| clipped(name))
        .with(plain("value", Text), |(_, value)| value.clone())
        .finish()
}

fn operator_types(model: &Model, only: Option<usize>) -> Table<'_> {
    Table::of(model.operators_by_type(only))
        .with(plain("operator", Text), |(kind, _)| clipped(kind))
        .with(plain("count", Number), |(_, count)| *count)
        .finish()
        .captioned("Operators by type")
}

fn tensor_types(model: &Model) -> Table<'_> {
    let mut sums: BTreeMap<&str, (u64, u64)> = BTreeMap::new();
    for tensor in model.tensors() {
        let sum = sums.entry(&tensor.data_type).or_default();
        *sum = (sum.0 + 1, sum.1.saturating_add(tensor.bytes.unwrap_or(0)));
    }
    Table::of(sums)
        .with(plain("type", Text), |(name, _)| clipped(name))
        .with(plain("count", Number), |(_, (count, _))| *count)
        .with(plain("bytes", Number), |(_, (_, bytes))| *bytes)
        .finish()
        .captioned("Tensors by type")
}

/// What the run saw of the model at `path`, or of any model.
pub fn of_run(catalog: &Catalog, run: &Run, path: Option<&str>) -> Result<Views<'static>> {
    let session = Session::open(catalog, &[run.id])?;
    let view = |view, subject: &str, answer: Option<Answer>| {
        let answer = answer.filter(|answer| answer.row_count() > 0)?;
        let mut table = Table::of(answer.rows());
        for (at, column) in answer.columns.iter().enumerate() {
            let text = if column.name == "name" { Path } else { Text };
            let kind = if column.is_number { Number } else { text };
            table = table.with(plain(&column.name, kind), move |row| row[at].clone());
        }
        let caption = format!("{subject}. {}", run_title(run));
        Some((view, table.hide_empty_columns(true).finish().captioned(caption)))
    };
    let (delegates, used) =
        (queries::model::delegates(&session)?, queries::model::tensor_use(&session, path)?);
    let delegates = view(ModelView::Delegates, "Operators inside each delegate node", delegates);
    let used = view(ModelView::Use, "Faults, and accesses estimated from samples", used);
    Ok(delegates.into_iter().chain(used).collect())
}
