//! tt-metal's logs and its report.

use crate::common::{imported, report, table};
use memlens_tests::Sandbox;
use serde_json::json;

#[test]
fn the_three_raw_logs_join_into_operators() {
    let sandbox = Sandbox::new();
    // The older columns, out of order. The program runs on two cores, and then is replayed.
    let markers = [
        (2, "TRISC_0", 1300, "TRISC-KERNEL", "end"),
        (1, "BRISC", 1000, "BRISC-KERNEL", "begin"),
        (1, "BRISC", 1100, "BRISC-KERNEL", "end"),
        (2, "TRISC_0", 1050, "TRISC-KERNEL", "begin"),
        (1, "BRISC", 5000, "BRISC-KERNEL", "begin"),
        (1, "BRISC", 5010, "BRISC-KERNEL", "end"),
    ];
    let row = |(x, risc, time, name, phase)| {
        format!("0,{x},1,{risc},9,{time},0,3,7,{name} ,{phase},4,k.cc\n")
    };
    let log = "ARCH: grayskull, CHIP_FREQ[MHz]: 500\nPCIe slot, core_x, core_y, RISC processor type, timer_id, \
        time[cycles since reset], stat value, run ID, run host ID,  zone name, zone phase, source line, source file\n";
    sandbox.write("logs/device.csv", log.to_owned() + &markers.map(row).concat());
    let times = "name,src_file,src_line,zone_name,zone_text,ns_since_start,exec_time_ns,thread,special_parent_text
TT_DNN_DEVICE_OP,op.hpp,2,,\"id:7\",100,40,1,\nother,op.hpp,3,,\"two,\nlines\",200,5,1,\n";
    sandbox.write("logs/times.csv", times);
    sandbox.write(
        "logs/data.csv",
        "MessageName;total_ns\n`TT_DNN_DEVICE_OP: \"Add\", 55, 0, true, 7`;130\n",
    );
    sandbox.memlens(&["import", "logs"]).success();
    let query = "select name, id, host_ns, device_kernel_ns, args -> 'cores', args -> 'trisc0_kernel_ns' from ops";
    let expected = json!([["Add", 7, 40, 600, "2", "500"], ["Add", 7, 40, 20, "1", null]]);
    assert_eq!(table(&sandbox, query), expected);
    assert_eq!(
        sandbox.value("select args ->> 'text' from zones where name = 'other'"),
        "two,\nlines"
    );
    let calls = report(&sandbox, &["op", "--calls"]);
    assert_eq!(json!([calls.len(), calls[0]["id"], calls[0]["host_ns"]]), json!([2, 7, 40]));
}

#[test]
fn real_device_logs_give_their_spans() {
    let query = "select id, device_fw_ns, device_kernel_ns,
        list_transform(['brisc', 'ncrisc', 'trisc0', 'trisc1', 'trisc2'], lambda r: (args ->> (r || '_kernel_ns'))::int) as each,
        (select count(*) from zones where kind = 'device') as starts, (select count(*) from marks) as data from ops order by 1";
    let n300 = |id, fw: Option<u32>, kernel: Option<u32>| {
        json!([id, fw, kernel, [kernel, null, null, null, null], 10, 182])
    };
    let one_core = [(1024, 9241, 8181), (2048, 8608, 7467), (3072, 9204, 8147), (4096, 8533, 7380)];
    let one_core = one_core.map(|(id, fw, kernel)| n300(id, Some(fw), Some(kernel)));
    for (file, expected) in [
        ("n300/profile_log_device", one_core.into_iter().chain([n300(5120, None, None)]).collect()),
        (
            "profile_log_device_wormhole",
            json!([[0, 11114, 6103, [5852, 5096, 5278, 3556, 4755], 10, 59]]),
        ),
        // 10082, 9480, 9336 and 5303 cycles at 1350 MHz.
        (
            "profile_log_device_blackhole",
            json!([[0, 7468, 7022, [6916, 3928, null, null, null], 4, 50]]),
        ),
    ] {
        let Some(sandbox) = imported(&[&format!("tt-metal/{file}.csv")]) else { return };
        assert_eq!(table(&sandbox, query), expected, "{file}");
    }
}

#[test]
fn real_reports_give_their_sums() {
    for (file, sums, top) in [
        ("n300", [8, 8, 2, 2, 65154], ("Untilize", 4, 34033)),
        ("ops_perf_results_72.csv", [6, 6, 4, 1, 37934], ("Matmul", 2, 25701)),
        (
            "ops_perf_results_74.csv",
            [27, 21, 4, 1, 11398328],
            ("PermuteDeviceOperation", 6, 9220820),
        ),
        ("ops_perf_results_89.csv", [1179, 398, 16, 1, 5182351], ("OptimizedConvNew", 18, 2081981)),
        (
            "ops_perf_results_112.csv",
            [387, 387, 24, 1, 8697954],
            ("Conv2dDeviceOperation", 46, 2576219),
        ),
        (
            "ops_perf_results_139.csv",
            [208, 208, 13, 8, 79468720],
            ("RingJointSDPADeviceOperation", 8, 41572682),
        ),
    ] {
        let Some(sandbox) = imported(&[&format!("tt-metal/{file}")]) else { return };
        let query = "select count(*) + (select count(*) from marks where kind = 'signpost'), count(device_kernel_ns),
            count(distinct name) filter (device_kernel_ns is not null), count(distinct device), sum(device_kernel_ns) from ops";
        assert_eq!(table(&sandbox, query), json!([sums]), "{file}");
        let first = &report(&sandbox, &["op"])[0];
        assert_eq!(json!([first["name"], first["calls"], first["device_kernel_ns"]]), json!(top));
        if sums[3] == 8 {
            let busiest =
                "select device, sum(device_kernel_ns) from ops group by 1 order by 2 desc limit 1";
            assert_eq!(table(&sandbox, busiest), json!([[4, 11647348]]));
        }
    }
}

#[test]
fn host_times_equal_those_of_the_report() {
    let query = "select name, start_ns, host_ns, device_kernel_ns from ops";
    let expected = json!([["BinaryDeviceOperation", 3515813521u64, 620693641, null]]);
    for path in ["divide/ops_perf_results.csv", "divide", "divide/tracy_profile_log_host.tracy"] {
        let Some(sandbox) = imported(&[&format!("tt-metal/{path}")]) else { return };
        assert_eq!(table(&sandbox, query), expected, "{path}");
        if path == "divide" {
            let counts = "select count(*), count(distinct name), (select count(*) from marks where kind = 'message')
                from zones where kind = 'zone'";
            assert_eq!(table(&sandbox, counts), json!([[893, 76, 1]]));
        }
    }

    let Some(sandbox) = imported(&["tt-metal/attention"]) else { return };
    let expected = json!([
        [1, "Matmul", 514808015],
        [2, "BinaryDeviceOperation", 512282950],
        [3, "UnaryDeviceOperation", 470583952],
        [4, "Matmul", 488544927],
        [5, "BinaryDeviceOperation", 845728],
        [6, "Softmax", 733257494]
    ]);
    let query = "select id, name, host_ns from ops where args like '%input_tensors%' order by 1";
    assert_eq!(table(&sandbox, query), expected);
}
