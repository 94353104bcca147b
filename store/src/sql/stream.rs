//! A result that is read while the query runs, and so may be larger than memory.

use super::answer::{Column, Value, columns_of, rows_of};
use crate::Result;
use crate::database::sql_error;
use duckdb::Statement;
use duckdb::arrow::array::{Array, StructArray};
use std::collections::VecDeque;

/// A query with fewer rows fails, if it does, before anything is written.
const ROWS_AHEAD: usize = 100_000;

/// The rows end early if the query fails, which [`Stream::finish`] then says.
pub struct Stream<'a> {
    pub columns: Vec<Column>,
    statement: Statement<'a>,
    ahead: VecDeque<StructArray>,
    chunk: std::vec::IntoIter<Vec<Value>>,
    /// Set once DuckDB has no more.
    outcome: Option<Result<()>>,
}

impl<'a> Stream<'a> {
    pub(super) fn start(mut statement: Statement<'a>) -> Result<Self> {
        // The crate's own iterator panics if the query fails midway, so the steps are taken here.
        let _ = statement.stream_arrow([]).map_err(sql_error)?;
        let mut stream = Self {
            columns: columns_of(&statement),
            statement,
            ahead: VecDeque::new(),
            chunk: Vec::new().into_iter(),
            outcome: None,
        };
        let mut rows = 0;
        while rows < ROWS_AHEAD
            && let Some(chunk) = stream.step()
        {
            rows += chunk.len();
            stream.ahead.push_back(chunk);
        }
        stream.finish().map(|()| stream)
    }

    fn step(&mut self) -> Option<StructArray> {
        if self.outcome.is_none() {
            match self.statement.step() {
                Ok(Some(chunk)) => return Some(chunk),
                end => self.outcome = Some(end.map(drop).map_err(sql_error)),
            }
        }
        None
    }

    /// Whether no row is left.
    pub fn is_empty(&self) -> bool {
        self.outcome.is_some() && self.ahead.is_empty() && self.chunk.len() == 0
    }

    pub fn finish(&self) -> Result<()> {
        self.outcome.clone().unwrap_or(Ok(()))
    }
}

impl Iterator for Stream<'_> {
    type Item = Vec<Value>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(row) = self.chunk.next() {
                return Some(row);
            }
            let chunk = self.ahead.pop_front().or_else(|| self.step())?;
            self.chunk = rows_of(&chunk).collect::<Vec<_>>().into_iter();
        }
    }
}
