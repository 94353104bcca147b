//! The fleet's queries, in the SQL that both DuckDB and Apache Spark run.
//!
//! They never go into an export: whoever can write to a shared folder could change them there.

pub const HOTSPOTS: &str = include_str!("../../spark/hotspots.sql");
pub const FUNCTION_HOTSPOTS: &str = include_str!("../../spark/function_hotspots.sql");

/// Each with its name.
pub const QUERIES: [(&str, &str); 4] = [
    ("hotspots", HOTSPOTS),
    ("function_hotspots", FUNCTION_HOTSPOTS),
    ("footprint", include_str!("../../spark/footprint.sql")),
    ("function_footprint", include_str!("../../spark/function_footprint.sql")),
];

/// A PySpark script that has the queries in it.
pub fn spark_script() -> String {
    const TABLE: &str = "QUERIES: dict[str, str] = ";
    // A JSON object of strings is a Python dictionary too.
    let queries: serde_json::Value = QUERIES.into_iter().collect();
    let script = include_str!("../../spark/query.py");
    script.replacen(&format!("{TABLE}{{}}"), &format!("{TABLE}{queries:#}"), 1)
}
