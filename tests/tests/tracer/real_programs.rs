//! The benchmark's three real programs, on small inputs.

use memlens_tests::{Sandbox, have_tools, program};
use serde_json::Value;
use std::fs;

const PYTHON: &str = "/usr/bin/python3";

fn shrunk(sandbox: &Sandbox, name: &str, size: &str, smaller: &str) -> String {
    let text = fs::read_to_string(program(name)).unwrap();
    assert!(text.contains(size), "{name} no longer has the size {size}");
    sandbox.write(name, text.replace(size, smaller))
}

fn report(sandbox: &Sandbox) -> String {
    sandbox.memlens(&["report", "--by", "function", "--format", "markdown"]).success().stdout
}

fn assert_reported(sandbox: &Sandbox, function: &str) {
    // Markdown may escape the underscores.
    let report = report(sandbox).replace('\\', "");
    assert!(report.contains(function), "{function} is not in\n{report}");
}

#[test]
fn sqlite() {
    if have_tools(&["sqlite3"]) {
        let sandbox = Sandbox::new();
        shrunk(&sandbox, "index.sql", "3000000", "60000");
        sandbox.same_as_native(&[], &["sqlite3", ":memory:", ".read index.sql"]).success();
        assert_reported(&sandbox, "sqlite3VdbeExec");
    }
}

#[test]
fn python() {
    if have_tools(&[PYTHON]) {
        let sandbox = Sandbox::new();
        let script = shrunk(&sandbox, "table.py", "8_000_000", "200_000");
        sandbox.same_as_native(&[], &[PYTHON, &script]).success();
        assert_reported(&sandbox, "PyEval_EvalFrameDefault");
    }
}

/// Distributions strip it and it exports nothing, so its module is all that there is to name.
#[test]
fn zstd() {
    if have_tools(&["zstd", PYTHON]) {
        let sandbox = Sandbox::new();
        let bytes = fs::read(PYTHON).unwrap();
        let input = sandbox.write("input", &bytes[..bytes.len().min(1 << 20)]);
        sandbox.same_as_native(&[], &["zstd", "-19", "--single-thread", "-c", &input]).success();
        let busiest = "select module from functions group by 1 order by sum(loads) desc limit 1";
        let module = sandbox.value(busiest);
        assert!(matches!(&module, Value::String(path) if path.contains("zstd")), "{module}");
        let report = report(&sandbox);
        assert!(report.lines().any(|row| row.starts_with('|') && row.contains("zstd")), "{report}");
    }
}
