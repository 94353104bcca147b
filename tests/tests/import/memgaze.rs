//! MemGaze's own traces against the values known for them, and small traces of each variant.

use crate::common::{imported, table};
use memlens_tests::sample;
use memlens_tests::{LspClient, Sandbox};
use serde_json::{Value, json};
use std::collections::HashSet;
use std::fs::read_to_string;

const UBENCH: &str = "ubench-O3-n500k-buf8k-p100000";
const PART_1: &str = "minivite-v1-O3-n300k-buf8k-p10000000-part1";
const PART_2: &str = "minivite-v1-O3-n300k-buf8k-p10000000-part2";

fn path(name: &str, extension: &str) -> String {
    format!("memgaze/{name}/{name}.{extension}")
}

#[track_caller]
fn footprint(sandbox: &Sandbox, options: &str) -> Vec<Value> {
    let arguments: Vec<_> =
        ["footprint", "--format", "json"].into_iter().chain(options.split_whitespace()).collect();
    serde_json::from_str(&sandbox.memlens(&arguments).success().stdout).unwrap()
}

fn pick(row: &Value, columns: &str) -> Value {
    columns.split(' ').map(|column| row[column].clone()).collect()
}

fn is_near(value: f64, expected: f64) -> bool {
    (value - expected).abs() <= expected * 1e-5
}

/// `counts`: rows, IPs, addresses, lines, pages, samples, the first and the last sample.
/// `tree`: the rows of each class, W, C, F, and F in lines. `reuse`: count, distances, longest, intervals.
fn check(
    name: &str,
    counts: Value,
    top: Value,
    tree: Value,
    rho: f64,
    reuse: Value,
) -> Option<Sandbox> {
    let sandbox = imported(&[&path(name, "trace")])?;
    let query = "select count(*) a, count(distinct ip) b, count(distinct addr) c, count(distinct addr >> 6) d,
                 count(distinct addr >> 12) e, count(distinct burst) f, min(burst) g, max(burst) h from accesses";
    assert_eq!(table(&sandbox, query)[0], counts);
    let query = "select s.ip a, s.samples b, f.function c, f.samples d from sites s, functions f
                 order by s.samples desc, f.samples desc limit 1";
    assert_eq!(table(&sandbox, query)[0], top);

    let run = &footprint(&sandbox, "--by run")[0];
    let mut found = pick(
        run,
        "constant_rows strided_rows indirect_rows other_rows sampled_accesses sampled_constant sampled_blocks",
    );
    found
        .as_array_mut()?
        .push(footprint(&sandbox, "--by run --block-bits 6")[0]["sampled_blocks"].clone());
    assert_eq!(found, tree);
    assert!(is_near(run["rho"].as_f64()?, rho), "{run}");
    let found = &footprint(&sandbox, "--view reuse --by run")[0];
    assert_eq!(pick(found, "reuses distance_sum max_distance interval_sum"), reuse);
    Some(sandbox)
}

#[test]
fn ubench_has_its_known_values_and_source_lines() {
    let Some(sandbox) = check(
        UBENCH,
        json!([56_059, 32, 51_472, 16_598, 656, 163, 0, 251]),
        json!([0x3003a5, 17_893, "init_shuffle_dyninst", 35_757]),
        json!([4, 31_292, 24_754, 9, 56_066, 11, 51_469, 16_597]),
        288.945,
        json!([30_197, 45_678, 183, 98_654]),
    ) else {
        return;
    };
    let query = "select parse_filename(file) a, line b, samples c, pattern d from lines order by samples desc limit 2";
    assert_eq!(
        table(&sandbox, query),
        json!([["array.c", 39, 17_893, "strided"], ["array.c", 38, 17_864, "indirect"]])
    );
    assert_eq!(
        footprint(&sandbox, "--by run --function init_shuffle")[0]["sampled_accesses"],
        35_757
    );
}

#[test]
fn two_addresses_stay_two_over_the_whole_run() {
    let Some(sandbox) = check(
        PART_1,
        json!([52_982, 2, 2, 2, 1, 100, 1, 100]),
        json!([0x40b1c2, 26_494, "GenerateRGG::generate_dyninst", 52_982]),
        json!([0, 52_982, 0, 0, 52_982, 0, 2, 2]),
        18_685.6,
        json!([52_782, 52_782, 1, 105_564]),
    ) else {
        return;
    };
    for by in ["run", "function", "context", "window"] {
        assert_eq!(
            footprint(&sandbox, &format!("--by {by}")).last().unwrap()["footprint_blocks"],
            2,
            "{by}"
        );
    }
    assert_eq!(table(&sandbox, "select footprint_bytes from functions"), json!([[128]]));
}

#[test]
fn hash_maps_with_many_constant_loads_have_their_known_values() {
    let Some(sandbox) = check(
        PART_2,
        json!([43_409, 101, 7464, 2814, 627, 93, 36_380, 36_481]),
        json!([0x498409, 1807, "distBuildLocalMapCounter_dyninst", 25_892]),
        json!([4586, 25_182, 13_636, 5, 57_373, 18_550, 7420, 2794]),
        16_035.4,
        json!([38_319, 229_634, 50, 674_311]),
    ) else {
        return;
    };
    assert_eq!(
        table(
            &sandbox,
            "select count(line) a, (select count(distinct cpu) from accesses) b from lines"
        ),
        json!([[0, 4]])
    );
}

