//! Real recordings of Intel's and AMD's hardware, against the values that come with them.

use crate::common::{imported, table};
use memlens_tests::sample;
use memlens_tests::{Sandbox, have_tools};
use serde_json::json;

const SUMMARY: &str = "select count(*), count(*) filter (ip < 0), count(distinct ip), count(distinct addr),
    count(distinct addr >> 6), sum(latency_cycles)::bigint, max(latency_cycles),
    count(*) filter (level = 'L1'), count(*) filter (level = 'LFB'),
    count(*) filter (level = 'L2'), count(*) filter (level = 'L3') from accesses group by run order by run";

fn top_ips(sandbox: &Sandbox, limit: u32) -> serde_json::Value {
    table(
        sandbox,
        &format!(
            "select ip, count(*) n from accesses group by ip order by n desc, ip limit {limit}"
        ),
    )
}

/// Over the first so many runs.
fn across(sandbox: &Sandbox, runs: usize, query: &str) -> serde_json::Value {
    let ids: Vec<_> = (1..=runs).map(|id| format!("--run={id}")).collect();
    let arguments: Vec<_> =
        ["sql", "--format=json", query].into_iter().chain(ids.iter().map(|id| &**id)).collect();
    let rows: Vec<serde_json::Value> =
        serde_json::from_str(&sandbox.memlens(&arguments).success().stdout).unwrap();
    rows.iter()
        .map(|row| row.as_object().unwrap().values().cloned().collect::<serde_json::Value>())
        .collect()
}

#[test]
fn a_weight_structure_and_its_text_give_the_same_samples() {
    let files = [
        "pebs/skylake-weight-struct.data",
        "text/skylake-weight-struct.script.txt",
        "text/skylake-weight-struct.mem-D.txt",
    ];
    let files = files.map(|file| format!("perf/{file}"));
    let Some(sandbox) = imported(&files.each_ref().map(|file| &**file)) else { return };
    let row = json!([14, 9, 14, 14, 14, 1725, 249, 4, 5, 1, 4]);
    assert_eq!(across(&sandbox, 3, SUMMARY), json!([row, row, row]));
    let query = "select arg_max(ip, latency_cycles), count(*) filter (is_locked), count(*) filter (tlb_miss),
        count(*) filter (addr = '0x55ffba5cda08'::bigint), count(cpu), min(time_ns) from accesses group by run order by run";
    let heaviest = 0xffff_ffff_a423_a4fe_u64.cast_signed();
    let timed = json!([heaviest, 2, 1, 1, 14, 0]);
    assert_eq!(across(&sandbox, 3, query), json!([timed, timed, [heaviest, 2, 1, 1, 0, null]]));
    let query = "select sum(loads)::bigint, sum(samples)::bigint, sum(l1_misses)::bigint, min(basis), max(basis) from functions";
    assert_eq!(
        across(&sandbox, 1, query),
        json!([[14 * 10_009, 14, 10 * 10_009, "hardware", "hardware"]])
    );

    let report = sandbox.memlens(&["report", "--run=1"]).success().stdout;
    assert!(
        report.contains("measured by hardware in 14 samples") && report.contains("latency"),
        "{report}"
    );
    assert!(report.contains("picks only some accesses"), "{report}");
}

#[test]
fn recordings_of_an_old_kernel_and_their_text_give_their_values() {
    let files = [
        "pebs/ivybridge-mem-9973.data",
        "pebs/ivybridge-mem-39891.data",
        "pebs/ivybridge-mem-4986.data",
        "text/ivybridge-mem-4986.script.txt",
        "text/ivybridge-mem-4986.mem-D.txt",
        "text/ivybridge-mem-4986.mem-D.csv",
    ]
    .map(|file| format!("perf/{file}"));
    let Some(sandbox) = imported(&files.each_ref().map(|file| &**file)) else { return };
    let most = json!([253, 2, 13, 8, 5, 7145, 70, 253, 0, 0, 0]);
    let others = [
        json!([125, 1, 12, 7, 3, 3937, 432, 124, 1, 0, 0]),
        json!([31, 0, 10, 6, 2, 874, 56, 31, 0, 0, 0]),
    ];
    assert_eq!(across(&sandbox, 6, SUMMARY), json!([others[0], others[1], most, most, most, most]));
    let query = "select run, ip, samples from sites qualify samples = max(samples) over (partition by run) order by all";
    let mut tops = vec![json!([1, 0x4006ae, 16]), json!([2, 0x4006a5, 6]), json!([2, 0x4006dc, 6])];
    tops.extend((3..=6).map(|run| json!([run, 0x4006d9, 31])));
    assert_eq!(across(&sandbox, 6, query), json!(tops));
}

