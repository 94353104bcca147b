//! Starts DuckDB, words statements for it, and reads their results by column name.

use crate::{Error, Resource, Result};
use duckdb::arrow::array::{Array, ArrowPrimitiveType, AsArray};
use duckdb::arrow::datatypes::*;
use duckdb::{Config, Connection, Statement};
use memlens_os::address_space_left;
use memlens_rows::table::{ColumnError, Datum, FromDatum, Record};
use std::fmt::Display;
use std::path::Path;

/// What DuckDB maps to start, to attach a run and to answer a small query, with some to spare.
const LEAST_ADDRESS_SPACE: u64 = 96 << 20;

const ONE_THREAD: &[(&str, &str)] = &[("threads", "1"), ("async_threads", "0")];

pub(crate) fn connect_with_one_thread(settings: &[(&str, &str)]) -> Result<Connection> {
    connect(&[ONE_THREAD, settings].concat())
}

/// An in-memory database that never fetches or loads an extension unasked.
pub(crate) fn connect(settings: &[(&str, &str)]) -> Result<Connection> {
    let failed = |cause: &dyn Display| {
        let cause = first_line(cause);
        Error::exhausted(&cause).unwrap_or(Error::Engine(cause))
    };
    #[cfg(packed_duckdb)]
    crate::engine::load().map_err(|cause| failed(&cause))?;
    let left = address_space_left();
    if let Some(left) = left.filter(|&left| left < LEAST_ADDRESS_SPACE) {
        let cause = format!("only {} MiB of address space is left for DuckDB", left >> 20);
        return Err(Error::Exhausted { resource: Resource::Memory, cause });
    }
    // Each thread would take its stack and its allocator's reserves out of what is left.
    let frugal = left.iter().flat_map(|_| ONE_THREAD);
    let open = || {
        let mut config = Config::default().enable_autoload_extension(false)?;
        for (name, value) in frugal.chain(settings) {
            config = config.with(name, value)?;
        }
        Connection::open_in_memory_with_flags(config)
    };
    open().map_err(|cause| failed(&cause))
}

/// Text as an SQL literal.
pub(crate) fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// DuckDB follows some messages with a stack trace or with our own SQL.
pub(crate) fn first_line(error: &dyn Display) -> String {
    error.to_string().lines().next().unwrap_or_default().to_owned()
}

/// DuckDB takes every path for a pattern.
pub(crate) fn literal_pattern(path: &Path) -> String {
    path.to_string_lossy().replace('[', "[[]").replace('*', "[*]").replace('?', "[?]")
}

pub(crate) fn sql_error(cause: duckdb::Error) -> Error {
    // A query's other failures may quote its data, so only these kinds are searched for a shortage.
    let line = first_line(&cause);
    let is_of_system = ["IO Error", "Invalid Error", "Out of Memory Error: Allocation"]
        .iter()
        .any(|kind| line.starts_with(kind));
    Error::exhausted(&line).filter(|_| is_of_system).unwrap_or(Error::Sql(cause.to_string()))
}

/// Converts each row of a query's result.
pub(crate) fn select<T>(
    database: &Connection,
    query: &str,
    convert: impl FnMut(&Record<'_>) -> Result<T, ColumnError>,
) -> duckdb::Result<Vec<T>> {
    read_rows(database.prepare(query)?, convert)
}

/// The result of a query that has one row and one column.
pub(crate) fn select_value<T: FromDatum>(database: &Connection, query: &str) -> duckdb::Result<T> {
    let values = select(database, query, |record| record.only())?;
    values.into_iter().next().ok_or(duckdb::Error::QueryReturnedNoRows)
}

pub(crate) fn read_rows<T>(
    mut statement: Statement<'_>,
    mut convert: impl FnMut(&Record<'_>) -> Result<T, ColumnError>,
) -> duckdb::Result<Vec<T>> {
    let mut rows = Vec::new();
    statement.raw_execute()?;
    let names = statement.column_names();
    while let Some(chunk) = statement.step()? {
        let columns =
            Vec::from_iter(chunk.columns().iter().map(|it| (it.logical_nulls(), reader(it))));
        for row in 0..chunk.len() {
            let datum = |index: usize| match &columns[index] {
                (Some(nulls), _) if nulls.is_null(row) => Datum::Null,
                (_, read) => read(row),
            };
            let converted = convert(&Record { names: &names, datum: &datum });
            // This is the one variant that shows its cause alone.
            rows.push(converted.map_err(|it| duckdb::Error::ToSqlConversionFailure(it.into()))?);
        }
    }
    Ok(rows)
}

/// Gives the value in a row.
type Reader<'a> = Box<dyn Fn(usize) -> Datum<'a> + 'a>;

fn reader(array: &dyn Array) -> Reader<'_> {
    fn integers<T: ArrowPrimitiveType<Native: TryInto<i64>>>(array: &dyn Array) -> Reader<'_> {
        let values = array.as_primitive::<T>().values();
        Box::new(|row| values[row].try_into().map_or(Datum::Other, Datum::Integer))
    }
    match array.data_type() {
        DataType::UInt8 => integers::<UInt8Type>(array),
        DataType::UInt32 => integers::<UInt32Type>(array),
        DataType::UInt64 => integers::<UInt64Type>(array),
        DataType::Int32 => integers::<Int32Type>(array),
        DataType::Int64 => integers::<Int64Type>(array),
        // HUGEINT, which a sum is.
        DataType::Decimal128(_, 0) => integers::<Decimal128Type>(array),
        DataType::Boolean => {
            let flags = array.as_boolean();
            Box::new(|row| Datum::Integer(flags.value(row).into()))
        }
        DataType::Float64 => {
            let values = array.as_primitive::<Float64Type>();
            Box::new(|row| Datum::Real(values.value(row)))
        }
        DataType::Utf8 => {
            let texts = array.as_string::<i32>();
            Box::new(|row| Datum::Text(texts.value(row).into()))
        }
        _ => Box::new(|_| Datum::Other),
    }
}
