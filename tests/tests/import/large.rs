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
    // A function for each site takes the most memory.
    let function =
        |n| format!("fn=space::Class{n}::method(int, std::vector<int> const&)\n{n} {n} {n} 1 1\n");
    let functions = String::from_iter((1..=SITES).map(function));
    let sandbox = import_within_bounds(format!("events: Ir Dr Dw D1mr\nfl=a.cc\n{functions}"));
    let query = "select count(*), count(*) filter (loads = line),
        (select count(*) from sites where samples = loads + 1) from lines";
    assert_eq!(table(&sandbox, query), json!([[SITES, SITES, SITES]]));
    let loads = sandbox.number("select sum(loads)::bigint from functions");
    assert_eq!(report(&sandbox, &["function", "--limit=1"])[0]["loads"], SITES);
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
