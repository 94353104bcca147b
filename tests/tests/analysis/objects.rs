//! Objects and calling contexts, on programs whose data and calls are known by construction.

use crate::number;
use memlens_tests::{LspClient, Sandbox, eventually, have_tools, mark, program, skip};
use serde_json::Value;

const BLOCKS: &str = "objects/blocks.c";
const BYTES: u64 = 1 << 20;
/// The loads of one call of `sweep` over a block.
const SWEEP: u64 = BYTES / 8 * 16;
/// Short and frequent, so that each object has hundreds.
const DENSE: [&str; 4] = ["--period", "8000", "--burst", "100"];

#[track_caller]
fn assert_near(row: &Value, column: &str, expected: u64) {
    let error = number(row, column).abs_diff(expected);
    assert!(error <= expected / 5, "expected {column} near {expected}: {row}");
}

/// The objects of a marked line, summed.
#[track_caller]
fn object(all: &[Value], source: &str, name: &str) -> Value {
    let (file, line) = (program(source), mark(source, name));
    let mut rows = all.iter().filter(|row| row["file"] == file && row["line"] == line);
    let mut sum = rows.next().unwrap_or_else(|| panic!("no object at {name}: {all:#?}")).clone();
    for (row, column) in rows.flat_map(|row| ["bytes", "blocks", "loads"].map(|it| (row, it))) {
        sum[column] = (number(&sum, column) + row[column].as_u64().unwrap_or(0)).into();
    }
    sum
}

fn record(sandbox: &Sandbox, options: &[&str], command: &[&str]) -> Vec<Value> {
    sandbox.same_as_native(options, command).success();
    sandbox.sql("select * from objects")
}

fn check_kinds(options: &[&str], flags: &[&str]) {
    let sandbox = Sandbox::new();
    let (blocks, file) = (sandbox.compile(BLOCKS, flags), sandbox.path("data"));
    let all = record(&sandbox, &[&DENSE, options].concat(), &[&blocks, "kinds", &file]);
    for (line, kind, name) in [
        ("malloc", "heap", "plain"),
        ("calloc", "heap", "zeroed"),
        ("first", "heap", "first"),
        ("second", "heap", "second"),
        ("aligned", "heap", "aligned"),
        ("stored", "heap", "stored"),
        ("realloc", "heap", "grown"),
        ("mmap", "mmap", "mapped"),
        ("file", "file", &file),
        ("table", "global", "table"),
    ] {
        let row = object(&all, BLOCKS, line);
        assert!(row["kind"] == kind && row["name"] == name && row["bytes"] == BYTES, "{row}");
        assert_near(&row, "loads", SWEEP);
    }
    assert_near(all.iter().find(|row| row["kind"] == "stack").unwrap(), "loads", SWEEP);
    let loads: u64 = all.iter().filter_map(|row| row["loads"].as_u64()).sum();
    assert!(loads.abs_diff(sandbox.number("select sum(loads)::bigint from sites")) < 1000);
}

#[test]
fn every_kind_of_data_is_named() {
    check_kinds(&[], &[]);
    check_kinds(&["--exact"], &["-static"]);
}

#[test]
fn other_allocators_are_followed() {
    let jemalloc = ["-l:libjemalloc.a", "-lm"];
    for flags in [&jemalloc[..], &["-l:libtcmalloc_minimal.a", "-lstdc++", "-lm"], &["-lmimalloc"]]
    {
        let library = flags[0].strip_prefix("-l:").unwrap_or("libmimalloc.so");
        let found = Sandbox::new().run(&["gcc", &format!("-print-file-name={library}")]).stdout;
        match found.starts_with('/') {
            true => check_kinds(&[], flags),
            false => skip(&format!("{library} is not installed")),
        }
    }
}

fn check_reuse(all: &[Value], threads: u64) {
    for (line, loads) in [("brief", 40), ("longer", 120)] {
        let (row, blocks) = (object(all, BLOCKS, line), threads * 30_000);
        assert!(row["blocks"] == blocks && row["bytes"] == blocks * 80, "{row}");
        assert_near(&row, "loads", blocks * loads);
    }
}

