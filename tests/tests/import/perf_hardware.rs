//! Recordings that are made up here, with real perf as the witness that they are well-formed.

use crate::common::table;
use memlens_tests::{PerfFile, Sandbox, have_tools, memlens_binary, run, words};
use serde_json::json;

const CODE: u64 = 0x5555_0000_0000;
const L1_LOAD: u64 = 0x6810_0142;
const DRAM_LOAD: u64 = 0x1a_0800_1042;
const NO_ACCESS: u64 = 0x1e_0508_0021;
const COUNTS_OPERATIONS: u64 = 1 << 19;
const MEMORY_FIELDS: u64 = PerfFile::ADDR | PerfFile::WEIGHT_AND_SOURCE;

fn import(file: &PerfFile) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.memlens(&["import", &sandbox.write("perf.data", file.bytes())]).success();
    sandbox
}

fn pebs(samples: u64) -> PerfFile {
    let mut file = PerfFile::new(4, 0x1cd, 1000, MEMORY_FIELDS);
    for number in 0..samples {
        file.sample(CODE + 16, 100 + number, Some(0x1000 + 8 * number), &words(&[9, L1_LOAD]));
    }
    file
}

#[test]
fn a_sample_finds_a_mapping_that_another_processor_reports_later() {
    let mut file = pebs(1);
    file.record(68, &[]);
    file.map(50, CODE, 0x1000, "/no/such/app");
    file.map(200, CODE, 0x1000, "/no/such/plugin.so");
    file.sample(CODE + 32, 300, Some(64), &words(&[9, L1_LOAD]));
    file.notice(2, 400, &words(&[0, 5]));
    let sandbox = import(&file);
    let query = "select module, a.ip, a.time_ns from accesses a join sites using (site) order by 3";
    assert_eq!(
        table(&sandbox, query),
        json!([["/no/such/app", 16, 0], ["/no/such/plugin.so", 32, 200]])
    );
    assert_eq!(sandbox.stat("lost_samples"), 5);
}

#[test]
fn damage_costs_only_the_records_that_it_touches() {
    let (sandbox, mut file) = (Sandbox::new(), pebs(10));
    let whole = file.bytes();
    let (last, count) = (whole.len() - 64, "select count(*) from accesses");
    let output =
        sandbox.memlens(&["import", &sandbox.write("cut", &whole[..whole.len() - 3])]).success();
    assert!(output.stderr.contains(&format!("byte {last}: the file is cut off")), "{output}");
    assert_eq!(sandbox.number(count), 9);

    file.record(9, &words(&[1, 2, 3]));
    file.sample(CODE, 500, Some(8), &words(&[9, L1_LOAD]));
    // It claims a trace of an exabyte.
    file.record(71, &words(&[1 << 60, 0, 0, 0, 0]));
    let killed = [file.header(0), file.records.clone()].concat();
    let output = sandbox.memlens(&["import", &sandbox.write("killed", killed)]).success();
    for warning in
        ["did not end properly", &format!("byte {}: a record of type 9", whole.len()), "cut off"]
    {
        assert!(output.stderr.contains(warning), "{output}");
    }
    assert_eq!((sandbox.number(count), sandbox.stat("bad_rows")), (11, 1));

    let output = sandbox.memlens(&["import", &sandbox.write("stub", &whole[..150])]).exits(1);
    assert!(output.stderr.contains("byte 104: the list of events is cut off"), "{output}");
    assert_eq!(sandbox.number("select count(*) from runs"), 2);
}

#[test]
fn ibs_registers_stand_in_for_a_data_source() {
    let mut file = PerfFile::new(11, COUNTS_OPERATIONS, 4096, PerfFile::RAW);
    let (load, store, miss, has_address, l2_miss, eight_bytes) =
        (1, 2, 1 << 7, 1 << 17, 1 << 20, 4 << 22);
    for (time, source, data) in [
        (10, 0, load | has_address | eight_bytes),
        (20, 3, load | has_address | eight_bytes | miss | l2_miss | 1 << 3 | 310 << 32),
        (30, 0, store | has_address | eight_bytes | miss),
        (40, 0, 0),
    ] {
        let registers = words(&[1 << 18, CODE, 0, source, data, 64 * time, 0]);
        file.sample(CODE, time, None, &[&60u32.to_le_bytes(), &[0; 4], &registers[..]].concat());
    }
    let sandbox = import(&file);
    let query = "select addr, size, is_store, level, latency_cycles, tlb_miss from accesses order by time_ns";
    let expected = json!([
        [640, 8, false, "L1", null, false],
        [1280, 8, false, "DRAM", 310, true],
        [1920, 8, true, "L2", null, false]
    ]);
    assert_eq!(table(&sandbox, query), expected);
    assert_eq!(sandbox.stat("samples_of_other_operations"), 1);
}

