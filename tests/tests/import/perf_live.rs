//! Live hardware sampling, with the kernel's page faults standing in for a processor's loads.

use crate::common::table;
use memlens_tests::{Running, Sandbox, run, skip_unavoidable};
use serde_json::json;
use std::process::Command;

const SOURCE: &str = "perf/pages.c";
const PAGES: u64 = 300;

/// Its sysfs says that `mem-loads` is software event 2, a page fault.
fn with_unit(sandbox: &Sandbox, arguments: &[&str]) -> Command {
    for (path, text) in
        [("type", "1"), ("format/event", "config:0-7"), ("events/mem-loads", "event=0x2,period=1")]
    {
        sandbox.write(&format!("devices/cpu/{path}"), text);
    }
    let mut command = sandbox.memlens_command(arguments);
    command.env("MEMLENS_EVENT_SOURCES", sandbox.path("devices"));
    command
}

fn sampling() -> Option<Sandbox> {
    let sandbox = Sandbox::new();
    let doctor = run(&mut with_unit(&sandbox, &["doctor", "--format=csv"])).stdout;
    if doctor.contains("Intel PEBS is there, but perf_event_open fails") {
        skip_unavoidable("perf_event is not allowed");
        return None;
    }
    assert!(doctor.contains("Intel PEBS measures latencies"), "{doctor}");
    Some(sandbox)
}

fn samples_at_touch(sandbox: &Sandbox) -> serde_json::Value {
    let query = format!(
        "select count(*), count(distinct addr), count(distinct pid), bool_and(a.time_ns between 0 and wall_ns)
         from accesses a join sites using (site), (select wall_ns from runs order by id desc limit 1)
         where burst is null and {}",
        sandbox.at(SOURCE, "touch")
    );
    table(sandbox, &query)[0].clone()
}

#[test]
fn without_a_unit_the_error_names_the_way_out() {
    let sandbox = Sandbox::new();
    let output = sandbox.record(&["--source=perf"], &["true"]).exits(1);
    assert!(
        output.stderr.contains("no Intel PEBS") && output.stderr.contains("--source trace"),
        "{output}"
    );
    assert!(sandbox.memlens(&["doctor", "--format=csv"]).stdout.contains("levels are modelled"));
    sandbox.record(&["--source=perf", "--exact"], &["true"]).exits(2);
}

#[test]
fn a_program_that_is_stripped_afterwards_keeps_its_lines() {
    let Some(sandbox) = sampling() else { return };
    sandbox.compile(SOURCE, &[]);
    let arguments = ["record", "--source=perf", "--", "sh", "-c", "./pages 1; strip pages"];
    run(&mut with_unit(&sandbox, &arguments)).success();
    assert_eq!(samples_at_touch(&sandbox)[0], PAGES);
}

#[test]
fn a_native_run_gives_every_sample_of_every_child_its_line() {
    let Some(sandbox) = sampling() else { return };
    sandbox.compile(SOURCE, &[]);
    let arguments =
        ["record", "--source=perf", "--io", "--", "sh", "-c", "./pages; ./pages; exit 3"];
    run(&mut with_unit(&sandbox, &arguments)).exits(3);
    let found = samples_at_touch(&sandbox);
    assert_eq!([&found[0], &found[2], &found[3]], [&json!(2 * PAGES), &json!(2), &json!(true)]);
    let at = sandbox.at(SOURCE, "touch");
    let query = format!(
        "select loads, basis, (select count(*) from faults where {at}), (select source from runs) from lines where {at}"
    );
    assert_eq!(table(&sandbox, &query), json!([[2 * PAGES, "hardware", 2 * PAGES, "perf"]]));
}

#[test]
fn a_running_process_is_sampled_in_the_code_that_it_has_mapped_already() {
    let Some(sandbox) = sampling() else { return };
    let program = sandbox.compile(SOURCE, &["-DFOREVER"]);
    let running = Running::start(&mut sandbox.native_command(&[&program]));
    running.wait_for("ready");
    let pid = running.pid().to_string();
    memlens_tests::eventually("a recording has samples", || {
        run(&mut with_unit(
            &sandbox,
            &["record", "--source=perf", "--period=50", "--duration=0.1", "--pid", &pid],
        ))
        .success();
        samples_at_touch(&sandbox)[2] == 1
    });
}

#[test]
fn samples_in_the_tracers_copy_of_the_code_join_its_counts() {
    let Some(sandbox) = sampling() else { return };
    let program = sandbox.compile(SOURCE, &[]);
    run(&mut with_unit(&sandbox, &["record", "--", &program, "1"])).success();
    assert_eq!(sandbox.counts(SOURCE, "touch"), (0, PAGES));
    assert_eq!(samples_at_touch(&sandbox), json!([PAGES, PAGES, 1, true]));

    run(&mut with_unit(&sandbox, &["record", "--source=trace", "--", &program, "1"])).success();
    assert_eq!(samples_at_touch(&sandbox)[0], 0);
}

#[test]
fn a_sampler_that_fails_leaves_the_tracers_run() {
    let Some(sandbox) = sampling() else { return };
    let program = sandbox.compile(SOURCE, &[]);
    let mut command = with_unit(&sandbox, &["record", "--", &program, "1"]);
    let output = run(command.env("TMPDIR", "/no/such/folder")).success();
    assert!(output.stderr.contains("cannot keep the samples in /no/such/folder"), "{output}");
    assert_eq!(sandbox.counts(SOURCE, "touch"), (0, PAGES));
    assert_eq!(sandbox.stat("failed_hardware_samplers"), 1);
}
