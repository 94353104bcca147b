//! `memlens sql` outside a terminal.

use crate::common::{assert_fails, json, record_true};
use memlens_tests::{Running, memlens_binary};
use serde_json::json;

#[test]
fn json_has_numbers_as_numbers() {
    let sandbox = record_true();
    let query = "select sum(x) as sum, 1.50 as decimal, 0.25::double as real, 'nan'::double as nan, \
                 '7' as text, null as nothing, [1, 2] as list, true as flag from (values (2), (3)) t(x)";
    let expected = json!({"sum": 5, "decimal": 1.5, "real": 0.25, "nan": null, "text": "7",
                          "nothing": null, "list": [1, 2], "flag": true});
    assert_eq!(sandbox.sql(query), [expected]);
    assert_eq!(sandbox.sql("from zones").len(), 0);
    assert_eq!(
        sandbox.memlens(&["sql", "--format", "csv", "from metrics"]).stdout,
        "run,name,value,unit\n"
    );
}

#[test]
fn a_script_on_standard_input_prints_only_its_queries() {
    let sandbox = record_true();
    let mut sql = Running::start(&mut sandbox.memlens_command(&["sql", "--format", "csv"]));
    sql.send("-- setup\ncreate table t as select ';' as x;\ninsert into t values ('y');\nfrom t");
    assert_eq!(sql.wait().success().stdout, "x\n;\ny\n");
    assert_eq!(sandbox.value("-- a comment first\nselect 1"), 1);
}

#[test]
fn the_views_hold_the_chosen_runs() {
    let sandbox = record_true();
    sandbox.record(&["--name", "second"], &["true"]).success();
    let query = "select list(distinct run order by run) as runs from sites";
    assert_eq!(sandbox.value(query), json!([2]));
    let both = json(&sandbox, &["sql", "--run", "second", "--run", "1", "--run", "2", query]);
    assert_eq!(both[0]["runs"], json!([1, 2]));
}

#[test]
fn wrong_sql_gets_one_message_with_a_next_step() {
    let sandbox = record_true();
    assert_fails(sandbox.memlens(&["sql", "select lods from lines"]), &["lods", "DESCRIBE"]);
    assert_fails(
        sandbox.memlens(&["sql", "select 1; from nowhere"]),
        &["nowhere", "project_lines"],
    );
    assert_fails(sandbox.memlens(&["sql", "selec 1"]), &["syntax error"]);
    assert_fails(sandbox.memlens(&["sql", "select error('late') from range(9)"]), &["late"]);
    assert_fails(sandbox.memlens(&["sql", " ; "]), &["empty"]);
}

#[test]
fn a_closed_pipe_is_quiet_and_a_full_device_is_not() {
    let sandbox = record_true();
    let binary = memlens_binary();
    let shell = |script: &str| {
        sandbox.run(&["bash", "-o", "pipefail", "-c", script, binary.to_str().unwrap()])
    };
    for format in ["table", "csv", "json", "markdown"] {
        let piped = shell(&format!("\"$0\" sql --format {format} 'from range(50000)' | head -n 1"))
            .success();
        assert_eq!((piped.stdout.lines().count(), piped.stderr.as_str()), (1, ""));
    }
    assert_fails(shell("\"$0\" report > /dev/full"), &["No space left"]);
}

#[test]
fn views_that_no_query_has_named_yet_are_there() {
    let sandbox = record_true();
    assert_fails(sandbox.memlens(&["sql", "from project_line"]), &["project_lines"]);
    // Each query here is the first to name its view.
    let views = json(&sandbox, &["sql", "show tables"]);
    let query = |view: &serde_json::Value| format!("from {} limit 0;", view["name"]);
    sandbox.memlens(&["sql", &views.iter().rev().map(query).collect::<String>()]).success();
    for (script, shows) in [
        ("from stats limit 0; show tables", "zone_measures"),
        ("begin; from runs; rollback; select source from runs", "trace"),
        ("select source from query_table('ru' || 'ns')", "trace"),
        ("select source from memory.main.\"RUNS\"", "trace"),
    ] {
        assert!(sandbox.memlens(&["sql", script]).success().stdout.contains(shows), "{script}");
    }
}