#[test]
fn samples_without_addresses_give_counts_alone() {
    let Some(sandbox) = imported(&["perf/pebs/skylake-no-addr.data"]) else { return };
    assert_eq!(table(&sandbox, SUMMARY), json!([[10_014, 0, 15, 0, 0, null, null, 0, 0, 0, 0]]));
    assert_eq!(top_ips(&sandbox, 2), json!([[0x4005c1, 2944], [0x40057f, 2501]]));
    let query = "select sum(loads)::bigint, count(footprint_bytes), count(l1_misses), count(cost_ns) from sites";
    assert_eq!(table(&sandbox, query), json!([[10_014 * 13_973, 0, 0, 0]]));

    if have_tools(&["perf"]) {
        let file = sample("perf/pebs/skylake-no-addr.data").unwrap();
        let text =
            sandbox.run(&["perf", "mem", "report", "-f", "-D", "-i", &file]).success().stdout;
        sandbox.memlens(&["import", &sandbox.write("dump.txt", text)]).success();
        assert_eq!(
            table(&sandbox, "select count(*), count(addr) from accesses"),
            json!([[10_014, 0]])
        );
    }
}

#[test]
fn ibs_operations_give_their_values() {
    let Some(sandbox) =
        imported(&["perf/ibs/ibs_annotated_op-10.csv", "perf/ibs/ibs_annotated_op-1k.csv"])
    else {
        return;
    };
    let query = "select count(*), count(distinct ip), count(distinct addr), count(distinct addr >> 6),
        count(*) filter (level != 'L1'), sum(latency_cycles)::bigint, count(*) filter (size = 32) from accesses group by run order by run";
    assert_eq!(
        across(&sandbox, 2, query),
        json!([[2, 2, 2, 2, 0, null, 0], [175, 133, 126, 94, 11, 57, 4]])
    );
    let query = "select sum(loads)::bigint // 10400, sum(stores)::bigint // 10400 from sites group by run order by run";
    assert_eq!(across(&sandbox, 2, query), json!([[1, 1], [116, 71]]));
    assert_eq!(top_ips(&sandbox, 1), json!([[0x4153dc, 6]]));
    let left_out = ["samples_of_other_operations", "operations_without_address"]
        .map(|name| sandbox.stat(name));
    assert_eq!(left_out, [999 - (116 + 71 - 5), 116 + 71 - 5 - 175]);
    assert!(
        sandbox.number("select sum(loads)::bigint from lines where file like '%/utils.hpp'") > 0
    );
}

#[test]
fn ptwrites_become_addresses_with_their_scale() {
    let Some(sandbox) = imported(&["perf/pt/ubench-500k_O3.data"]) else { return };
    let stats = "select name, value from stats where name similar to '.*(ptwrite|trace_|unscaled|operand).*' order by name";
    let check = |sandbox: &Sandbox| {
        // 33 bases end a sample and 21 indexes begin one, by `perf script --itrace=w`.
        let counts = json!([
            ["broken_ptwrite_pairs", 54],
            ["ptwrite_pairs", 30_578],
            ["ptwrites", 85_859],
            ["trace_samples", 252]
        ]);
        assert_eq!(table(sandbox, stats), counts);
        let query = "select count(*), count(distinct burst), count(*) filter (ip = 3146661),
            count(distinct addr >> 6) filter (ip = 3146661), arg_min(ip, (burst, seq)), arg_min(addr, (burst, seq)) from accesses";
        let all = 85_859 - 30_578 - 54;
        assert_eq!(
            table(sandbox, query),
            json!([[all, 162, 17_864, 1212, 0x3008dc, 0x7ffd_f61d_cfc8_u64]])
        );
    };
    check(&sandbox);
    assert_eq!(
        sandbox.number("select count(*) from sites where ip = 3146661 and file like '%array.c'"),
        1
    );

    if have_tools(&["perf"]) {
        let beside = |extension| sample(&format!("perf/pt/ubench-500k_O3.{extension}")).unwrap();
        let text = sandbox
            .run(&["perf", "script", "-f", "--itrace=w", "-i", &beside("data")])
            .success()
            .stdout_bytes;
        sandbox.write("ubench.binanlys", std::fs::read(beside("binanlys")).unwrap());
        sandbox.memlens(&["import", &sandbox.write("ubench.txt", text)]).success();
        check(&sandbox);
    }
}

#[test]
fn a_trace_without_ptwrites_says_so() {
    let Some(file) = sample("perf/pt/no-ptwrite.data") else { return };
    let sandbox = Sandbox::new();
    let output = sandbox.memlens(&["import", &file]).success();
    assert!(output.stderr.contains("has no ptwrite packets"), "{output}");
    let query =
        "select (select count(*) from accesses), value from stats where name = 'trace_samples'";
    assert_eq!(table(&sandbox, query), json!([[0, 253]]));
}
