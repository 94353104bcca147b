//! `--pid` records a running service and leaves it as it was.

use memlens_tests::host::{Job, is_root, is_traced, thread_status};
use memlens_tests::{Running, Sandbox, eventually, skip_unavoidable};
use std::time::Duration;

const SOURCE: &str = "tracer/service.c";

struct Service {
    process: Running,
    requests: u32,
    sandbox: Sandbox,
}

impl Service {
    fn start(command: &[&str]) -> Self {
        let sandbox = Sandbox::new();
        sandbox.compile(SOURCE, &[]);
        let process = Running::start(&mut sandbox.native_command(command));
        process.wait_for("ready");
        Self { process, requests: 0, sandbox }
    }

    /// Returns once all the service's threads have made progress and checked their results.
    fn request(&mut self) {
        self.requests += 1;
        self.process.send(&format!("{}\n", self.requests));
        self.process.wait_for(&format!("served {}\n", self.requests));
    }

    fn attach(&self, options: &[&str]) -> Job {
        attach_to(&self.sandbox, self.process.pid(), options)
    }

    /// Keeps the service making threads and children for as long as it is recorded. A crowded
    /// machine may not run its worker during a short recording, and gets a longer one.
    fn record_for_a_while(&mut self) {
        for duration in ["0.7", "3", "10"] {
            let Job(recorder) = self.attach(&["--duration", duration]);
            eventually("the recorder ends", || {
                self.request();
                recorder.has_ended()
            });
            recorder.wait().success();
            let line = self.sandbox.at(SOURCE, "serving");
            if self.sandbox.number(&format!("select count(stride) from lines where {line}")) > 0 {
                break;
            }
        }
    }

    /// Attaching comes first, and on a busy machine long before any thread has run translated code.
    fn work_in_the_cache(&mut self) {
        let pid = self.process.pid();
        let code_kib = || {
            let maps = std::fs::read_to_string(format!("/proc/{pid}/smaps")).unwrap();
            let code = maps.lines().skip_while(|line| !line.contains(" r-xs "));
            let resident = code.filter_map(|line| line.strip_prefix("Rss:")).next()?;
            resident.trim().trim_end_matches(" kB").parse::<u64>().ok()
        };
        eventually("translated code runs", || code_kib() > Some(0));
        (0..20).for_each(|_| self.request());
    }

    fn assert_recorded(&self) {
        let line = self.sandbox.at(SOURCE, "serving");
        let rows = self.sandbox.sql(&format!("select * from lines where {line}"));
        assert_eq!(rows.len(), 1, "the hot line is missing");
        assert!(rows[0]["loads"].as_u64() > Some(0), "{}", rows[0]);
        assert!(rows[0]["function"] == "sum_table" && rows[0]["stride"] == 8, "{}", rows[0]);
    }

    fn caches(&self) -> usize {
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", self.process.pid()));
        maps.unwrap().matches(" r-xs ").count()
    }

    fn assert_unharmed(&mut self) {
        self.request();
        assert!(!is_traced(self.process.pid()));
    }

    fn finish(self) {
        self.process.wait().success();
    }
}

pub fn attach_to(sandbox: &Sandbox, pid: u32, options: &[&str]) -> Job {
    let id = pid.to_string();
    let arguments = [&["record", "--pid", &id], options].concat();
    let recorder = Job::start(&mut sandbox.memlens_command(&arguments));
    eventually("the recorder attaches", || is_traced(pid) || recorder.0.has_ended());
    recorder
}

pub fn may_attach() -> bool {
    let scope = std::fs::read_to_string("/proc/sys/kernel/yama/ptrace_scope").unwrap_or_default();
    let forbidden = scope.trim() == "3" || scope.trim() == "2" && !is_root();
    if forbidden {
        skip_unavoidable("kernel.yama.ptrace_scope forbids attaching");
    }
    !forbidden
}

