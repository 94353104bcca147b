//! What the machine and its processes look like from outside.

use crate::{Output, Running, Sandbox, memlens_binary, run};
use std::fs;
use std::os::unix::process::CommandExt;
use std::process::Command;

pub const NOBODY: u32 = 65534;

pub fn is_root() -> bool {
    // SAFETY: it takes no arguments and cannot fail.
    unsafe { libc::geteuid() == 0 }
}

/// A field of `/proc/PID/status`, for each thread of the process.
pub fn thread_status(pid: u32, field: &str) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{pid}/task")).into_iter().flatten().flatten();
    let value = |thread: fs::DirEntry| {
        let status = fs::read_to_string(thread.path().join("status")).ok()?;
        status.lines().find_map(|line| Some(line.strip_prefix(field)?.strip_prefix(":\t")?.into()))
    };
    threads.filter_map(value).collect()
}

pub fn is_traced(pid: u32) -> bool {
    thread_status(pid, "TracerPid").iter().any(|tracer| tracer != "0")
}

/// The live processes that were started in the sandbox, whoever their parent is by now.
pub fn processes_in(sandbox: &Sandbox) -> Vec<u32> {
    let entries = fs::read_dir("/proc").unwrap().flatten();
    entries
        .filter(|entry| entry.path().join("cwd").read_link().is_ok_and(|cwd| cwd == sandbox.root()))
        .filter_map(|entry| entry.file_name().to_str()?.parse().ok())
        .collect()
}

/// A command in a process group of its own, as an interactive shell starts it.
pub struct Job(pub Running);

impl Job {
    pub fn start(command: &mut Command) -> Self {
        // SAFETY: `signal` is async-signal-safe. A background test run inherits an ignored SIGINT.
        unsafe {
            command.process_group(0).pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        Self(Running::start(command))
    }

    pub fn press_ctrl_c(self) -> Output {
        // SAFETY: no memory is passed, and the unreaped child keeps the group's id in use.
        unsafe { libc::kill(-(self.0.pid() as i32), libc::SIGINT) };
        self.0.wait()
    }
}

/// Runs commands as `nobody`, or as the present user if that is not root.
pub struct Unprivileged<'a> {
    sandbox: &'a Sandbox,
    /// A copy, since the build directory may be private.
    pub memlens: String,
}

impl<'a> Unprivileged<'a> {
    pub fn new(sandbox: &'a Sandbox) -> Self {
        let binary = memlens_binary();
        for file in [binary.with_file_name("libduckdb.so"), binary] {
            let copy = sandbox.root().join(file.file_name().unwrap());
            if file.exists() && fs::hard_link(&file, copy).is_err() {
                run(sandbox.command("cp").arg(file).arg(".")).success();
            }
        }
        if is_root() {
            std::os::unix::fs::chown(sandbox.root(), Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Self { sandbox, memlens: sandbox.path("memlens") }
    }

    pub fn command(&self, words: &[&str]) -> Command {
        let mut command = self.sandbox.native_command(words);
        if is_root() {
            command.uid(NOBODY).gid(NOBODY).env("HOME", "/nonexistent");
        }
        command
    }

    pub fn run(&self, words: &[&str]) -> Output {
        run(&mut self.command(words))
    }

    pub fn record(&self, command: &[&str]) -> Output {
        self.run(&[&[&self.memlens, "record", "--"], command].concat())
    }
}