#[test]
fn only_a_period_of_operations_counts_accesses() {
    let totals = "select sum(loads)::bigint, sum(llc_misses)::bigint, count(cost_ns) > 0,
        sum(time_ns)::bigint, (select count(latency_cycles) from accesses) from lines";
    // A second at 3 GHz, in which every other sample is a load.
    for (pmu, config, expected) in [
        (11, 0, json!([null, null, false, 1_000_000_000, 50])),
        (11, COUNTS_OPERATIONS, json!([1_500_000_000, 1_500_000_000, true, null, 50])),
        // `cycles:p`, which AMD's driver serves with the same unit.
        (0, 0, json!([null, null, false, null, 50])),
    ] {
        let mut file = PerfFile::new(pmu, config, 30_000_000, MEMORY_FIELDS);
        for number in 1..=100 {
            let rest = if number % 2 == 0 { [300, DRAM_LOAD] } else { [0, NO_ACCESS] };
            file.sample(CODE, number * 10_000_000, Some(number << 12), &words(&rest));
        }
        assert_eq!(table(&import(&file), totals)[0], expected, "{pmu} {config}");
    }

    let line = |time| {
        format!(
            "a 7 {time}: 3000000 ibs_op//: 7f0000001000 1a08001042 |OP LOAD|LCK No 300 401000 f (/a)\n"
        )
    };
    let sandbox = Sandbox::new();
    sandbox.memlens(&["import", &sandbox.write("text", line("1.001") + &line("1.002"))]).success();
    assert_eq!(table(&sandbox, totals)[0], json!([null, null, false, 2_000_000, 2]));
}

#[test]
fn an_event_of_stores_gives_stores_whatever_the_kernel_calls_them() {
    let mut file = PerfFile::new(10, 0x6d0, 1000, MEMORY_FIELDS);
    (1..=20).for_each(|time| file.sample(CODE, time, Some(time << 12), &words(&[300, DRAM_LOAD])));
    let query = "select loads, stores, cost_ns from lines";
    assert_eq!(table(&import(&file), query), json!([[0, 20_000, null]]));
}

#[test]
fn arm_filters_and_lost_records_are_told() {
    // A load at an address, with its events; the second was only speculated.
    let load = |events: u8| [&[0xb0][..], &words(&[CODE]), &[0x49, 0, 0x42, events, 1]].concat();
    for (filters, selected) in [([0, 0], 0), ([2, 0], 0), ([0, 30], 1), ([8, 0], 1)] {
        let mut file = PerfFile::new(8, 3 << 33, 1100, 0).configured(filters);
        file.record(70, &words(&[4, 8, 1]));
        // The buffer filled in the middle of a store's record, and a branch follows the gap.
        file.trace(0, &[load(0x16), load(0x14), vec![0x49, 1]].concat());
        file.notice(11, 5, &words(&[0, 32, 1 | 8]));
        file.trace(4096, &[0x42, 2, 1]);
        let sandbox = import(&file);
        assert_eq!(table(&sandbox, "select loads, stores from lines"), json!([[1024, 0]]));
        let stats = ["samples_of_selected_accesses", "trace_gaps", "trace_collisions"];
        assert_eq!(stats.map(|name| sandbox.stat(name)), [selected, 1, 1]);
    }
}

#[test]
fn a_compressed_recording_is_never_unpacked_to_disk() {
    let sandbox = Sandbox::new();
    sandbox.write("good", pebs(10).bytes());
    sandbox.write("bad", [&b"PERFILE2"[..], &[0; 1 << 20]].concat());
    sandbox.run(&["gzip", "good", "bad"]).success();
    let import = |name| run(sandbox.memlens_command(&["import", name]).env("TMPDIR", "absent"));
    let refused = import("bad.gz").exits(1);
    assert!(refused.stderr.contains("the list of events is cut off or damaged"), "{refused}");
    import("good.gz").success();
    let memlens = memlens_binary().display().to_string();
    sandbox.run(&["sh", "-c", "cat good.gz | \"$0\" import -", &memlens]).success();
    assert_eq!(sandbox.number("select count(*) from accesses"), 10);
}

