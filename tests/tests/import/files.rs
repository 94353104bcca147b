//! What holds for every format: compression, encodings, pipes, folders and bad input.

use memlens_tests::{Sandbox, memlens_binary};

fn trace(events: usize) -> String {
    let event = |n| format!("{{\"ph\":\"X\",\"name\":\"é{n}\",\"ts\":{n},\"dur\":1}},\r\n");
    format!("[{}", (0..events).map(event).collect::<String>())
}

#[test]
fn compressed_piped_and_utf16_files_read_like_plain_ones() {
    let sandbox = Sandbox::new();
    sandbox.write("plain", trace(9000));
    let units = "\u{feff}".encode_utf16().chain(trace(9000).encode_utf16().collect::<Vec<_>>());
    sandbox.write("wide", units.flat_map(u16::to_le_bytes).collect::<Vec<_>>());
    let memlens = memlens_binary().display().to_string();
    for script in ["gzip <plain | \"$0\" import -", "\"$0\" import wide"] {
        sandbox.run(&["sh", "-c", script, &memlens]).success();
        assert_eq!(
            sandbox.number("select count(distinct name) from zones where name ^@ 'é'"),
            9000
        );
    }
}

#[test]
fn a_cut_off_file_keeps_its_whole_records() {
    let sandbox = Sandbox::new();
    sandbox.write("plain", trace(3) + "{\"ph\":");
    let output = sandbox.memlens(&["import", "plain"]).success();
    assert!(
        output.stderr.contains("plain, line 4") && output.stderr.contains("cut off"),
        "{output}"
    );
    assert_eq!(sandbox.number("select count(*) from zones"), 3);

    sandbox.write("long", trace(9000));
    sandbox.run(&["sh", "-c", "gzip <long | head -c 20000 >cut.gz"]).success();
    sandbox.memlens(&["import", "cut.gz"]).success();
    assert!((1000..9000).contains(&sandbox.number("select count(*) from zones")));
    assert_eq!(sandbox.stat("cut_off_files"), 1);
}

#[test]
fn a_failed_import_names_the_cause_and_leaves_no_run() {
    let sandbox = Sandbox::new();
    for (contents, phrase) in
        [("", "empty"), ("dear diary", "Chrome trace"), ("{\"traceEvents\":[]}", "no records")]
    {
        let output = sandbox.memlens(&["import", &sandbox.write("bad", contents)]).exits(1);
        assert!(output.stderr.contains(phrase), "{output}");
    }
    let left = std::fs::read_dir(sandbox.store().join("runs")).unwrap().flatten();
    assert_eq!(left.filter(|entry| entry.file_name() != ".lock").count(), 0);
}

#[test]
fn a_folder_gives_a_run_for_each_unrelated_file() {
    let sandbox = Sandbox::new();
    sandbox.write("traces/a.json", trace(1));
    sandbox.write("traces/deeper/b.json", trace(2));
    sandbox.write("traces/notes.txt", "not a trace");
    let output = sandbox.memlens(&["import", "traces", "--name", "t"]).success();
    assert!(output.stderr.contains("notes.txt"), "{output}");
    assert_eq!(sandbox.value("select string_agg(name order by id) from runs"), "t-1,t-2");
}

#[test]
fn a_large_run_keeps_every_field_of_its_later_zones() {
    let sandbox = Sandbox::new();
    let pair =
        |n: u64| format!("outer,a.cpp,1,{0},9,{1},\ninner,b.cpp,2,{0},4,{1},{n}\n", n * 10, n % 2);
    let header = "name,src_file,src_line,ns_since_start,exec_time_ns,thread,value\n".to_owned();
    sandbox
        .memlens(&[
            "import",
            &sandbox.write("z", header + &String::from_iter((0..50_000).map(pair))),
        ])
        .success();
    let query = "select count(*) from zones where track = (start_ns // 10 % 2)::text and
        (concat(name, file, line, self_ns, parent) = 'outera.cpp15' or
         concat(name, file, line, self_ns, parent) = 'innerb.cpp24outer' and (args ->> 'text')::int * 10 = start_ns)";
    assert_eq!(sandbox.number(query), 100_000);
}

#[test]
fn a_column_that_fills_late_is_kept() {
    let sandbox = Sandbox::new();
    let header = "name,src_file,src_line,ns_since_start,exec_time_ns,thread,value\n".to_owned();
    let row = |n| format!("z,a.c,1,{n},1,1,{}\n", if n == 89_000 { "late" } else { "" });
    let file = sandbox.write("z", header + &String::from_iter((0..100_000).map(row)) + "z\n");
    sandbox.memlens(&["import", &file]).success();
    let query = "select concat_ws(' ', count(self_ns), count(args), sum(calls),
        max(start_ns) filter (args ->> 'text' = 'late')) from zones";
    assert_eq!(sandbox.value(query), "100000 1 100000 89000");
    assert!(sandbox.memlens(&["report"]).success().stdout.contains("Warning: 1 row of"));
}

#[test]
fn tables_that_a_spreadsheet_has_saved_give_the_same_rows() {
    let sandbox = Sandbox::new();
    let zones = "select concat_ws(' ', name, file, duration_ns, calls) from zones";
    let marks = "select concat_ws(' ', name, time_ns) from marks";
    let nodes = "select args ->> 'node' from zones where kind = 'op'";
    for (text, query, expected) in [
        (
            "name;src_file;total_ns;counts\na; f.c;1.234.567;4.000\nTotal;;9;9\n",
            zones,
            "a f.c 1234567 4000",
        ),
        ("MessageName,total_ns\nx, y,\"1,011,749\"\n", marks, "x, y 1011749"),
        ("total_ns,MessageName,note\n5,\"x, y\",7\n", marks, "x, y 5"),
        ("node type,avg_ms,name,,\nADD,2,[sum]:3,,\n", nodes, "[sum]:3"),
    ] {
        sandbox.memlens(&["import", &sandbox.write("table", text)]).success();
        assert_eq!(sandbox.value(query), expected, "{text}");
    }
}
