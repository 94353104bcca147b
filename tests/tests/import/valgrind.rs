//! Cachegrind, Callgrind and DHAT: real files with their known values, and fresh ones.

use crate::common::{imported, table};
use memlens_tests::{Sandbox, have_tools, mark};
use serde_json::json;

const SOURCE: &str = "perf/pages.c";

#[test]
fn real_profiles_give_their_totals_and_their_top_function() {
    for (file, expected, top) in [
        (
            "cachegrind.out.rsmat",
            json!([9, 1385, 261_451_655, 73_892, 2680, null, 119_068_672]),
            "matrixmultiply::gemm::masked_kernel::h037533f74146b5d9",
        ),
        (
            "cachegrind.out.mango",
            json!([13, 792, 105_054_679_935_u64, 38_320_331, 18_802, null, 33_844_373_194_u64]),
            "mango::PDESolver<",
        ),
        (
            "callgrind.out.zant",
            json!([1, 329, 49_037_696, null, null, 220_742, 17_254_196]),
            "convolve_tensor_with_bias__anon_4630",
        ),
        (
            "callgrind.out.cachesim",
            json!([9, 305, 325_259, 2119, 1485, 2780, 63_208]),
            "0x0000000000009560",
        ),
    ] {
        let Some(sandbox) = imported(&[&format!("timeline/{file}")]) else { return };
        let total = |name| format!("(select sum(value)::bigint from events where name = '{name}')");
        let query = format!(
            "select (select count(*) from metrics where name != 'calls'),
                 (select count(distinct coalesce(function, '')) from functions), {}, {}, {}, {},
                 sum(value)::bigint n, function, (select count(*) from stats where name similar to 'bad_rows|cut_off.*')
             from events where name = 'Ir' group by function order by n desc limit 1",
            total("Ir"), total("D1mr"), total("DLmr"), total("calls")
        );
        let row = table(&sandbox, &query)[0].as_array().unwrap().clone();
        assert_eq!((json!(row[..7]), &row[8]), (expected, &json!(0)), "{file}");
        assert!(row[7].as_str().unwrap().contains(top), "{file}: {}", row[7]);
        if file.ends_with("rsmat") {
            let query = format!(
                "select sum(value)::bigint from events where name = 'D1mr' and function = '{top}'"
            );
            assert_eq!(sandbox.number(&query), 54_558);
        } else if file.ends_with("zant") {
            assert_eq!(sandbox.number("select count(loads) + count(l1_misses) from lines"), 0);
        }
    }
}

#[test]
fn real_heap_profiles_give_their_totals() {
    for (file, expected) in [
        (
            "dhat-valgrind.json",
            json!([[34, 354_704, 34, 211_592, 0, 5_099_176, 1_438_368, 156_800, 0]]),
        ),
        ("dhat-rust.json", json!([[115, 69_991, 188, 38_124, 3076, null, null, 8192, 0]])),
    ] {
        let Some(sandbox) = imported(&[&format!("timeline/{file}")]) else { return };
        let sums = ["bytes", "blocks", "peak_bytes", "end_bytes", "read_bytes", "written_bytes"];
        let sums = sums.map(|column| format!("sum({column})::bigint")).join(", ");
        assert_eq!(
            table(
                &sandbox,
                &format!("select count(*), {sums}, max(bytes), count(loads) from objects")
            ),
            expected
        );
    }
}

#[test]
fn fresh_profiles_give_the_counts_known_by_construction() {
    if !have_tools(&["valgrind"]) {
        return;
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile(SOURCE, &["-gdwarf-4"]);
    let profile = |tool: &str, options: &[&str]| {
        let (name, file) = (format!("--tool={tool}"), format!("--{tool}-out-file={tool}.out"));
        sandbox.run(&[&["valgrind", &name, &file], options, &[&program, "3"]].concat()).success();
        let output = sandbox.memlens(&["import", &format!("{tool}.out")]).success();
        assert_eq!(output.stderr.lines().count(), 1, "{output}");
    };
    let caches = ["--cache-sim=yes", "--I1=32768,8,64", "--D1=32768,8,64", "--LL=8388608,16,64"];
    for (tool, more) in
        [("callgrind", &["--dump-instr=yes", "--collect-jumps=yes"][..]), ("cachegrind", &[])]
    {
        profile(tool, &[&caches, more].concat());
        // Each line of 300 pages is read three times, and `touch` has fetched the first of each page.
        let query = format!(
            "select loads, stores, l1_misses, llc_misses, cost_ns, basis from lines where {}",
            sandbox.at(SOURCE, "sweep")
        );
        assert_eq!(
            table(&sandbox, &query),
            json!([[57_600, 0, 57_600, 300 * 63, null, "exact"]]),
            "{tool}"
        );
    }
    let report = sandbox.memlens(&["report", "--limit=1"]).success().stdout;
    assert!(report.contains(&format!("pages.c:{}", mark(SOURCE, "sweep"))), "{report}");

    profile("dhat", &["--fullpath-after="]);
    let query = format!(
        "select function, bytes, end_bytes, read_bytes, written_bytes from objects where {}",
        sandbox.at(SOURCE, "allocate")
    );
    assert_eq!(table(&sandbox, &query), json!([["main", 1000, 1000, 0, 600]]));
}

#[test]
fn a_bad_line_is_named_and_a_cut_file_keeps_its_whole_lines() {
    let sandbox = Sandbox::new();
    let text =
        "cmd: app\r\nevents: Dr Ir\r\nfl=a.c\r\nfn=f\r\n1 10 1\r\n2 x\r\n3 . 4\r\n+1 5\r\n5 70";
    let output = sandbox.memlens(&["import", &sandbox.write("cut", text)]).success();
    assert!(
        output.stderr.contains("line 6: `x` is no count")
            && output.stderr.contains("line 9: the file is cut off"),
        "{output}"
    );
    assert_eq!(
        table(&sandbox, "select line, loads from lines order by line"),
        json!([[1, 10], [3, 0], [4, 5]])
    );
}
