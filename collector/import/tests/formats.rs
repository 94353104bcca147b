//! Seeded property tests of the importers of zones and readings.

use memlens_import::tracy::live::{PROTOCOLS, import_frame};
use memlens_import::{Discard, FORMATS, Format, Input, Options, Rows, import_bytes};
use memlens_rows::Zone;
use memlens_rows::{Batch, Sink, SinkError};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

#[derive(Default)]
struct Zones(Vec<Zone>);

impl Sink for Zones {
    fn accept(&mut self, batch: Batch<'_>) -> Result<(), SinkError> {
        if let Batch::Zones(zones) = batch {
            self.0.extend_from_slice(zones);
        }
        Ok(())
    }
}

#[rustfmt::skip]
static EXAMPLES: [(&str, &str); 14] = [
    ("chrome", r#"{"traceEvents":[{"ph":"B","name":"a","pid":1,"ts":1,"args":{"x":1}},{"ph":"X","pid":1,"ts":2,"dur":3.5},
        {"ph":"C","ts":3,"args":{"v":1}},{"ph":"M","name":"thread_name","args":{"name":"t"}},{"ph":"E","pid":1,"ts":9,"args":{"y":2}}]}"#),
    ("litert", "Primary graph (name: g) profile:\nnode type, first, avg_ms, times called, name\nA (x, y), 1, 2, 3, Delegate/A:0\n\
        Timings (microseconds): count=2 avg=9\n"),
    ("flash-slim-ops", "Ops Count Avg(ms) Min(ms) Max(ms) Total(ms)\nDECODE[1,2] 2 1.5 1 2 3\n--\n[0] Operator A[1,2]: Elapsed 0 (ms)\n"),
    ("flash-slim-phases", "Phase Count Avg(ms) Min(ms) Max(ms) Total(ms)\nLoad 2 1 1 1 2\n--\n[INFO] Phase Load Report\n\
        Wall Clock Time : 1 (ms)\n - Major Fault Count : 2 (count)\n"),
    ("flash-slim-power", "t_mono_ns,power_mW,src,valid\n1,2.5,batt,1\n5,nan,none,0\n9,3,\"batt\",1\n"),
    ("flash-slim-log", "[METRICS] Average Decoding Time per Token : 3.5 ms (1 tokens/s)\n"),
    ("llm_rs2", r#"{"metadata":{"cpu_models":["Big"]},"events":[{"name":"AStart","timestamp":"2026-01-01T00:00:01"}],
        "timeseries":[{"timestamp":"2026-01-01T00:00:00.5","temp_c":30,"cpu_freqs_khz":[1]}]}"#),
    ("tracy-zones", "name,src_file,src_line,zone_name,zone_text,ns_since_start,exec_time_ns,thread\nTT_OP,f,1,,\"id:1\",1,9,1\na, b,f,2,,\"x\ny\",2,3,1\n"),
    ("tracy-totals", "name,src_file,src_line,total_ns,total_perc,counts,mean_ns\na, b,f,1,10,0.5,2,5\n"),
    ("tracy-gpu", "name,src_file,Time from start of program,GPU execution time\na,f,1,2\n"),
    ("tracy-messages", "MessageName;total_ns\n`TT_DNN_DEVICE_OP: \"A\", 1, 0, 2 ->\n{\"op_type\": \"x\"}`;5\nplain; text;6\n"),
    ("tt-metal-device", "ARCH: a, CHIP_FREQ[MHz]: 1000\nPCIe slot, core_x, core_y, RISC processor type, time[cycles since reset], zone name, type\n\
        0,1,1,BRISC,5,BRISC-KERNEL,ZONE_START\n0,1,1,BRISC,6,,TS_DATA\n0,1,1,BRISC,9,BRISC-KERNEL,ZONE_END\n"),
    ("tt-metal-report", "OP CODE,OP TYPE,HOST START TS,DEVICE KERNEL DURATION [ns],X\nA,tt_dnn_device,1,2,\"y\"\ns,signpost,3,,\n"),
    ("tt-metal-device-report", "GLOBAL CALL COUNT,DEVICE ID,DEVICE KERNEL DURATION [ns]\n1,0,5\n"),
];

const SCRAPS: [&str; 14] = [
    "",
    "\"",
    ",",
    "\n",
    "\r",
    "é",
    "-",
    "{",
    "]",
    "`",
    "1e308",
    "9223372036854775807",
    "-9223372036854775808",
    "\\",
];

