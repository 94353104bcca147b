//! `memlens plan` on `kernels.c`, whose verdicts follow from its source.

use memlens_tests::{Sandbox, mark, program};
use serde_json::Value;

#[test]
fn only_the_exposed_misses_get_a_patch_and_it_applies_to_an_edited_file() {
    let sandbox = Sandbox::new();
    let text = std::fs::read_to_string(program("kernels.c")).unwrap();
    let source = sandbox.write("my src/kernels.c", &text);
    let kernels = sandbox.compile(&source, &["-fno-tree-vectorize"]);
    sandbox.record(&[], &[&kernels, "stream", "probe", "chase"]).success();

    let rows = sandbox.memlens(&["plan", "--format", "json"]).success().stdout;
    let rows: Vec<Value> = serde_json::from_str(&rows).unwrap();
    for (kernel, verdict) in [("probe", "prefetch"), ("stream", "hardware"), ("chase", "chain")] {
        let row = rows.iter().find(|row| row["line"] == mark("kernels.c", kernel));
        assert_eq!(row.map(|row| &row["verdict"]), Some(&verdict.into()), "{kernel}: {rows:#?}");
    }

    sandbox.write("my src/kernels.c", format!("// Added since the run.\n{text}"));
    sandbox.memlens(&["plan", "--format", "patch", "--output", "fix.patch"]).success();
    sandbox.run(&["patch", "-p1", "--input", "fix.patch"]).success();
    let patched = std::fs::read_to_string(&source).unwrap();
    let prefetching = patched.split("\nKERNEL ").filter(|it| it.contains("__builtin_prefetch"));
    assert_eq!(prefetching.map(|it| &it[..5]).collect::<Vec<_>>(), ["probe"], "{patched}");
    sandbox.compile(&source, &["-Wall", "-Wextra", "-Werror"]);
    assert_eq!(sandbox.memlens(&["plan", "--format", "patch"]).success().stdout, "");
}
