//! Plans from recorded runs, and `memlens prefetch`.

use crate::{json, read_json, refused, safetensors};
use memlens_tests::{Running, Sandbox, eventually, skip_unavoidable};
use serde_json::Value;

const TENSOR: u64 = 256 << 10;
const COUNT: u64 = 40;

/// `None` where the kernel does not report faults and reads.
fn planned(how: &str, options: &[&str]) -> Option<(Sandbox, String)> {
    let sandbox = Sandbox::new();
    sandbox.write("model", safetensors(COUNT as usize, TENSOR as usize));
    let visit = sandbox.compile("plans/visit.c", &[]);
    let output = sandbox.record(&["--io"], &[&visit, how, "model", "8"]);
    let seen = "select count(*) from (select path from faults union all select path from io where kind = 'read') where path like '%/model'";
    if output.code != 3 || sandbox.number(seen) == 0 {
        skip_unavoidable("this kernel does not report the program's faults and reads");
        return None;
    }
    sandbox
        .memlens(&[&["plan", "io", "--bandwidth", "1GB", "-o", "plan"], options].concat())
        .success();
    Some((sandbox, visit))
}

fn steps(sandbox: &Sandbox) -> Vec<Value> {
    read_json(sandbox, "plan")["steps"].as_array().unwrap().clone()
}

#[test]
fn a_plan_covers_the_mapped_file_and_is_refused_once_that_changes() {
    let Some((sandbox, visit)) = planned("map", &[]) else { return };
    let covered: u64 = steps(&sandbox).iter().map(|step| step["bytes"].as_u64().unwrap()).sum();
    assert!((COUNT * TENSOR..=4096 + COUNT * TENSOR).contains(&covered), "{covered}");

    let misnamed = "select count(*) from faults where path like '%/model' and file_offset >= 4096
                    and tensor is distinct from 'layers.' || (file_offset - 4096) // 262144 || '.weight'";
    assert_eq!(sandbox.number(misnamed), 0);
    assert!(json(&sandbox, &["model", "model", "--view", "use"])[0]["name"].is_string());

    let command = ["prefetch", "plan", "--", &visit, "map", "model", "2"];
    assert_eq!(sandbox.memlens(&command).exits(3).stdout, sandbox.run(&command[3..]).stdout);
    sandbox.write("model", safetensors(COUNT as usize, TENSOR as usize - 1));
    refused(&sandbox, &["prefetch", "plan", "--", "touch", "out"], &["model has changed"]);
}

#[test]
fn sampled_accesses_are_named_by_tensor() {
    let sandbox = Sandbox::new();
    sandbox.write("model", safetensors(COUNT as usize, TENSOR as usize));
    let visit = sandbox.compile("plans/visit.c", &[]);
    sandbox.record(&["--period", "100000"], &[&visit, "map", "model", "4"]).exits(3);
    // A mapping begins on a page, so the two agree within one.
    let rows = sandbox.sql(
        "select tensor = 'layers.' || (file_offset - 4096) // 262144 || '.weight'
             and file_offset % 4096 = addr % 4096 as is_right, count(distinct tensor) as tensors
         from accesses where path like '%/model' group by all",
    );
    assert!(
        rows.len() == 1 && rows[0]["is_right"] == true && rows[0]["tensors"].as_u64() > Some(1),
        "{rows:?}"
    );
}

#[test]
fn reads_are_planned_in_their_order_and_within_the_budget() {
    let Some((sandbox, visit)) = planned("read", &["--memory", "22MiB"]) else { return };
    let steps = steps(&sandbox);
    let middles = steps
        .iter()
        .map(|step| step["offset"].as_u64().unwrap() + step["bytes"].as_u64().unwrap() / 2);
    let expected: Vec<_> = (0..COUNT).map(|n| n * 7 % COUNT).collect();
    assert_eq!(middles.map(|offset| offset / TENSOR).collect::<Vec<_>>(), expected);
    assert!(
        steps.iter().any(|step| step["resident"] == true)
            && steps.iter().any(|step| step["resident"] == false)
    );

    // The shell waits for the test, so the prefetcher has time to see how far the reads have come.
    let script = format!("{visit} read model 1; read line");
    let running = Running::start(
        &mut sandbox.memlens_command(&["prefetch", "plan", "--", "sh", "-c", &script]),
    );
    eventually("the program's result", || running.stdout().ends_with('\n'));
    running.signal(libc::SIGTERM);
    running.wait_with_input_open().exits(128 + libc::SIGTERM);
}
