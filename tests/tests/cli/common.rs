//! A recorded program whose counts are known, and checks that many tests share.

use memlens_tests::{Output, Sandbox};
use serde_json::Value;

pub const SHARES: &str = "cli/shares.c";

/// The loads of `@late`, and of `@shared` in the thread `small`. The thread `large` makes three
/// times as many.
pub const UNIT: u64 = 4096 * 5000;

pub fn record_shares() -> Sandbox {
    let sandbox = Sandbox::new();
    let program = sandbox.compile(SHARES, &[]);
    sandbox.record(&["--period", "200000", "--burst", "256"], &[&program]).success();
    sandbox
}

pub fn record_true() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.record(&[], &["true"]).success();
    sandbox
}

#[track_caller]
pub fn json(sandbox: &Sandbox, arguments: &[&str]) -> Vec<Value> {
    let output = sandbox.memlens(&[arguments, &["--format", "json"]].concat()).success();
    serde_json::from_str(&output.stdout).unwrap_or_else(|error| panic!("{error} in {output}"))
}

#[track_caller]
pub fn assert_fails(output: Output, phrases: &[&str]) {
    let output = output.exits(1);
    assert!(phrases.iter().all(|phrase| output.stderr.contains(phrase)), "{output}");
    assert!(
        output.stdout.is_empty() && output.stderr.matches("memlens: ").count() == 1,
        "{output}"
    );
}
