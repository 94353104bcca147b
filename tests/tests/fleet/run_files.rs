//! A run moves between stores as one file.

use crate::{digests, fails_with, import_trace, record_sum, rows};
use memlens_tests::{Sandbox, memlens_binary};
use std::fs;

#[test]
fn a_moved_run_is_the_same_run() {
    let sandbox = Sandbox::new();
    record_sum(&sandbox, 100_000, &["--name", "base"]);
    sandbox.memlens(&["export", "--format", "run", "--output", "any name"]).success();
    import_trace(&sandbox, &["--store", "other"]);
    sandbox.memlens(&["import", "any name", "--store", "other"]).success();

    let digests = digests(&sandbox);
    assert_eq!(rows(&sandbox, &["sql", "--store", "other", &digests]), sandbox.sql(&digests));
    let annotated = |store| {
        let words = ["annotate", "sum.c", "--run", "base", "--store", store];
        sandbox
            .memlens(&words)
            .success()
            .stdout
            .replace("Run 2", "Run 1")
            .replace("./sum 100000", "./sum")
    };
    assert_eq!(annotated("other"), annotated(".memlens"));
    sandbox.memlens(&["export", "-o", "fleet/"]).success();
    let again = sandbox.memlens(&["export", "-o", "fleet/", "--store", "other"]).success();
    assert!(again.stderr.contains("already there"), "{again}");

    let piped = "\"$0\" export --format run | \"$0\" import - --store other --name piped";
    sandbox.run(&["sh", "-c", piped, memlens_binary().to_str().unwrap()]).success();
    assert_eq!(rows(&sandbox, &["runs", "--store", "other"])[2]["name"], "piped");
}

#[test]
fn a_damaged_or_foreign_file_is_refused_and_none_of_its_sql_runs() {
    let sandbox = Sandbox::new();
    import_trace(&sandbox, &[]);
    sandbox.memlens(&["export", "--output", "good.memlens"]).success();
    let good = fs::read(sandbox.path("good.memlens")).unwrap();
    let cases = [
        ("drop table f.run; create view f.run as select error('its SQL ran') as format", "views"),
        ("create macro f.count(x) as error('its SQL ran')", "macros"),
        (
            "drop table f.run; create table f.run (info text, format bigint as (length(info) - 1));
             insert into f.run values ('{}')",
            "computed columns",
        ),
        ("drop table f.run", "no memlens run"),
        ("update f.run set format = 99", "format 99"),
        ("insert into f.contexts (id, parent) values (1, null), (1, 1)", "no tree"),
    ];
    let mut script = String::new();
    for (number, (change, _)) in cases.iter().enumerate() {
        sandbox.write(&format!("{number}.db"), &good);
        script += &format!("attach '{number}.db' as f; {change}; detach f;");
    }
    sandbox.memlens(&["sql", &script]).success();
    for (number, (_, cause)) in cases.iter().enumerate() {
        fails_with(sandbox.memlens(&["import", &format!("{number}.db")]), cause);
    }
    let flipped = good.iter().enumerate().map(|(at, byte)| byte ^ u8::from(at % 65_536 == 20_000));
    for damaged in [good[..good.len() / 2].to_vec(), flipped.collect()] {
        sandbox.write("bad.db", damaged);
        fails_with(sandbox.memlens(&["import", "bad.db"]), "cannot import bad.db: it is damaged");
    }
    assert_eq!(sandbox.run(&["ls", "-A", ".memlens/runs"]).stdout, ".lock\n1.duckdb\n");

    // Nor does it run if the file is put into the store by hand.
    for file in ["0.db", "2.db"] {
        fs::copy(sandbox.path(file), sandbox.store().join("runs/2.duckdb")).unwrap();
        fails_with(sandbox.memlens(&["sql", "select 1"]), "describes no run");
    }
}
