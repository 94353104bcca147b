//! The modes, and the options that say what to sample and when.

use crate::expectations::sampled_range;
use memlens_tests::Sandbox;
use serde_json::{Value, json};

const SWEEP: &str = "tracer/sweep.c";
const WORDS: u64 = 1 << 17;
const LOADS_A_PASS: u64 = WORDS + WORDS / 4;

/// Records `sweep.c`, and checks that its sampled addresses lie in the array that it prints.
fn sweep(options: &[&str], passes: u64) -> Sandbox {
    let sandbox = Sandbox::new();
    let program = sandbox.compile(SWEEP, &[]);
    let recorded = sandbox.record(options, &[&program, &passes.to_string()]).success();
    let printed: Vec<u64> = recorded.stdout.split_whitespace().flat_map(str::parse).collect();
    let array = printed[0]..printed[0] + printed[1];
    let sampled = sampled_range(&sandbox, SWEEP, "every_fourth").expect("the loop is sampled");
    assert!(array.start <= sampled.start && sampled.end <= array.end, "{sampled:x?} {array:x?}");
    sandbox
}

fn line(sandbox: &Sandbox, name: &str, columns: &str) -> Value {
    sandbox.sql(&format!("select {columns} from lines where {}", sandbox.at(SWEEP, name))).remove(0)
}

#[test]
fn the_defaults_suit_a_short_run() {
    let sandbox = sweep(&[], 500);
    for (name, loads, stride) in [("every_word", WORDS, 8), ("every_fourth", WORDS / 4, 32)] {
        let expected = json!({"loads": 500 * loads, "stride": stride, "basis": "sampled"});
        assert_eq!(line(&sandbox, name, "loads, stride, basis"), expected);
    }
}

#[test]
fn a_burst_leaves_no_access_out() {
    let sandbox = sweep(&["--period", "100000"], 50);
    let steps = sandbox.sql(&format!(
        "select distinct step from (
             select addr::bigint - lag(addr::bigint) over (partition by burst order by seq) as step
             from accesses where site in (select site from sites where {}))
         where step > 0",
        sandbox.at(SWEEP, "every_word")
    ));
    assert_eq!(steps, [json!({"step": 8})]);
}

#[test]
fn exact_sees_every_line() {
    let sandbox = sweep(&["--exact"], 40);
    for (name, loads) in [("every_word", WORDS), ("every_fourth", WORDS / 4)] {
        let expected = json!({"loads": 40 * loads, "footprint_bytes": 8 * WORDS, "basis": "exact"});
        assert_eq!(line(&sandbox, name, "loads, footprint_bytes, basis"), expected);
    }
    // The array is many times any L1, so each pass misses once on each of its lines.
    assert_eq!(line(&sandbox, "every_word", "l1_misses")["l1_misses"], 40 * WORDS / 8);
    assert!(sandbox.number("select count(*) from accesses") < 40 * LOADS_A_PASS / 2);
}

/// How close the estimates come depends on timing, so the benchmark judges that.
#[test]
fn light_estimates_and_says_so() {
    let sandbox = sweep(&["--light", "--clock", "time", "--period", "1000"], 8000);
    assert_eq!(
        line(&sandbox, "every_word", "stride, basis"),
        json!({"stride": 8, "basis": "sampled"})
    );
    assert!(sandbox.counts(SWEEP, "every_word").0 > WORDS);
}

/// A compiler runs most of its code a few times, and its visits go on translating.
#[test]
fn light_gives_no_counts_that_it_cannot_estimate() {
    let sandbox = Sandbox::new();
    let source = memlens_tests::program("tracer/instructions.c");
    let recorded = sandbox.record(&["--light"], &["gcc", "-O2", "-S", &source, "-o", "/dev/null"]);
    assert!(recorded.stderr.contains("are unknown"), "{recorded}");
    let known = "select count(loads) as counts, count(cost_ns) as costs, sum(time_ns) > 0 as timed from functions";
    assert_eq!(sandbox.sql(known), [json!({"counts": 0, "costs": 0, "timed": true})]);
}

#[test]
fn period_and_burst_set_the_sampling() {
    for (period, burst) in [(100_000, 200), (400_000, 3000)] {
        let sandbox = sweep(&["--period", &period.to_string(), "--burst", &burst.to_string()], 200);
        let sizes = "select count(*) as size from accesses group by burst";
        let bursts = sandbox.number(&format!("select count(*) from ({sizes})"));
        let expected = 200 * LOADS_A_PASS / period;
        assert!(
            (expected * 2 / 3..expected * 3 / 2).contains(&bursts),
            "{bursts} bursts, not {expected}"
        );
        let size = sandbox.number(&format!("select median(size)::bigint from ({sizes})"));
        assert!((burst * 2 / 3..burst * 3 / 2).contains(&size), "bursts of {size}, not {burst}");
    }
}

