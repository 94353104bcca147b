//! The kernels, whose counts, patterns and strides are known by construction.

use memlens_tests::Sandbox;
use serde_json::json;

const KERNELS: [(&str, u64, &str, Option<i64>); 7] = [
    ("resident", 134_217_728, "strided", Some(8)),
    ("stream", 33_554_432, "strided", Some(8)),
    ("column", 4_194_304, "strided", Some(32_768)),
    ("gather", 4_194_304, "indirect", None),
    ("probe", 4_194_304, "indirect", None),
    ("chase", 4_194_304, "chase", None),
    ("chase_l2", 16_777_216, "chase", None),
];

#[test]
fn loads_patterns_and_strides_are_as_constructed() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("kernels.c", &["-fno-tree-vectorize"]);
    let recorded = sandbox.record(&[], &[&program]).success();
    let ran: Vec<_> = recorded.stdout.lines().filter_map(|line| line.split(' ').next()).collect();
    assert_eq!(ran, KERNELS.map(|(name, ..)| name));
    for (name, loads, pattern, stride) in KERNELS {
        let line = sandbox.at("kernels.c", name);
        let rows =
            sandbox.sql(&format!("select loads, stores, pattern, stride from lines where {line}"));
        let expected = json!({"loads": loads, "stores": 0, "pattern": pattern, "stride": stride});
        assert_eq!(rows, [expected], "{name}");
    }
}
