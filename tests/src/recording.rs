//! Records in a sandbox, and reads the latest run back through SQL.

use crate::{Output, Sandbox, mark, program, run};
use serde_json::Value;
use std::process::Command;

impl Sandbox {
    /// `memlens record OPTIONS -- COMMAND`, not yet started.
    pub fn record_command(&self, options: &[&str], command: &[&str]) -> Command {
        self.memlens_command(&[&["record"], options, &["--"], command].concat())
    }

    #[track_caller]
    pub fn record(&self, options: &[&str], command: &[&str]) -> Output {
        run(&mut self.record_command(options, command))
    }

    /// Runs `command` alone and recorded, and requires the same output and exit status. The
    /// recorder may add to standard error. Returns the recorded run's output.
    #[track_caller]
    pub fn same_as_native(&self, options: &[&str], command: &[&str]) -> Output {
        let native = self.run(command);
        let recorded = self.record(options, command);
        assert!(
            recorded.code == native.code
                && recorded.stdout_bytes == native.stdout_bytes
                && recorded.stderr.contains(&native.stderr),
            "the runs differ\n=== native: {native}\n=== recorded: {recorded}"
        );
        recorded
    }

    /// An object for each row.
    #[track_caller]
    pub fn sql(&self, query: &str) -> Vec<Value> {
        let output = self.memlens(&["sql", "--format", "json", query]).success();
        match serde_json::from_str(&output.stdout) {
            Ok(rows) => rows,
            Err(error) => panic!("expected a JSON array ({error}) from {output}"),
        }
    }

    /// The result of a query with one row and one column.
    #[track_caller]
    pub fn value(&self, query: &str) -> Value {
        let rows = self.sql(query);
        let cells: Vec<_> =
            rows.iter().filter_map(Value::as_object).flat_map(|row| row.values()).collect();
        assert_eq!(cells.len(), 1, "expected one value from `{query}`, got {rows:?}");
        cells[0].clone()
    }

    /// Like [`Self::value`], for a count. NULL, as from a sum of no rows, is 0.
    #[track_caller]
    pub fn number(&self, query: &str) -> u64 {
        let value = self.value(query);
        let number = if value.is_null() { Some(0) } else { value.as_u64() };
        number.unwrap_or_else(|| panic!("expected a count from `{query}`, got {value}"))
    }

    /// An SQL condition on `file` and `line` that selects the line of `source` marked `// @NAME`.
    pub fn at(&self, source: &str, name: &str) -> String {
        let file = program(source).replace('\'', "''");
        format!("file = '{file}' and line = {}", mark(source, name))
    }

    /// The loads and stores of a marked line, from `lines`.
    #[track_caller]
    pub fn counts(&self, source: &str, name: &str) -> (u64, u64) {
        let rows =
            self.sql(&format!("select loads, stores from lines where {}", self.at(source, name)));
        let sum = |column| rows.iter().map(|row| row[column].as_u64().expect("a count")).sum();
        (sum("loads"), sum("stores"))
    }

    /// A row of `stats`; 0 if there is none.
    #[track_caller]
    pub fn stat(&self, name: &str) -> u64 {
        self.number(&format!("select sum(value)::bigint from stats where name = '{name}'"))
    }
}