#[test]
fn a_reused_address_belongs_to_the_block_of_its_time() {
    let sandbox = Sandbox::new();
    let blocks = sandbox.compile(BLOCKS, &[]);
    for options in [&[][..], &["--exact"]] {
        check_reuse(&record(&sandbox, options, &[&blocks, "reuse"]), 1);
    }
}

#[test]
fn blocks_are_known_to_other_threads_and_to_children() {
    let sandbox = Sandbox::new();
    let options = ["--period", "20000", "--burst", "400"];
    let all = record(&sandbox, &options, &[&sandbox.compile(BLOCKS, &[]), "threads"]);
    assert_near(&object(&all, BLOCKS, "own"), "loads", 3 * SWEEP);
    assert_near(&object(&all, BLOCKS, "shared"), "loads", 6 * SWEEP);
    check_reuse(&all, 3);
    assert_eq!(sandbox.stat("untracked_allocations"), 0);

    let child = sandbox.number("select pid from threads group by pid having count(*) = 1");
    let filter = ["--by", "object", "--format", "json", "--process", &child.to_string()];
    let report = sandbox.memlens(&[&["report"], &filter[..]].concat()).success();
    let inside: Vec<Value> = serde_json::from_str(&report.stdout).unwrap();
    assert_near(&object(&inside, BLOCKS, "shared"), "loads", 3 * SWEEP);
}

#[test]
fn a_named_allocator_splits_its_arena() {
    let sandbox = Sandbox::new();
    let command = [&*sandbox.compile(BLOCKS, &[]), "arenas"];
    for allocator in ["take", "take:2"] {
        let all = record(&sandbox, &[&DENSE[..], &["--allocator", allocator]].concat(), &command);
        assert_near(&object(&all, BLOCKS, "keys"), "loads", SWEEP);
        assert_near(&object(&all, BLOCKS, "values"), "loads", 2 * SWEEP);
        assert_eq!(object(&all, BLOCKS, "values")["bytes"], BYTES);
    }
    let output = sandbox.record(&["--allocator", "absent"], &command).success();
    assert!(output.stderr.contains("no allocator named `absent`"), "{output}");
    assert_near(&object(&sandbox.sql("from objects"), BLOCKS, "chunk"), "loads", 3 * SWEEP);
}

#[track_caller]
fn assert_hovers(sandbox: &Sandbox, source: &str, expected: &[(&str, &[&str])]) {
    let (mut client, path) = (LspClient::start(sandbox), program(source));
    client.open(&path);
    for (name, parts) in expected {
        let hover = client.hover(&path, mark(source, name)).unwrap_or_default();
        let hover = hover.replace(['\\', '`'], "").replace("&lt;", "<").replace("&gt;", ">");
        assert!(parts.iter().all(|part| hover.contains(part)), "{parts:?} in {name}: {hover}");
    }
}

#[test]
fn a_hover_names_the_field_and_an_allocation_its_reader() {
    let sandbox = Sandbox::new();
    let at = |name| format!("blocks.c:{}", mark(BLOCKS, name));
    let data = format!("8 MiB allocated at {} (bodies: struct body *)", at("bodies"));
    let field = "bodies[i].mass: double, field mass of struct body (8 B at offset 24 of 64 B)";
    let reader = format!("Used by {} in weigh (reads", at("weigh"));
    for (compiler, flag) in [("gcc", "-O2"), ("gcc", "-O0"), ("clang", "-Wno-unknown-attributes")] {
        if have_tools(&[compiler]) {
            record(
                &sandbox,
                &[],
                &[&sandbox.compile_with(compiler, BLOCKS, "blocks", &[flag]), "fields"],
            );
            assert_hovers(
                &sandbox,
                BLOCKS,
                &[("weigh", &[&data, field]), ("bodies", &["Allocates 8 MiB", &reader])],
            );
        }
    }
}

