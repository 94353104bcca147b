//! Defines each view when a statement first names it. Defining all of them takes DuckDB several
//! times as long as most queries.

use duckdb::Connection;
use std::cell::RefCell;
use std::collections::HashSet;

/// The beginnings of words with which a query can ask what views there are.
const INTROSPECTION: [&str; 8] =
    ["describe", "duckdb_", "information_schema", "pg_", "pragma", "query", "show", "sqlite_"];

/// Names and queries. A view may use those before it.
#[derive(Default)]
pub(crate) struct PendingViews(RefCell<Vec<(String, String)>>);

impl PendingViews {
    pub fn add(&mut self, name: String, query: String) {
        self.0.get_mut().push((name, query));
    }

    pub fn are_left(&self) -> bool {
        !self.0.borrow().is_empty()
    }

    pub fn define_all(&self, database: &Connection) -> duckdb::Result<()> {
        self.define(database, |_| true)
    }

    pub fn define_for(&self, database: &Connection, statement: &str) -> duckdb::Result<()> {
        let views = self.0.borrow();
        let needed = views_behind(statement, views.iter().map(|(name, query)| (&**name, &**query)));
        drop(views);
        // Another kind of statement could change the schema that views go into, or begin a
        // transaction whose rollback would lose them.
        let first = statement.split(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
        let is_query =
            first.is_some_and(|word| ["select", "from", "with"].contains(&&*word.to_lowercase()));
        let looks_about = |name: &String| INTROSPECTION.iter().any(|start| name.starts_with(start));
        if !is_query || statement.contains(';') || names(statement).iter().any(looks_about) {
            return self.define_all(database);
        }
        self.define(database, |name| needed.contains(name))
    }

    fn define(&self, database: &Connection, is_due: impl Fn(&str) -> bool) -> duckdb::Result<()> {
        let mut views = self.0.borrow_mut();
        while let Some(index) = views.iter().position(|(name, _)| is_due(name)) {
            let (name, query) = &views[index];
            database.execute_batch(&format!("CREATE VIEW {name} AS {query}"))?;
            views.remove(index);
        }
        Ok(())
    }
}

/// Those of `views` that a statement may read. Each has its name and its query, and may use those
/// before it.
pub(crate) fn views_behind<'a>(
    statement: &str,
    views: impl DoubleEndedIterator<Item = (&'a str, &'a str)>,
) -> HashSet<String> {
    let mut needed: HashSet<_> = names(statement).into_iter().collect();
    let mut behind = HashSet::new();
    for (name, query) in views.rev() {
        if needed.contains(name) {
            behind.insert(name.to_owned());
            let code = query.lines().filter(|line| !line.trim_start().starts_with("--"));
            needed.extend(code.flat_map(names));
        }
    }
    behind
}

/// The words of a text, of which `stored.sites` is one.
pub(crate) fn names(text: &str) -> Vec<String> {
    let text = text.to_lowercase();
    let paths = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '.');
    let of_path = |path: &str| {
        if path.starts_with("stored.") {
            vec![path.to_owned()]
        } else {
            path.split('.').map(str::to_owned).collect()
        }
    };
    paths.flat_map(of_path).collect()
}