fn named(name: &str) -> &'static Format {
    FORMATS.iter().find(|format| format.name == name).unwrap()
}

/// What every importer promises of the zones that it gives.
fn check(zones: &Zones) {
    for zone in &zones.0 {
        assert!(zone.self_ns <= zone.duration_ns, "{zone:?}");
        let is_json = |args: &str| serde_json::from_str::<serde::de::IgnoredAny>(args).is_ok();
        assert!(zone.args.as_deref().is_none_or(is_json), "{zone:?}");
    }
}

/// Zeros are empty lists, so these reach every section of a binary format.
fn sparse_bytes() -> impl Strategy<Value = Vec<u8>> {
    vec(prop_oneof![200 => Just(0), 5 => 1..3u8, 1 => any::<u8>()], 0..2000)
}

#[test]
fn each_example_is_detected_and_has_no_bad_row() {
    for (format, text) in EXAMPLES {
        assert!(Input::from_bytes("", text.as_bytes(), None).unwrap().is(named(format)), "{text}");
        let imported = import_bytes(text.as_bytes(), None, &mut Discard).unwrap();
        assert_eq!(imported.warnings, [""; 0]);
    }
}

proptest! {
    #![proptest_config(Config {
        cases: 600,
        rng_seed: RngSeed::Fixed(8),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn damaged_text_gives_sound_rows_or_an_error(
        edits in vec((any::<usize>(), 0..4usize, 0..SCRAPS.len()), 1..5),
    ) {
        for (format, text) in EXAMPLES {
            let (mut bytes, mut zones) = (text.as_bytes().to_vec(), Zones::default());
            for &(at, length, scrap) in &edits {
                let at = at % bytes.len();
                bytes.splice(at..bytes.len().min(at + length), SCRAPS[scrap].bytes());
            }
            let _ = import_bytes(&bytes, Some(named(format)), &mut zones);
            check(&zones);
        }
    }

    #[test]
    fn any_capture_gives_sound_rows_or_an_error(minor in 10..16u8, patch in 0..6u8, body in sparse_bytes()) {
        let block = lz4_flex::block::compress(&[b"tracy\0", &[minor, patch][..], &body].concat());
        let file = [&b"tlZ\x04"[..], &(block.len() as u32).to_le_bytes(), &block].concat();
        let mut zones = Zones::default();
        let _ = import_bytes(&file, None, &mut zones);
        check(&zones);
    }

    #[test]
    fn any_live_events_give_sound_rows(
        protocol in 0..PROTOCOLS.len(),
        events in vec((0..115u8, vec(prop_oneof![9 => Just(0), 1 => any::<u8>()], 40)), 0..60),
    ) {
        // A zero is an event with no body, so what a short event leaves over is mostly harmless.
        let frame: Vec<_> = events.into_iter().flat_map(|(kind, body)| [vec![kind], body].concat()).collect();
        let (options, mut zones, mut no_analysis) = (Options::default(), Zones::default(), Discard);
        let mut rows = Rows::new(&options, &mut zones, &mut no_analysis);
        import_frame(PROTOCOLS[protocol].0, &frame, &mut rows).unwrap();
        rows.finish().unwrap();
        check(&zones);
    }

    #[test]
    fn self_times_of_shuffled_zones_add_up_to_their_root(
        depths in vec(1..6i64, 1..40),
        order in vec(any::<u32>(), 256),
    ) {
        // Towers of nested zones, side by side in one root.
        let towers = (0..).zip(&depths).flat_map(|(at, &depth)| (0..depth).map(move |d| (at * 20 + d + 1, 18 - 2 * d)));
        let root = depths.len() as i64 * 20;
        let mut spans: Vec<_> = order.iter().zip(towers.chain([(0, root)])).collect();
        spans.sort();
        let row = |(_, (start, length)): &(_, (i64, i64))| format!("a, b,f,1,{start},{length},1,x, y\n");
        let text = "name,src_file,src_line,ns_since_start,exec_time_ns,thread,value\n".to_owned();
        let mut zones = Zones::default();
        import_bytes((text + &String::from_iter(spans.iter().map(row))).as_bytes(), None, &mut zones).unwrap();
        prop_assert_eq!(zones.0.len(), spans.len());
        prop_assert_eq!(zones.0.iter().filter_map(|zone| zone.self_ns).sum::<u64>(), root as u64);
        prop_assert!(zones.0.iter().all(|zone| &*zone.name == "a, b"));
    }
}
