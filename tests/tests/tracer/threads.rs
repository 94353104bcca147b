//! Every thread is traced, and threads do not take turns.

use crate::case::{Mode::*, check_case};
use memlens_tests::{Sandbox, skip_unavoidable};

cases!("tracer/threads.c" in [Default, Exact]; hundreds);

cases!("tracer/threads.c" in [Default, Light]; short_lived, cancelled_running);

cases!("tracer/threads.c" in [Default]; cancelled_asleep, main_thread_exits_first => 5, raw_clone);

#[test]
fn run_in_parallel() {
    if std::thread::available_parallelism().map_or(1, usize::from) < 2 {
        return skip_unavoidable("there is only one processor");
    }
    check_case("tracer/threads.c", "parallel", 0, &[Default]);
}

#[test]
fn each_has_its_own_bursts() {
    let sandbox = Sandbox::new();
    let sweep = sandbox.compile("tracer/sweep.c", &[]);
    sandbox.record(&["--period", "100000"], &[&sweep, "20", "4"]).success();
    assert_eq!(sandbox.counts("tracer/sweep.c", "every_word"), ((4 * 20) << 17, 0));
    assert_eq!(sandbox.number("select count(distinct thread) from accesses"), 4);
    assert_eq!(sandbox.number("select count(distinct pid) from accesses"), 1);
    let mixed = "select burst from accesses group by burst having count(distinct thread) > 1";
    assert_eq!(sandbox.number(&format!("select count(*) from ({mixed})")), 0);
}
