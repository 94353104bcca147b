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

/// Each command, from `memlens` down to such as `memlens plan io`, with its `--help`.
pub fn help_pages(sandbox: &Sandbox) -> Vec<(String, String)> {
    let (mut pages, mut pending) = (Vec::new(), vec!["memlens".to_owned()]);
    while let Some(command) = pending.pop() {
        let words: Vec<_> = command.split(' ').skip(1).chain(["--help"]).collect();
        let help = sandbox.memlens(&words).success().stdout;
        let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
        let names = (listed.take_while(|line| !line.is_empty()))
            .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
            .filter(|name| !["", "help"].contains(name));
        pending.extend(names.map(|name| format!("{command} {name}")));
        pages.push((command, help));
    }
    assert!(pages.iter().any(|(command, _)| command == "memlens plan io"));
    pages
}
