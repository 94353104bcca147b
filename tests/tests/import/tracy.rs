//! Tracy's saved captures, and the forms of its `csvexport`.

use crate::common::{imported, report, table};
use memlens_tests::Sandbox;
use memlens_tests::sample;
use serde_json::{Value, json};
use std::collections::BTreeMap;

/// Reads csvexport's totals without memlens: the numbers are the last eight fields.
fn exported(file: &str) -> BTreeMap<String, (u64, u64)> {
    let text = std::fs::read_to_string(sample(&format!("tracy/{file}")).unwrap()).unwrap();
    let mut totals = BTreeMap::<_, (u64, u64)>::new();
    for line in text.lines().skip(1) {
        let fields: Vec<_> = line.rsplitn(10, ',').collect();
        let (calls, total) = totals.entry(fields[9].to_owned()).or_default();
        *calls += fields[4].parse::<u64>().unwrap();
        *total += fields[6].parse::<u64>().unwrap();
    }
    totals
}

#[test]
fn the_report_of_every_form_equals_csvexport() {
    for (file, column, totals) in [
        ("attention-0.10.tracy", "total_ns", "attention-0.10.aggregate.csv"),
        ("attention-0.10.fork-unwrap.csv", "total_ns", "attention-0.10.aggregate.csv"),
        ("attention-0.10.aggregate.csv", "total_ns", "attention-0.10.aggregate.csv"),
        ("spmm-0.10.tracy", "total_ns", "spmm-0.10.aggregate.csv"),
        ("spmm-0.10.tracy", "self_ns", "spmm-0.10.self.csv"),
        ("spmm-0.10.self.csv", "total_ns", "spmm-0.10.self.csv"),
        ("commas-0.13.1.tracy", "total_ns", "commas-0.13.1.aggregate.csv"),
        ("commas-0.13.1.unwrap.csv", "total_ns", "commas-0.13.1.aggregate.csv"),
        ("commas-0.13.1.aggregate.csv", "total_ns", "commas-0.13.1.aggregate.csv"),
    ] {
        let Some(sandbox) = imported(&[&format!("tracy/{file}")]) else { return };
        let entry = |row: &Value| {
            let [calls, time] = ["calls", column].map(|column| row[column].as_u64().unwrap());
            (row["name"].as_str().unwrap().to_owned(), (calls, time))
        };
        let rows = report(&sandbox, &["zone"]);
        let reported: BTreeMap<_, _> =
            rows.iter().filter(|row| row["kind"] == "zone").map(entry).collect();
        assert_eq!(reported, exported(totals), "{file}");
    }
}

#[test]
fn real_captures_give_their_known_values() {
    for (file, name, expected) in [
        (
            "attention-0.10",
            "EnqueueProgram",
            json!([[3097, 84, 3, 17, 31844019715u64, 12, 5435519730u64]]),
        ),
        ("spmm-0.10", "initialize", json!([[4987, 42, 2, 0, 6987766824u64, 2, 1446601260]])),
        ("commas-0.13.1", "run", json!([[5601, 7, 3, 2, 8731524, 1, 4864985]])),
        ("commas-0.15.0", "matmul<f32, 64, 64>", json!([[5601, 7, 3, 2, 9378023, 400, 1427204]])),
    ] {
        let Some(sandbox) = imported(&[&format!("tracy/{file}.tracy")]) else { return };
        let query = format!(
            "select count(*), count(distinct name), count(distinct track),
                (select count(*) from marks where kind = 'message'), sum(duration_ns),
                count(*) filter (name = '{name}'), sum(duration_ns) filter (name = '{name}')
            from zones where kind = 'zone'"
        );
        assert_eq!(table(&sandbox, &query), expected, "{file}");
    }
}

