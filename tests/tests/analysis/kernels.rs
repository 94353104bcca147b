//! `kernels.c`, whose patterns, strides and footprints follow from its source.

use crate::{line, number};
use memlens_tests::Sandbox;

const MIB: u64 = 1 << 20;
const KERNELS: [(&str, &str, Option<i64>, u64); 7] = [
    ("resident", "strided", Some(8), 16 << 10),
    ("stream", "strided", Some(8), 256 * MIB),
    ("column", "strided", Some(32_768), 32 * MIB),
    ("gather", "indirect", None, 256 * MIB),
    ("probe", "indirect", None, 256 * MIB),
    ("chase", "chase", None, 256 * MIB),
    ("chase_l2", "chase", None, 512 << 10),
];

fn check(options: &[&str], basis: &str, tolerance: f64) {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("kernels.c", &["-fno-tree-vectorize"]);
    sandbox.record(options, &[&program]).success();
    let rows = KERNELS.map(|kernel| line(&sandbox, "kernels.c", kernel.0));
    for ((_, pattern, stride, footprint), row) in KERNELS.into_iter().zip(&rows) {
        assert!(row["pattern"] == pattern && row["stride"].as_i64() == stride, "{row}");
        assert_eq!(row["basis"], basis);
        let error = number(row, "footprint_bytes").abs_diff(footprint);
        assert!(error as f64 <= footprint as f64 * tolerance, "expected {footprint} bytes: {row}");
        assert!(number(row, "cost_ns") <= number(row, "time_ns"), "{row}");
    }
    // The true costs differ more than tenfold, which is beyond the noise of a busy machine.
    let [resident, stream, _, _, probe, chase, _] =
        rows.each_ref().map(|row| number(row, "cost_ns"));
    assert!(probe.min(chase) > resident.max(stream), "{rows:#?}");
}

#[test]
fn from_bursts() {
    check(&[], "sampled", 0.15);
}

#[test]
fn from_every_access() {
    check(&["--exact"], "exact", 0.0);
}