#[test]
fn the_trace_with_old_side_files_has_its_known_values() {
    let Some(sandbox) = imported(&["perf/pt/ubench-500k_O3.trace"]) else { return };
    let query = "select count(*) a, count(distinct ip) b, count(distinct addr) c, count(distinct addr >> 6) d,
                 count(distinct burst) e, count(*) filter (ip = 3146661) f from accesses";
    assert_eq!(table(&sandbox, query), json!([[55_272, 31, 51_084, 16_132, 162, 17_865]]));
    assert_eq!(
        pick(&footprint(&sandbox, "--by run")[0], "rho footprint_blocks"),
        json!([null, null])
    );
}

/// Rewrites a trace so that the plain rules give what MemGaze's two quirks do: sample 0 joins the
/// next, and of the constant rows that wait when a sample opens with one, the first go to the
/// sample before and the rest are lost.
fn with_quirks(trace: &str, classes: &str) -> String {
    let ip = |line: &str| {
        u64::from_str_radix(line.split(' ').next().unwrap().trim_start_matches("0x"), 16).unwrap()
    };
    let constant: HashSet<u64> =
        classes.lines().filter(|l| l.split(' ').nth(1) == Some("0")).map(ip).collect();
    let id = |line: &str| line.rsplit(' ').next().unwrap().parse::<u64>().unwrap();
    let first = trace.lines().map(id).find(|&id| id > 0).unwrap();
    let (mut rows, mut waiting): (Vec<(&str, u64)>, Vec<&str>) = Default::default();
    let mut last_takes_more = false;
    for line in trace.lines() {
        let sample = id(line).max(first);
        if !constant.contains(&ip(line)) {
            rows.extend(waiting.drain(..).chain([line]).map(|line| (line, sample)));
            last_takes_more = true;
            continue;
        }
        if let Some(&(_, before)) = rows.last().filter(|last| last.1 != sample) {
            let moved = waiting.drain(..).filter(|_| last_takes_more).map(|line| (line, before));
            rows.splice(rows.len() - 1..rows.len() - 1, moved);
            last_takes_more = false;
        }
        waiting.push(line);
    }
    let row = |(line, sample): (&str, u64)| {
        let fields: Vec<_> = line.split(' ').collect();
        format!("{} {} 0 {} {sample}\n", fields[0], fields[1], fields[3])
    };
    rows.into_iter().map(row).collect()
}

#[test]
fn the_tree_has_the_gold_bins_once_the_quirks_are_copied() {
    for name in [UBENCH, PART_1, PART_2] {
        let read = |extension| Some(read_to_string(sample(&path(name, extension))?).unwrap());
        let [Some(trace), Some(classes), Some(gold)] = ["trace", "binanlys", "gold"].map(read)
        else {
            return;
        };
        let sandbox = Sandbox::new();
        sandbox.write(&format!("{name}.binanlys"), &classes);
        sandbox
            .memlens(&[
                "import",
                &sandbox.write(&format!("{name}.trace"), with_quirks(&trace, &classes)),
            ])
            .success();
        let levels = footprint(&sandbox, "");
        assert_eq!(levels.len(), gold.lines().count() - 1);
        for (level, gold) in levels.iter().zip(gold.lines().skip(1)) {
            let gold: Vec<f64> =
                gold.split_whitespace().map(|field| field.parse().unwrap()).collect();
            let of = |column: &str| level[column].as_f64().unwrap();
            let scaled = |column| of(column) * of("multiplier");
            let found = [
                of("level"),
                of("nodes"),
                of("multiplier"),
                of("accesses"),
                scaled("sampled_blocks"),
                scaled("sampled_constant"),
            ];
            let is_right =
                found.iter().zip([0, 1, 2, 3, 4, 7]).all(|(&found, at)| is_near(found, gold[at]));
            assert!(is_right, "{name}: {found:?} against {gold:?}");
        }
    }
}

/// Two samples in which `0x400` reads lines A, B, A and then B, C. `0x408` reads a frame slot.
const TRACE: &str = "\
0x400 0x10000000 1 5.000000010 1
0x408 0x7ffc00000000 1 5.000000010 1
0x400 0x10000040 1 5.000000020 1
0x400 0x10000008 1 5.000000020 1
0x400 0x10000040 1 5.000900010 2
0x400 0x10000080 1 5.000900010 2
";

