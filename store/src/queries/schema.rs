//! The names and types of the views.

use crate::Result;
use crate::sql::Session;
use std::collections::BTreeSet;

/// Those of the views and of their columns.
pub fn names(session: &Session) -> Result<BTreeSet<String>> {
    let query = "SELECT unnest([table_name, column_name]) FROM duckdb_columns()
                 WHERE NOT internal AND database_name = 'memory' AND schema_name = 'main'";
    Ok(session.select(query, |row| row.only())?.into_iter().collect())
}

/// The statement that lists a view's columns.
pub fn columns_of(view: &str) -> String {
    let view = view.replace('"', "\"\"");
    format!("SELECT column_name AS \"column\", column_type AS type FROM (DESCRIBE \"{view}\")")
}