#[test]
fn arm_records_become_samples_as_perf_decodes_them() {
    let mut file = PerfFile::new(8, 1, 2048, 0);
    file.record(79, &words(&[1, 4, 0]));
    file.record(70, &words(&[4, 8, 1]));
    file.map(2, CODE, 0x1000, "/no/such/app");
    file.notice(12, 3, &words(&[PerfFile::TASK]));
    let packet = |header: u8, payload: u64| {
        [&[header], &payload.to_le_bytes()[..1 << (header >> 4 & 3)]].concat()
    };
    let (hit, past_llc, walked) = (0x16, 0x30e, 0x3e);
    let mut trace = Vec::new();
    for (number, class, subclass, events, cycles) in [
        (1, 0x49, 0, hit, 7),
        (2, 0x49, 0, past_llc, 290),
        (3, 0x4a, 0, 2, 1),
        (4, 0x49, 1, walked, 40),
    ] {
        // The addresses carry the security state and a tag.
        trace.extend(packet(0xb0, 1 << 63 | (CODE + 4 * number)));
        trace.extend(
            [packet(class, subclass), packet(0x52, events), packet(0x98, cycles), vec![0; 3]]
                .concat(),
        );
        trace.extend(
            [packet(0xb2, 0x2a << 56 | (0x7000 * number)), packet(0x71, 100 * number)].concat(),
        );
    }
    let half = trace.len() / 2;
    file.trace(0, &trace[..half]);
    file.trace(half as u64, &trace[half..]);
    let sandbox = import(&file);
    let query = "select ip, addr, is_store, level, latency_cycles, tlb_miss, thread, time_ns, weight from accesses order by ip";
    let expected = json!([
        [4, 0x7000, false, "L1", 7, false, 7, 199, 2048.0],
        [8, 0xe000, false, "L3 miss", 290, null, 7, 399, 2048.0],
        [16, 0x1c000, true, "L1 miss", 40, true, 7, 799, 2048.0],
    ]);
    assert_eq!(table(&sandbox, query), expected);

    if have_tools(&["perf"]) {
        let dump = sandbox.run(&["perf", "report", "-D", "-i", "perf.data"]).stdout;
        for words in [
            "LAT 290 TOT",
            "L1D-REFILL LLC-ACCESS LLC-REFILL",
            "TLB-REFILL",
            "ST GP-REG",
            "VA 0x2a0000000000e000",
        ] {
            assert!(dump.contains(words), "{words} is not in {dump}");
        }
    }
}

#[test]
fn snapshots_of_a_processor_trace_that_overlap_count_once() {
    let mut file = PerfFile::new(8, 1 << 12, 1, 0);
    file.record(70, &words(&[1, 8, 0, 1, 0]));
    file.map(2, CODE, 0x1000, "/no/such/app");
    let sync =
        |ticks: u8| [&[2, 0x82].repeat(8)[..], &[0x19, ticks, 0, 0, 0, 0, 0, 0, 2, 0x23]].concat();
    let write = |ip: u64, value: u64| {
        [&[2, 0xb2], &value.to_le_bytes()[..], &[0x7d], &(CODE + ip).to_le_bytes()[..6]].concat()
    };
    let first =
        [sync(10), write(0x20, 0x9000), write(0x10, 0x8000), write(0x15, 3), write(0x20, 0x9040)]
            .concat();
    // The pair's index is lost in an overflow.
    let more = [write(0x10, 0x8000), vec![2, 0xf3], write(0x20, 0x9080)].concat();
    file.trace(0, &[&[0xff; 5], &first[..]].concat());
    file.trace(4096, &[first, more].concat());
    let sandbox = Sandbox::new();
    sandbox.write("app.binanlys", "0x10 2 0xfffffff8 0x4\n0x20 1 0x0 0x1\n");
    sandbox.memlens(&["import", &sandbox.write("app.data", file.bytes())]).success();
    let query = "select ip, addr, thread from accesses order by burst, seq";
    let expected = json!([
        [0x20, 0x9000, 7],
        [0x10, 0x8000 + 3 * 4 - 8, 7],
        [0x20, 0x9040, 7],
        [0x20, 0x9080, 7]
    ]);
    assert_eq!(table(&sandbox, query), expected);
    assert_eq!(["broken_ptwrite_pairs", "trace_gaps"].map(|name| sandbox.stat(name)), [1, 1]);
}
