//! The reference pages agree with the binary.

use crate::common::{help_pages, json, record_true};
use memlens_tests::Sandbox;
use std::collections::BTreeMap;

const SQL_PAGE: &str = include_str!("../../../docs/sql.md");
const CLI_PAGE: &str = include_str!("../../../docs/cli.md");

/// The cells of the table rows under a heading that begin with code, without the backticks.
fn table_rows(heading: &str) -> Vec<Vec<String>> {
    let section = SQL_PAGE.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let rows = section.lines().filter(|line| line.starts_with("| `"));
    rows.map(|row| row.split('|').skip(1).map(|cell| cell.trim().replace('`', "")).collect())
        .collect()
}

#[test]
fn the_page_lists_every_view_and_column() {
    let names =
        |heading| table_rows(heading).iter().map(|row| &*row[0]).collect::<Vec<_>>().join(", ");
    let columns = |cell: &str| {
        format!("run, {cell}")
            .replace("measures", &names("Measures"))
            .replace("evidence", &names("Evidence"))
    };
    let documented: BTreeMap<_, _> =
        table_rows("Views").iter().map(|row| (row[0].clone(), columns(&row[2]))).collect();
    let actual = record_true().sql(
        "select table_name, string_agg(column_name, ', ' order by column_index) as names
         from duckdb_columns() where database_name = 'memory' and schema_name = 'main' and not internal
         group by table_name",
    );
    let text = |value: &serde_json::Value| value.as_str().unwrap().to_owned();
    let actual = actual.iter().map(|row| (text(&row["table_name"]), text(&row["names"]))).collect();
    assert_eq!(documented, actual);
}

#[test]
fn every_query_of_the_page_runs() {
    let sandbox = Sandbox::new();
    let kernels = sandbox.compile("kernels.c", &["-fno-tree-vectorize"]);
    sandbox.record(&[], &["true"]).success();
    sandbox.record(&[], &[&kernels, "column", "chase"]).success();
    let queries: Vec<_> =
        SQL_PAGE.split("```sql\n").skip(1).map(|rest| rest.split("```").next().unwrap()).collect();
    assert!(queries.len() >= 12);
    for query in queries {
        let rows = json(&sandbox, &["sql", "--run", "1", "--run", "2", query]);
        // The kernels have one thread.
        assert_eq!(rows.is_empty(), query.contains("threads > 1"), "{query}");
    }
}

#[test]
fn the_page_names_every_command_and_option() {
    for (command, help) in help_pages(&Sandbox::new()).into_iter().skip(1) {
        let name = command.trim_start_matches("memlens ");
        assert!(CLI_PAGE.contains(&format!("`{name}")), "docs/cli.md lacks {command}");
        // The options of a command within another are on its own page.
        if name.contains(' ') {
            continue;
        }
        let words = help.split(|c: char| !c.is_ascii_lowercase() && c != '-');
        for option in words.filter(|word| word.starts_with("--") && *word != "--help") {
            assert!(CLI_PAGE.contains(option), "docs/cli.md lacks {command} {option}");
        }
    }
}