#[test]
fn the_time_clock_counts_microseconds() {
    let sandbox = sweep(&["--clock", "time", "--period", "1000", "--burst", "100"], 5000);
    assert_eq!(sandbox.counts(SWEEP, "every_word"), (5000 * WORDS, 0));
    let bursts = sandbox.number("select count(distinct burst) from accesses");
    let periods = sandbox.number("select wall_ns from runs") / 1_000_000;
    assert!((10..2 * periods + 100).contains(&bursts), "{bursts} bursts in {periods} periods");
}

#[test]
fn function_records_only_those_named() {
    let sandbox = sweep(&["--function", "every_fourth"], 500);
    // Each call also returns.
    let expected = json!({"function": "every_fourth", "loads": 500 * (WORDS / 4 + 1)});
    assert_eq!(sandbox.sql("select function, loads from functions where loads > 0"), [expected]);

    let sandbox = sweep(&["--function", "every_fourth", "--function", "every_word"], 500);
    assert_eq!(sandbox.counts(SWEEP, "every_word"), (500 * WORDS, 0));
    assert_eq!(sandbox.number("select count(*) from functions where loads > 0"), 2);
}

#[test]
fn a_named_function_without_a_loop_is_sampled() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/addresses.c", &[]);
    let recorded = sandbox.record(&["--function", "get"], &[&program, "accessor"]).success();
    crate::expectations::Expectations::take(&sandbox).check(&sandbox, &recorded);
}

#[test]
fn a_function_that_is_nowhere_is_pointed_out() {
    let sandbox = Sandbox::new();
    let recorded = sandbox.record(&["--function", "no_such_function"], &["true"]);
    assert!(recorded.stderr.contains("no_such_function"), "{recorded}");
}

/// The loads before, throughout and after a pause.
fn window(options: &[&str], pause: &str) -> [u64; 3] {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/window.c", &[]);
    assert_eq!(sandbox.record(options, &[&program, "pause", pause]).exits(6).stdout, "done\n");
    ["before_pause", "throughout", "after_pause"]
        .map(|name| sandbox.counts("tracer/window.c", name).0)
}

#[test]
fn delay_leaves_out_the_start() {
    let loads = window(&["--delay", "1"], "2");
    assert!(matches!(loads, [0, (1..), 1000]), "{loads:?}");
}

#[test]
fn duration_leaves_out_the_end_and_lets_the_program_finish() {
    let loads = window(&["--duration", "2"], "3");
    assert!(matches!(loads, [1000, (1..), 0]), "{loads:?}");
}

#[test]
fn delay_and_duration_leave_the_middle() {
    let loads = window(&["--delay", "0.7", "--duration", "0.7"], "2.2");
    assert!(matches!(loads, [0, (1..), 0]), "{loads:?}");
}

#[test]
fn a_delay_longer_than_the_program_records_nothing() {
    assert_eq!(window(&["--delay", "1000"], "0"), [0; 3]);
}

#[test]
fn reports_filter_by_thread_process_and_time() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/tasks.c", &[]);
    let recorded = sandbox.record(&["--period", "50000"], &[&program, "in_turn"]).success();
    let (parent, child) = recorded.stdout.trim().split_once(' ').unwrap();
    let reported = |filter: &[&str]| {
        let arguments = [&["report", "--by", "function", "--format", "csv"], filter].concat();
        let report = sandbox.memlens(&arguments).success().stdout;
        let all = ["in_thread", "in_child", "in_main"].into_iter();
        all.filter(|name| report.lines().any(|row| row.starts_with(name))).collect::<Vec<_>>()
    };
    assert_eq!(reported(&["--thread", "helper"]), ["in_thread"]);
    assert_eq!(reported(&["--thread", parent]), ["in_main"]);
    assert_eq!(reported(&["--process", child]), ["in_child"]);
    assert_eq!(reported(&["--process", parent]), ["in_thread", "in_main"]);

    let query = format!("select median(time_ns)::bigint from accesses where pid = {child}");
    let middle = format!("{:.9}", sandbox.number(&query) as f64 / 1e9);
    assert_eq!(reported(&["--to", &middle]), ["in_thread", "in_child"]);
    assert_eq!(reported(&["--from", &middle]), ["in_child", "in_main"]);
}
