//! `evict` and `record --memory`.

use crate::common::*;
use memlens_tests::{Running, Sandbox, run};

#[test]
fn a_file_is_evicted_unless_it_is_mapped() {
    let sandbox = Sandbox::new();
    let Some(file) = file_on_disk(&sandbox, "data.bin", 16 * MIB) else { return };
    let cached = || {
        sandbox.run(&["fincore", "--bytes", "--noheadings", "--output=RES", &file]).success().stdout
    };
    if !memlens_tests::have_tools(&["fincore"]) {
        return;
    }
    assert_ne!(cached().trim(), "0");
    // The kernel hides the cache of a file from one who may only read it.
    unprivileged(&sandbox, &["evict", &file]).success();
    assert_eq!(cached().trim(), "0");

    let program = sandbox.compile("layers.c", &[]);
    let user = Running::start(&mut sandbox.native_command(&[&program, &file, "2000000000"]));
    memlens_tests::eventually("the file is mapped and read", || {
        user.stdout().contains("DecodingStart")
    });
    let refused = sandbox.memlens(&["evict", "absent", &file, "."]).exits(1);
    for words in
        ["absent: No such file", &format!("process {} (layers)", user.pid()), "not a regular file"]
    {
        assert!(refused.stderr.contains(words), "{refused}");
    }
}

#[test]
fn the_whole_cache_is_dropped_through_the_kernels_control_file() {
    let sandbox = Sandbox::new();
    let evict = || {
        run(sandbox.memlens_command(&["evict", "--all"]).env("MEMLENS_SYSTEM_ROOT", sandbox.root()))
    };
    let refused = evict().exits(1);
    assert!(refused.stderr.contains(&sandbox.path("proc/sys/vm/drop_caches")), "{refused}");
    let control = sandbox.write("proc/sys/vm/drop_caches", "");
    evict().success();
    assert_eq!(std::fs::read_to_string(control).unwrap(), "3\n");
}

#[test]
fn under_a_limit_the_weights_are_read_again_and_the_cgroup_goes() {
    let sandbox = Sandbox::new();
    let Some(weights) = file_on_disk(&sandbox, "weights.bin", 32 * MIB) else { return };
    if !has("memory limit") || !has("page faults") {
        return;
    }
    let script = format!(
        "grep -o 'memlens-[0-9-]*$' /proc/self/cgroup; {} weights.bin 1",
        sandbox.compile("layers.c", &[])
    );
    let options = ["--source", "none", "--io", "--cold", &weights, "--memory", "24MiB"];
    let output = sandbox.record(&options, &["sh", "-c", &script]).success();
    // A tensor is 256 KiB. Without the limit, none takes a major fault twice.
    let again = format!(
        "select count(*) - count(distinct file_offset >> 18) from faults where major and path = '{weights}'"
    );
    assert!(sandbox.number(&again) > 0);
    assert!(
        sandbox.number("select value::bigint from metrics where name = 'memory_peak_bytes'")
            <= 25 * MIB
    );
    let name = output.stdout.lines().next().unwrap();
    assert!(name.starts_with("memlens-"), "{output}");
    assert_eq!(sandbox.run(&["find", "/sys/fs/cgroup", "-name", name]).stdout, "");
}