#[test]
fn for_a_duration_and_then_again() {
    if !may_attach() {
        return;
    }
    let mut service = Service::start(&["./service", "serve"]);
    let pid = service.process.pid();
    let settings =
        || ["SigCgt", "SigIgn", "Seccomp"].map(|field| thread_status(pid, field).remove(0));
    let descriptors = || std::fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count();
    service.request();
    let before = (settings(), descriptors());
    for _ in 0..2 {
        service.record_for_a_while();
        service.assert_recorded();
        service.assert_unharmed();
        assert_eq!((settings(), descriptors()), before);
        assert_eq!(service.caches(), 0);
    }
    assert_eq!(service.sandbox.number("select count(exit_code) from runs"), 0);
    service.finish();
}

#[test]
fn until_ctrl_c() {
    if !may_attach() {
        return;
    }
    let mut service = Service::start(&["./service", "serve"]);
    for mode in ["--light", "--exact"] {
        let recorder = service.attach(&[mode, "--clock", "time", "--period", "1000"]);
        service.work_in_the_cache();
        recorder.press_ctrl_c().success();
        service.assert_recorded();
        service.assert_unharmed();
    }
    service.finish();
}

#[test]
fn until_the_service_ends() {
    if !may_attach() {
        return;
    }
    let mut service = Service::start(&["./service", "serve"]);
    let Job(recorder) = service.attach(&["--clock", "time", "--period", "1000"]);
    service.work_in_the_cache();
    let Service { process, sandbox, .. } = service;
    process.wait().success();
    recorder.wait().success();
    assert!(sandbox.counts(SOURCE, "serving").0 > 0);
}

fn check_survives_killed_recorders(options: &[&str]) {
    if !may_attach() {
        return;
    }
    let mut service = Service::start(&["./service", "serve", "lenient"]);
    // The delays only spread the moments of death; any moment must do.
    for delay in [0, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144] {
        let Job(recorder) = service.attach(options);
        std::thread::sleep(Duration::from_millis(delay));
        recorder.signal(libc::SIGKILL);
        recorder.wait().exits(128 + libc::SIGKILL);
        service.assert_unharmed();
    }
    service.record_for_a_while();
    service.assert_recorded();
    // Each of its two sleeping threads may have been in one when the last recorder came.
    assert!(service.caches() <= 2, "the killed recorders' caches are still mapped");
    service.finish();
}

#[test]
fn the_service_survives_a_killed_recorder() {
    check_survives_killed_recorders(&["--clock", "time", "--period", "500"]);
}

#[test]
fn the_service_survives_a_killed_exact_recorder() {
    check_survives_killed_recorders(&["--exact"]);
}

#[test]
fn the_service_goes_on_when_the_recorder_is_stopped() {
    if !may_attach() {
        return;
    }
    let mut service = Service::start(&["./service", "serve"]);
    let recorder = service.attach(&["--clock", "time", "--period", "1000"]);
    service.work_in_the_cache();
    for _ in 0..2 {
        recorder.0.signal(libc::SIGSTOP);
        service.request();
    }
    recorder.press_ctrl_c().success();
    service.assert_recorded();
    service.finish();
}

#[test]
fn a_stopped_service_stays_stopped() {
    if !may_attach() {
        return;
    }
    let mut service = Service::start(&["./service", "serve", "lenient"]);
    let pid = service.process.pid();
    let is_stopped = || thread_status(pid, "State").iter().all(|state| state.starts_with('T'));
    service.process.signal(libc::SIGSTOP);
    eventually("the service stops", is_stopped);
    service.attach(&["--duration", "0.1"]).0.wait().success();
    eventually("the service is stopped as before", is_stopped);
    service.process.signal(libc::SIGCONT);
    service.assert_unharmed();
    service.finish();
}

/// Outside the namespace, the service's path holds another program, whose lines would be wrong.
#[test]
fn in_another_mount_namespace() {
    let unshare: &[&str] = match is_root() {
        true => &["unshare", "--mount"],
        false => &["unshare", "--mount", "--map-root-user"],
    };
    if Sandbox::new().run(&[unshare, &["true"]].concat()).code != 0 {
        return skip_unavoidable("mount namespaces are not allowed");
    }
    if !may_attach() {
        return;
    }
    let script = "mkdir inside && cp /bin/sh inside/service && mount -t tmpfs none inside &&
                  mv service inside/ && exec inside/service serve";
    let mut service = Service::start(&[unshare, &["sh", "-c", script]].concat());
    service.record_for_a_while();
    service.assert_recorded();
    service.assert_unharmed();
    service.finish();
}
