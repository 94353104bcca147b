//! `memlens record` as a command, `runs`, `rm` and `doctor`.

use crate::common::{assert_fails, json};
use memlens_tests::Sandbox;

#[test]
fn runs_are_listed_chosen_and_removed_by_id_or_name() {
    let sandbox = Sandbox::new();
    let first = sandbox.record(&["--name", "first"], &["sh", "-c", "echo out; exit 7"]).exits(7);
    assert_eq!(first.stdout, "out\n");
    assert!(first.stderr.contains("memlens report") && !first.stderr.contains('\x1b'), "{first}");
    sandbox.record(&[], &["true"]).success();

    let runs = json(&sandbox, &["runs"]);
    let shared = ["id", "name", "source", "command", "started_at", "wall_ns", "exit_code"];
    let view = sandbox.sql("from runs order by id");
    assert!(shared.iter().all(|column| runs[0][column] == view[0][column]), "{runs:?} {view:?}");
    assert_eq!(runs[0]["command"], "sh -c 'echo out; exit 7'");
    assert!(runs[0]["exit_code"] == 7 && runs[1]["id"] == 2 && runs[1]["name"].is_null());
    assert!(sandbox.memlens(&["report"]).stdout.starts_with("Run 2: true"));
    assert!(sandbox.memlens(&["report", "--run", "first"]).stdout.starts_with("Run 1 (first)"));

    assert_fails(sandbox.memlens(&["rm", "2", "frist"]), &["`frist`", "memlens runs"]);
    assert_eq!(json(&sandbox, &["runs"]).len(), 2);
    sandbox.memlens(&["rm", "2", "first", "1"]).success();
    assert_eq!(json(&sandbox, &["runs"]).len(), 0);
}

#[test]
fn a_hostile_name_stays_text_everywhere() {
    let sandbox = Sandbox::new();
    let name = "=a'); DROP TABLE runs;--\x1b[2J|<b>\n\"";
    sandbox.record(&["--name", name], &["true"]).success();
    assert_eq!(sandbox.value("select name from runs"), name);
    for command in [&["runs"][..], &["report", "--run", name], &["sql", "select name from runs"]] {
        let table = sandbox.memlens(command).success().stdout;
        assert!(table.contains(r"--\x1b[2J|<b>") && !table.contains('\x1b'), "{table}");
        let markdown =
            sandbox.memlens(&[command, &["--format", "markdown"]].concat()).success().stdout;
        assert!(markdown.contains(r#"\[2J\|\<b\>\\n""#), "{markdown}");
    }
    let csv =
        sandbox.memlens(&["sql", "--format", "csv", "select name from runs"]).success().stdout;
    assert_eq!(csv, format!("name\n\"'{}\"\n", name.replace('"', "\"\"")));
}

#[test]
fn wrong_usage_exits_2_and_creates_nothing() {
    let sandbox = Sandbox::new();
    for arguments in [
        "",
        "record",
        "record --exact --light -- true",
        "record --pid 1 -- true",
        "record --period 0 -- true",
        "record --burst 99999999 -- true",
        "record --duration -1 -- true",
        "record --name 12 -- true",
        "record --nonsense -- true",
        "report --by colour",
        "report --format yaml",
        "sql --nonsense",
        "annotate",
        "rm",
    ] {
        let output = sandbox.memlens(&arguments.split_whitespace().collect::<Vec<_>>()).exits(2);
        assert!(output.stdout.is_empty() && !output.stderr.is_empty(), "{output}");
    }
    assert!(!sandbox.store().exists());
}

#[test]
fn the_doctor_explains_every_check() {
    let sandbox = Sandbox::new();
    let checks = json(&sandbox, &["doctor"]);
    let page = sandbox.memlens(&["doctor"]).success().stdout;
    assert!(checks.len() > 1 && checks.last().unwrap()["name"] == "store");
    for check in checks {
        assert!(
            check["available"].is_boolean() && page.contains(check["detail"].as_str().unwrap()),
            "{page}"
        );
    }
}
