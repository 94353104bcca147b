//! The result of a query, in terms that need no knowledge of Arrow.

use duckdb::Statement;
use duckdb::arrow::array::{Array, AsArray, StructArray, make_array};
use duckdb::arrow::datatypes::DataType;
use duckdb::arrow::util::display::{ArrayFormatter, FormatOptions};
use itertools::Itertools;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Column {
    pub name: String,
    pub is_number: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Value {
    Null,
    Bool(bool),
    /// In decimal, with every digit, since a sum can exceed 64 bits. Also `NaN`, `inf` and `-inf`.
    Number(String),
    /// Also dates, times and whatever else has no variant of its own.
    Text(String),
    List(Vec<Value>),
    /// A struct or a map.
    Fields(Vec<(String, Value)>),
}

/// Rows stay in their compact columns until they are asked for.
#[derive(Debug)]
pub struct Answer {
    pub columns: Vec<Column>,
    chunks: Vec<StructArray>,
}

impl Answer {
    pub(super) fn collect(executed: &Statement<'_>) -> duckdb::Result<Self> {
        let chunks =
            std::iter::from_fn(|| executed.step().transpose()).collect::<Result<_, _>>()?;
        Ok(Self { columns: columns_of(executed), chunks })
    }

    pub fn row_count(&self) -> usize {
        self.chunks.iter().map(Array::len).sum()
    }

    pub fn rows(&self) -> impl Iterator<Item = Vec<Value>> {
        self.chunks.iter().flat_map(rows_of)
    }
}

pub(super) fn columns_of(executed: &Statement<'_>) -> Vec<Column> {
    (executed.schema().fields().iter())
        .map(|field| Column {
            name: field.name().clone(),
            is_number: field.data_type().is_numeric(),
        })
        .collect()
}

pub(super) fn rows_of(chunk: &StructArray) -> impl Iterator<Item = Vec<Value>> {
    let mut columns: Vec<_> =
        chunk.columns().iter().map(|column| values(column).into_iter()).collect();
    (0..chunk.len()).map(move |_| columns.iter_mut().filter_map(Iterator::next).collect())
}

fn values(array: &dyn Array) -> Vec<Value> {
    let nulls = array.logical_nulls();
    let each = |value: &dyn Fn(usize) -> Value| {
        let is_null = |row| nulls.as_ref().is_some_and(|nulls| nulls.is_null(row));
        (0..array.len()).map(|row| if is_null(row) { Value::Null } else { value(row) }).collect()
    };
    match array.data_type() {
        DataType::Boolean => each(&|row| Value::Bool(array.as_boolean().value(row))),
        DataType::List(_) => each(&|row| Value::List(values(&array.as_list::<i32>().value(row)))),
        DataType::FixedSizeList(..) => {
            each(&|row| Value::List(values(&array.as_fixed_size_list().value(row))))
        }
        DataType::Struct(fields) => {
            let columns: Vec<_> = array.as_struct().columns().iter().map(|c| values(c)).collect();
            each(&|row| {
                let names = fields.iter().map(|field| field.name().clone());
                Value::Fields(names.zip(columns.iter().map(|column| column[row].clone())).collect())
            })
        }
        DataType::Map(..) => each(&|row| {
            let entries = array.as_map().value(row);
            let keys = values(entries.column(0)).into_iter().map(|key| key.to_string());
            Value::Fields(keys.zip(values(entries.column(1))).collect())
        }),
        // Arrow cannot print a named time zone, but the instant is in UTC whatever the name.
        DataType::Timestamp(unit, Some(zone)) if &**zone != "+00:00" => {
            let utc = DataType::Timestamp(*unit, Some("+00:00".into()));
            match array.to_data().into_builder().data_type(utc).build() {
                Ok(data) => values(&make_array(data)),
                Err(cause) => each(&|_| Value::Text(cause.to_string())),
            }
        }
        kind => {
            let wrap = if kind.is_numeric() { Value::Number } else { Value::Text };
            match ArrayFormatter::try_new(array, &FormatOptions::new().with_display_error(true)) {
                Ok(formatter) => each(&|row| wrap(formatter.value(row).to_string())),
                Err(cause) => each(&|_| Value::Text(cause.to_string())),
            }
        }
    }
}

impl Value {
    /// `None` unless it is a number that fits.
    pub fn number<T: std::str::FromStr>(&self) -> Option<T> {
        if let Self::Number(digits) = self { digits.parse().ok() } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

impl std::fmt::Display for Value {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Null => formatter.write_str("NULL"),
            Self::Bool(value) => value.fmt(formatter),
            Self::Number(text) | Self::Text(text) => formatter.write_str(text),
            Self::List(items) => write!(formatter, "[{}]", items.iter().format(", ")),
            Self::Fields(fields) => {
                let fields = fields.iter().map(|(name, value)| format!("{name}: {value}"));
                write!(formatter, "{{{}}}", fields.format(", "))
            }
        }
    }
}
