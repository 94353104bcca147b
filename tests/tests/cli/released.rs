//! What has been released stays: stores, the command line and the columns of the views.
//!
//! The lists in `released/` only grow, and a store there is never written again.

use crate::common::{help_pages, json, record_true};
use memlens_tests::Sandbox;
use serde_json::json;
use std::collections::BTreeSet;

#[track_caller]
fn assert_is_listed(offered: BTreeSet<String>, list: &str, name: &str) {
    let listed: BTreeSet<_> = list.lines().map(str::to_owned).collect();
    let lines = |a: &BTreeSet<String>, b| Vec::from_iter(a.difference(b).cloned()).join("\n");
    let (gone, new) = (lines(&listed, &offered), lines(&offered, &listed));
    assert!(gone.is_empty(), "these were released, and must keep working:\n{gone}");
    assert!(new.is_empty(), "add these to released/{name}:\n{new}");
}

/// `--by line` for each value of an option, or else only its flag.
fn spellings(entry: &str) -> Vec<String> {
    let flags = entry.split_whitespace().take_while(|word| word.starts_with('-'));
    let values = entry.split_once("[possible values:").and_then(|(_, rest)| rest.split_once(']'));
    let values = values.into_iter().flat_map(|(values, _)| values.split(','));
    let mut all: Vec<_> = flags.map(|flag| flag.trim_end_matches(',').to_owned()).collect();
    let flag = all.last().map_or(String::new(), |flag| format!("{flag} "));
    all.extend(values.map(|value| format!("{flag}{}", value.trim())));
    all
}

#[test]
fn the_command_line_is_as_listed() {
    let (sandbox, mut offered) = (Sandbox::new(), BTreeSet::new());
    for (command, _) in help_pages(&sandbox) {
        let words: Vec<_> = command.split(' ').skip(1).chain(["-h"]).collect();
        let help = sandbox.memlens(&words).success().stdout;
        // A description goes on in lines that are indented further.
        let help = help.replace("\n       ", "");
        let entries =
            help.lines().map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "));
        let all = entries.flat_map(|entry| spellings(&entry));
        let own = all.filter(|flag| !["-h", "--help", "--store"].contains(&&**flag));
        offered.extend(own.map(|spelling| format!("{command} {spelling}")));
        offered.insert(command);
    }
    assert_is_listed(offered, include_str!("released/commands.txt"), "commands.txt");
}

const COLUMNS: &str = "select table_name || '.' || column_name || ' ' || data_type as name
    from duckdb_columns() where database_name = 'memory' and schema_name = 'main' and not internal";

#[test]
fn the_views_are_as_listed() {
    let columns = record_true().sql(COLUMNS);
    let offered = columns.iter().map(|row| row["name"].as_str().unwrap().to_owned()).collect();
    assert_is_listed(offered, include_str!("released/views.txt"), "views.txt");
}

/// Run 1 is of a program whose line 7 sums 65,536 longs eight times. Run 2 is a Chrome trace with a
/// zone of 3 µs inside one of 10 µs.
#[test]
fn a_store_of_release_0_1_opens_whole() {
    let sandbox = Sandbox::new();
    sandbox.write("store.tar.gz", include_bytes!("released/store-0.1.tar.gz"));
    sandbox.run(&["tar", "-xzf", "store.tar.gz"]).success();
    sandbox.record(&["--name", "today"], &["true"]).success();
    let names: Vec<_> = json(&sandbox, &["runs"]).iter().map(|run| run["name"].clone()).collect();
    assert_eq!(names, ["recorded", "imported", "today"]);

    let sql = |query: &str| json(&sandbox, &["sql", "--run", "1", "--run", "2", query]);
    assert_eq!(
        sql("select loads, pattern, stride from lines where file like '%/sum.c' and line = 7"),
        [json!({"loads": 8 << 16, "pattern": "strided", "stride": 8})]
    );
    let unknown =
        "select count(library_cost_ns) + count(total_cost_ns) as known from project_lines";
    assert_eq!(sql(unknown), [json!({"known": 0})]);
    for by in ["line", "caller", "object", "context", "thread"] {
        let rows = json(&sandbox, &["report", "--run", "1", "--from", "0", "--by", by]);
        assert!(rows.iter().any(|row| row["loads"].as_u64() > Some(6 << 16)), "{by}: {rows:?}");
    }
    assert_eq!(
        sql("select name, duration_ns from zones order by start_ns"),
        [("outer", 10_000), ("inner", 3000)]
            .map(|(name, ns)| json!({"name": name, "duration_ns": ns}))
    );
    let views = include_str!("released/views.txt").lines().filter_map(|line| line.split_once('.'));
    let whole = |(view, _)| format!("select count(hash(row)) from {view} row");
    let reads = Vec::from_iter(BTreeSet::from_iter(views.map(whole)));
    assert_eq!(sql(&reads.join(" union all ")).len(), reads.len());

    for (command, shows) in [
        ("report --run recorded", "sum.c:7"),
        ("annotate --run recorded sum.c", "sum += cells[i];"),
        ("footprint --run recorded", "main"),
        ("report --run imported --by zone", "inner"),
    ] {
        let output = sandbox.memlens(&command.split(' ').collect::<Vec<_>>()).success();
        assert!(output.stdout.contains(shows), "{output}");
    }
}
