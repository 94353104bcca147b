//! Inputs that would not fit in memory if they were held whole.

use crate::common::{report, table};
use memlens_tests::memory::peak_until_end;
use memlens_tests::{Running, Sandbox};
use serde_json::json;

const MOST_BYTES: u64 = 500_000_000;

fn import_within_bounds(text: String) -> Sandbox {
    let sandbox = Sandbox::new();
    let file = sandbox.write("large", text);
    let running = Running::start(&mut sandbox.memlens_command(&["import", &file]));
    let peak = peak_until_end(&running);
    running.wait().success();
    assert!(peak < MOST_BYTES, "{peak} bytes");
    sandbox
}

#[test]
fn half_a_million_sites() {
    const SITES: u64 = 500_000;
    let function = |n: u64| {
        let lines = (50 * n + 1..=50 * n + 50).map(|line| format!("{line} {line} {line} 1 1\n"));
        format!("fn=space::Class{n}::method(int)\n{}", String::from_iter(lines))
    };
    let functions = String::from_iter((0..SITES / 50).map(function));
    let sandbox = import_within_bounds(format!("events: Ir Dr Dw D1mr\nfl=a.cc\n{functions}"));
    let query = "select count(*), count(*) filter (loads = line),
        (select count(*) from sites where samples = loads + 1) from lines";
    assert_eq!(table(&sandbox, query), json!([[SITES, SITES, SITES]]));
    let functions = report(&sandbox, &["function", "--limit=0"]);
    let loads: u64 = functions.iter().map(|row| row["loads"].as_u64().unwrap()).sum();
    assert_eq!(loads, SITES * (SITES + 1) / 2);
}

#[test]
fn events_with_long_arguments() {
    let text = "x".repeat(100_000);
    let event = |n| format!(r#"{{"ph":"X","ts":{n},"dur":1,"args":{{"n":{n},"text":"{text}"}}}},"#);
    let sandbox = import_within_bounds(format!("[{}", String::from_iter((0..3000).map(event))));
    let query = "select count(*) from zones
        where length(args) > 100000 and prefix(args, concat('{\"n\":', start_ns // 1000, ','))";
    assert_eq!(sandbox.number(query), 3000);
}