#[test]
fn containers_allocate_for_the_users_line() {
    const SOURCE: &str = "objects/containers.cpp";
    let sandbox = Sandbox::new();
    for level in ["-O0", "-O2"] {
        let all = record(&sandbox, &[], &[&sandbox.compile(SOURCE, &[level])]);
        let [push, counts, raw, tree] =
            ["push", "counts", "raw", "tree"].map(|it| object(&all, SOURCE, it));
        assert!(push["name"] == "points" && push["largest_bytes"] == 24 << 15, "{push}");
        assert!(counts["type"] == "vector<int>" && counts["bytes"] == 400_000, "{counts}");
        assert!(raw["name"] == "raw" && raw["bytes"] == 40_000, "{raw}");
        assert!(tree["name"] == "tree" && tree["blocks"] == 1000, "{tree}");
        assert_hovers(&sandbox, SOURCE, &[("sum", &["points[i].y: double, field y of Point"])]);
    }
}

#[test]
fn rust_collections_allocate_for_the_users_line() {
    const SOURCE: &str = "objects/collections.rs";
    let sandbox = Sandbox::new();
    for level in ["-Copt-level=0", "-Copt-level=3"] {
        let all = record(&sandbox, &[], &[&sandbox.compile(SOURCE, &[level])]);
        for (line, name, bytes) in [
            ("push", "cells", 16 << 15),
            ("collect", "order", 8 << 15),
            ("zeroes", "zeroes", 100_000),
            ("boxed", "boxed", 3000),
        ] {
            let row = object(&all, SOURCE, line);
            assert!(row["name"] == name && row["largest_bytes"] == bytes, "{level}: {row}");
        }
        assert_hovers(&sandbox, SOURCE, &[("heat", &["cells[at].heat: u64, field heat of Cell"])]);
    }
}

#[test]
fn one_function_is_told_apart_by_its_callers() {
    let sandbox = Sandbox::new();
    let blocks = sandbox.compile(BLOCKS, &["-fomit-frame-pointer"]);
    for options in [&DENSE[..], &["--exact"]] {
        sandbox.record(options, &[&blocks, "contexts"]).success();
        let context = |path: &str| {
            let mut rows =
                sandbox.sql(&format!("from contexts where path like '_start > % > {path}'"));
            assert_eq!(rows.len(), 1, "{path}: {rows:?}");
            rows.remove(0)
        };
        let [main, small, large, leaf] =
            ["main", "main > small", "main > large", "main > small > sweep"].map(context);
        assert_near(&small, "loads", 512 * 8192);
        assert_near(&large, "loads", 4 * SWEEP);
        assert_near(&large, "footprint_bytes", 16 * BYTES);
        assert!(number(&small, "footprint_bytes") < 16 << 10, "{small}");
        assert_eq!(leaf["line"], mark(BLOCKS, "small"));
        let [main, small, large] = [main, small, large].map(|row| number(&row, "cost_ns"));
        assert!(main + 1 >= small + large && large >= small, "{main} {small} {large}");
    }
    let report = sandbox.memlens(&["report", "--by", "context", "--limit", "0"]).success().stdout;
    assert!(report.contains("  main ") && report.contains("· · sweep"), "{report}");
}

#[test]
fn allocations_are_counted_through_signals_jumps_and_other_stacks() {
    const SOURCE: &str = "objects/upheaval.c";
    let sandbox = Sandbox::new();
    let all = record(&sandbox, &["--allocator", "fickle"], &[&sandbox.compile(SOURCE, &[])]);
    for (line, blocks) in [("stormy", 300_000), ("fickle", 500), ("fiber", 1000)] {
        assert_eq!(object(&all, SOURCE, line)["blocks"], blocks, "{line}");
    }
    assert_eq!(object(&all, SOURCE, "everywhere")["blocks"], 1 << 16);
    assert_eq!(sandbox.stat("processes_with_short_allocation_stacks"), 1);
}

#[test]
fn light_mode_knows_all_but_the_heap() {
    let sandbox = Sandbox::new();
    let kernels = sandbox.compile("kernels.c", &[]);
    let command = [&*kernels, "stream"];
    // On a busy machine a run may end between two visits.
    eventually("a visit falls in the program's own code", || {
        sandbox.record(&[&DENSE[..], &["--light"]].concat(), &command).success();
        sandbox.number("select count(*) from contexts where path like '% > main%'") > 0
    });
    let all = sandbox.sql("from objects");
    assert!(all.iter().all(|row| row["kind"] != "heap"), "{all:?}");
    assert!(all.iter().any(|row| row["loads"].as_u64() > Some(0)), "{all:?}");
}