#[test]
fn a_capture_and_its_exports_agree_zone_by_zone() {
    for (stem, zones, messages) in [
        ("attention-0.10", "fork-unwrap", "fork-messages"),
        ("commas-0.13.1", "unwrap", "messages"),
    ] {
        let exports = [zones, messages].map(|form| format!("tracy/{stem}.{form}.csv"));
        let Some(sandbox) = imported(&[&exports[0], &exports[1]]) else { return };
        sandbox.memlens(&["import", &sample(&format!("tracy/{stem}.tracy")).unwrap()]).success();
        let query = "with rows as (
                select run, name, start_ns, duration_ns, self_ns, parent, file, line, args from zones where kind in ('zone', 'op')
                union all select run, name, time_ns, 0, 0, '', '', 0, '' from marks where kind = 'message')
            select * exclude (run) from rows group by all having sum(if(run = 1, 1, -1)) <> 0";
        let output =
            sandbox.memlens(&["sql", "--run", "1", "--run", "2", "--format", "json", query]);
        assert_eq!(
            serde_json::from_str::<Value>(&output.success().stdout).unwrap(),
            json!([]),
            "{stem}"
        );
    }
}

#[test]
fn self_times_device_zones_texts_and_messages_are_right() {
    let Some(sandbox) = imported(&["tracy/attention-0.10.tracy"]) else { return };
    let rows = report(&sandbox, &["zone"]);
    assert_eq!(
        json!([rows[0]["name"], rows[0]["self_ns"]]),
        json!(["CompileProgram", 3489754319u64])
    );
    let query = "select count(*) filter (name = 'TensorDeallocate'), count(*) filter (kind = 'device'),
        count(distinct track) filter (kind = 'device'), (select [min(time_ns), max(time_ns)] from marks where kind = 'message')
        from zones";
    let found = table(&sandbox, query);
    assert_eq!(
        json!([found[0][0], found[0][1], found[0][3]]),
        json!([715, 2090, [1902094057, 4663494631u64]])
    );

    let Some(sandbox) =
        imported(&["tracy/commas-0.13.1.unwrap.csv", "tracy/commas-0.13.1.messages.csv"])
    else {
        return;
    };
    assert_eq!(
        sandbox.number("select count(*) from zones where (args ->> 'text') = 'm=64, n=64'"),
        400
    );
    let messages = json!([["start, two workers", 1011749824], ["done; \"ok\"", 1016614389]]);
    assert_eq!(table(&sandbox, "select name, time_ns from marks"), messages);
}

#[test]
fn a_cut_off_capture_keeps_its_whole_zones() {
    let Some(path) = sample("tracy/spmm-0.10.tracy") else { return };
    let (sandbox, bytes) = (Sandbox::new(), std::fs::read(path).unwrap());
    let output = sandbox.memlens(&["import", &sandbox.write("cut", &bytes[..bytes.len() * 2 / 3])]);
    assert!(output.success().stderr.contains("cut, byte "));
    assert!((100..4987).contains(&sandbox.number("select count(duration_ns) from zones")));
}

#[test]
fn the_rarer_forms_of_csvexport_are_read() {
    let sandbox = Sandbox::new();
    let zones = "name;src_file;src_line;ns_since_start;exec_time_ns;thread;value
a;b;a.cpp;3;100;50;1;one;two
second line
inner;a.cpp;4;110;20;1;
inner;a.cpp;4;soon;20;1;
heat;;;120;;;36.500000\n";
    let gpu = "name,src_file,Time from start of program,GPU execution time\nblit, 2,g.cpp,7,9\n";
    let files = [sandbox.write("z", zones), sandbox.write("g", gpu)];
    let output = sandbox.memlens(&["import", &files[0], &files[1]]).success();
    assert!(output.stderr.contains("z, line 5"), "{output}");
    let query =
        "select kind, name, start_ns, self_ns, parent, args ->> 'text' from zones order by 3";
    let expected = json!([
        ["device", "blit, 2", 7, null, null, null],
        ["zone", "a;b", 100, 30, null, "one;two"],
        ["zone", "inner", 110, 20, "a;b", null]
    ]);
    assert_eq!(table(&sandbox, query), expected);
    assert_eq!(
        table(&sandbox, "select name, time_ns, value from counters"),
        json!([["heat", 120, 36.5]])
    );

    let late = report(&sandbox, &["zone", "--from", "105ns", "--thread", "1"]);
    assert_eq!(json!([late.len(), late[0]["name"]]), json!([1, "inner"]));
    let plain = sandbox.memlens(&["report"]).success().stdout;
    assert!(["a;b", "a.cpp:4", "36.50"].iter().all(|text| plain.contains(text)), "{plain}");
}