fn small(trace_name: &str, trace: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    let source = sandbox.write("app.c", "int f(int *p) {\n  return *p;\n}\n");
    sandbox.write(
        "out/app.binanlys",
        "400 2 0x0 0x1 0x2\n0x408 0 0xffffffe8 0x0 0x0 0x10 g(int, int)\n",
    );
    let frames = [("f", 2), ("ns::outer", 2), ("g", 3), ("ns::outer", 3)];
    sandbox.write(
        "out/app.callpath",
        frames.map(|(name, id)| format!("CG-LBR :*: {name} :*: {id}\n")).concat(),
    );
    sandbox.write(
        "out/app_PTW.hpcstruct",
        format!(
            r#"<?xml version="1.0"?><HPCToolkitStructure><LM n="/x/app"><F n="{source}">
            <P n="f [app]" v="{{[0x3f0-0x3f1)}}"><S l="2" v="{{[0x400-0x408)}}"/></P></F></LM></HPCToolkitStructure>"#
        ),
    );
    sandbox.write("out/memgaze.config", "-p 1600\n-m pt-load\n");
    sandbox.memlens(&["import", &sandbox.write(&format!("out/{trace_name}"), trace)]).success();
    sandbox
}

#[test]
fn side_files_are_found_and_serve_reports_hovers_and_contexts() {
    let sandbox = small("app.trace", TRACE);
    // W is 6 rows and 5 times 2 skipped loads, so the one period makes rho 100.
    let query = "select function a, line b, loads c, pattern d from lines order by loads desc";
    assert_eq!(
        table(&sandbox, query),
        json!([["f", 2, 500, "indirect"], ["g(int, int)", null, 100, "constant"]])
    );
    assert!(sandbox.memlens(&["report"]).success().stdout.contains("app.c:2"));
    let mut editor = LspClient::start(&sandbox);
    editor.open(&sandbox.path("app.c"));
    assert!(editor.hover(&sandbox.path("app.c"), 2).is_some_and(|text| text.contains("500 loads")));

    // A caller's footprint is the union of its callees', and not their sum.
    let contexts = footprint(&sandbox, "--by context --block-bits 6");
    let contexts: Value =
        contexts.iter().map(|row| pick(row, "depth function sampled_blocks")).collect();
    assert_eq!(contexts, json!([[0, "ns::outer", 3], [1, "f", 2], [1, "g", 2]]));

    let pairs = footprint(&sandbox, "--view affinity --by block");
    let pair = pairs
        .iter()
        .find(|pair| pick(pair, "reference other") == json!([0x1000_0000, 0x1000_0040]));
    assert_eq!(pick(pair.unwrap(), "sa si sd"), json!([0.5, 1, 0.25]));
}

#[test]
fn every_variant_gives_its_accesses() {
    let rows = |change: &dyn Fn(&str) -> String| {
        TRACE.lines().map(|line| change(line) + "\n").collect::<String>()
    };
    let without_id = |line: &str| line[..line.len() - 2].to_owned();
    let modules = "DSO: <name> <id>\n/x/app 0\n/lib/my lib.so 1\nTRACE: <IP> <Addrs> <CPU> <time> <sampleID> <DSO_id>\n";
    let with_modules =
        modules.to_owned() + &rows(&|line| format!("{line} {}", u8::from(line.ends_with('2'))));
    let camera = rows(&without_id).replacen('\n', " 0x20000000 1 5.000000011\n", 1);
    for (trace, expected) in [
        (
            format!("\u{feff}{}", rows(&|line| line.to_uppercase().replace(' ', "\t") + "\r\n\r")),
            json!(["memgaze", 6, 2, 1, 900_000]),
        ),
        (with_modules, json!(["memgaze", 6, 2, 2, 900_000])),
        (
            rows(&|line| without_id(line).replace("0x4", "4004").replace("0x", "") + " "),
            json!(["ldlat", 6, 0, 1, 900_000]),
        ),
        (camera, json!(["memcamera", 7, 2, 1, 900_000])),
    ] {
        let sandbox = small("app.txt", &trace);
        let query = "select (select source from runs) a, count(*) b, count(distinct burst) c,
                     (select count(*) from modules) d, max(time_ns) e from accesses";
        assert_eq!(table(&sandbox, query)[0], expected, "{trace}");
        assert_eq!(footprint(&sandbox, "--view zoom")[0]["sampled_accesses"], expected[1]);
    }
}

#[test]
fn bad_input_is_named() {
    let sandbox = Sandbox::new();
    sandbox.write("a.hpcstruct", "<HPCToolkitStructure><LM>");
    let damaged = TRACE.replace("0x10000008", "0x1000zz") + "0x400 0x1000";
    let output = sandbox.memlens(&["import", &sandbox.write("a.trace", damaged)]).success();
    for message in [
        "line 4: `0x1000zz` is no hexadecimal address",
        "line 7: the file is cut off",
        "a.hpcstruct",
    ] {
        assert!(output.stderr.contains(message), "{output}");
    }
    assert_eq!(sandbox.number("select count(*) from accesses"), 5);

    for (name, text, message) in [
        ("raw", "3a5 7ffc0000 1 5.000000010 1 /x/app\n", "memgaze-xtrace"),
        ("alone", "0x400 2 0x0 0x1 0x2\n", "Import the trace"),
    ] {
        let output = sandbox.memlens(&["import", &sandbox.write(name, text)]);
        assert!(output.code == 1 && output.stderr.contains(message), "{output}");
    }
}
