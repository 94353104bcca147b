//! A process that takes over a job of the recorder's if the recorder is killed.
//!
//! It is a shell that waits on a pipe. A line dismisses it, and the pipe's end sets it to work.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::process::{Child, Command, Stdio};

/// The pipe is the shell's standard error, since the job may need the other two.
const SCRIPT: &str = r#"read -r line <&2 || exec "$@" 2>/dev/null"#;

/// Dropping it dismisses the process.
pub struct Standby(Option<(Child, io::PipeWriter)>);

impl Standby {
    /// `job` is a program and its arguments. A recording is worth having without a stand-by, so
    /// one that cannot be started does nothing.
    pub fn start(job: &[&OsStr], input: Stdio, output: Stdio) -> Self {
        let started = io::pipe().and_then(|(awaited, lifeline)| {
            let mut shell = Command::new("/bin/sh");
            shell.args(["-c", SCRIPT, "memlens-standby"]).args(job);
            // Ctrl-C is meant for the program, which may print more before it ends.
            #[cfg(unix)]
            std::os::unix::process::CommandExt::process_group(&mut shell, 0);
            Ok((shell.stdin(input).stdout(output).stderr(awaited).spawn()?, lifeline))
        });
        Self(started.ok())
    }

    /// Starts the job now.
    pub fn hand_over(mut self) {
        self.0 = None;
    }
}

impl Drop for Standby {
    fn drop(&mut self) {
        if let Some((mut shell, mut lifeline)) = self.0.take() {
            let _ = lifeline.write_all(b"\n");
            // Until it has ended, it holds its input and output open.
            let _ = shell.wait();
        }
    }
}
