//! Recording needs no privileges and no perf events.

use crate::attach::may_attach;
use crate::expectations::Expectations;
use memlens_tests::host::Unprivileged;
use memlens_tests::{Output, Running, Sandbox, memlens_binary};

#[test]
fn an_ordinary_user_records_and_reads() {
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/linkage.c", &[]);
    let user = Unprivileged::new(&sandbox);
    let native = user.run(&[&program, "everything"]).success();
    Expectations::take(&sandbox);
    let recorded = user.record(&[&program, "everything"]).success();
    assert_eq!(recorded.stdout, native.stdout);
    let report = user.run(&[&user.memlens, "report", "--format", "csv"]).success();
    assert!(report.stdout.contains("in_thread"), "{report}");
    Expectations::take(&sandbox).check(&sandbox, &recorded);
}

#[test]
fn an_ordinary_user_attaches_to_their_own_service() {
    if !may_attach() {
        return;
    }
    let sandbox = Sandbox::new();
    let program = sandbox.compile("tracer/service.c", &[]);
    let user = Unprivileged::new(&sandbox);
    let mut service = Running::start(&mut user.command(&[&program, "serve"]));
    service.wait_for("ready");
    let pid = service.pid().to_string();
    // On a crowded machine a short recording may see too little to give counts.
    for duration in ["1", "3", "10"] {
        user.run(&[&user.memlens, "record", "--pid", &pid, "--duration", duration]).success();
        if sandbox.number("select count(loads) from lines") > 0 {
            break;
        }
    }
    service.send("afterwards\n");
    assert_eq!(service.wait().success().stdout, "ready\nserved afterwards\n");
    assert!(sandbox.counts("tracer/service.c", "serving").0 > 0);
}

fn without_perf_events(sandbox: &Sandbox, options: &[&str], command: &[&str]) -> Output {
    let (deny, memlens) = (sandbox.compile("tracer/deny.c", &[]), memlens_binary());
    let call = libc::SYS_perf_event_open.to_string();
    let launch = [&deny, &call, memlens.to_str().unwrap(), "record"];
    sandbox.run(&[&launch[..], options, &["--"], command].concat()).success()
}

#[test]
fn without_perf_events_time_is_still_measured() {
    let sandbox = Sandbox::new();
    let sweep = sandbox.compile("tracer/sweep.c", &[]);
    let line = sandbox.at("tracer/sweep.c", "every_word");
    for options in [&["--light"][..], &[]] {
        without_perf_events(&sandbox, options, &[&sweep, "5000"]);
        assert!(sandbox.number(&format!("select samples from lines where {line}")) > 0);
        let time = "select time_ns from functions where function = 'every_word'";
        assert!(sandbox.number(time) > 0, "no time with {options:?}");
    }
    assert_eq!(sandbox.counts("tracer/sweep.c", "every_word"), (5000 << 17, 0));
}

/// Sampling then stops threads with ptrace, which they must not notice.
#[test]
fn without_perf_events_page_faults_are_still_sampled() {
    let sandbox = Sandbox::new();
    let policy = std::fs::read_to_string("/sys/kernel/mm/transparent_hugepage/enabled");
    if policy.is_ok_and(|policy| policy.contains("[always]")) {
        return memlens_tests::skip_unavoidable(
            "this machine backs large arrays with huge pages by itself",
        );
    }
    without_perf_events(&sandbox, &[], &[&sandbox.compile("advice/fresh_buffers.c", &[])]);
    let faults =
        sandbox.number("select sum(page_faults)::bigint from lines where function = 'serve'");
    let pages = 60 * (48 << 20) / 4096;
    assert!(faults.abs_diff(pages) < pages / 4, "{faults}");
}

#[test]
fn without_perf_events_programs_are_undisturbed() {
    let sandbox = Sandbox::new();
    for (source, case) in [
        ("tracer/interrupted.c", "undisturbed_waits_time_out"),
        ("tracer/storms.c", "registers_and_flags"),
    ] {
        let program = sandbox.compile(source, &[]);
        let recorded = without_perf_events(&sandbox, &[], &[&program, case]);
        Expectations::take(&sandbox).check(&sandbox, &recorded);
    }
}
