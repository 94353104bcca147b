//! Child processes that cannot hang a test.

use std::fmt;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};

/// Far beyond what any test needs on a loaded machine. `MEMLENS_TEST_TIMEOUT` sets it, in seconds.
pub(crate) fn patience() -> Duration {
    let seconds = std::env::var("MEMLENS_TEST_TIMEOUT").ok().and_then(|text| text.parse().ok());
    Duration::from_secs(seconds.unwrap_or(180))
}

/// Runs `command` to its end, with empty input.
#[track_caller]
pub fn run(command: &mut Command) -> Output {
    Running::start(command).wait()
}

/// Polls until `condition` holds. `what` completes the sentence "gave up waiting until".
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + patience();
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting until {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

#[derive(Debug, Clone)]
pub struct Output {
    pub command: String,
    pub status: ExitStatus,
    /// As a shell gives it: the exit code, or 128 + the signal.
    pub code: i32,
    pub stdout: String,
    pub stdout_bytes: Vec<u8>,
    pub stderr: String,
    pub elapsed: Duration,
}

impl Output {
    #[track_caller]
    pub fn success(self) -> Self {
        self.exits(0)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert!(self.code == code, "expected exit status {code} from {self}");
        self
    }
}

impl fmt::Display for Output {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { command, status, stdout, stderr, .. } = self;
        write!(f, "{command}\n{status}\n--- stdout\n{stdout:.4000}\n--- stderr\n{stderr:.4000}")
    }
}

/// A child, which is killed if it is dropped or outlasts the harness's patience.
///
/// Its output goes to files, since a descendant that outlives it would hold a pipe open.
pub struct Running {
    command: String,
    child: Child,
    stdout: File,
    stderr: File,
    started: Instant,
    limit: Duration,
}

impl Running {
    /// Starts `command` with a pipe for its input.
    #[track_caller]
    pub fn start(command: &mut Command) -> Self {
        let (stdout, stderr) = (capture_file(), capture_file());
        let share = |file: &File| file.try_clone().expect("a spare descriptor");
        command.stdin(Stdio::piped()).stdout(share(&stdout)).stderr(share(&stderr));
        let mut words = vec![command.get_program().to_string_lossy()];
        words.extend(command.get_args().map(|argument| argument.to_string_lossy()));
        let text = words.join(" ");
        let started = Instant::now();
        match command.spawn() {
            Ok(child) => Self { command: text, child, stdout, stderr, started, limit: patience() },
            Err(error) => panic!("cannot start {text}: {error}"),
        }
    }

    /// Sets how long [`Self::wait`] waits.
    pub fn limit(mut self, limit: Duration) -> Self {
        self.limit = limit;
        self
    }

    pub fn pid(&self) -> u32 {
        self.child.id()
    }

    /// What the child has written so far.
    pub fn stdout(&self) -> String {
        String::from_utf8_lossy(&contents(&self.stdout)).into_owned()
    }

    pub fn stderr(&self) -> String {
        String::from_utf8_lossy(&contents(&self.stderr)).into_owned()
    }

    #[track_caller]
    pub fn send(&mut self, text: &str) {
        let input = self.child.stdin.as_mut().expect("the input stays open until the wait");
        if let Err(error) = input.write_all(text.as_bytes()) {
            panic!("cannot write to {}: {error}\n{}", self.command, self.stderr());
        }
    }

    pub fn signal(&self, signal: i32) {
        // SAFETY: no memory is passed. The child is not reaped yet, so the id is still its own.
        unsafe { libc::kill(self.pid() as i32, signal) };
    }

    pub fn has_ended(&self) -> bool {
        has_ended(self.pid(), libc::WNOHANG)
    }

    /// Waits until the child's standard output holds `text`, and returns all of it.
    #[track_caller]
    pub fn wait_for(&self, text: &str) -> String {
        eventually(&format!("{} prints {text:?}", self.command), || {
            self.has_ended() || self.stdout().contains(text)
        });
        let stdout = self.stdout();
        assert!(
            stdout.contains(text),
            "{} ended without printing {text:?}\n--- stdout\n{stdout}\n--- stderr\n{}",
            self.command,
            self.stderr()
        );
        stdout
    }

    /// Closes the child's input and waits for its end.
    #[track_caller]
    pub fn wait(mut self) -> Output {
        drop(self.child.stdin.take());
        self.wait_with_input_open()
    }

    #[track_caller]
    pub fn wait_with_input_open(mut self) -> Output {
        let (finished, watched) = mpsc::channel::<()>();
        let this = &self;
        let hung = std::thread::scope(|scope| {
            let guard = scope.spawn(move || {
                let hung = watched.recv_timeout(this.limit) == Err(RecvTimeoutError::Timeout);
                if hung {
                    this.signal(libc::SIGKILL);
                }
                hung
            });
            while !has_ended(this.pid(), 0) {}
            drop(finished);
            guard.join().expect("the guard does not panic")
        });
        let elapsed = self.started.elapsed();
        let status = self.child.wait().expect("the child is ours to reap");
        let output = Output {
            command: self.command.clone(),
            status,
            code: status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)),
            stdout: self.stdout(),
            stdout_bytes: contents(&self.stdout),
            stderr: self.stderr(),
            elapsed,
        };
        assert!(!hung, "killed after {:?} without an end: {output}", self.limit);
        output
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// Leaves the child unreaped, so that its id cannot pass to another process.
fn has_ended(pid: u32, flags: i32) -> bool {
    // SAFETY: `siginfo_t` is plain data, and `waitid` writes only within it.
    unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        let flags = flags | libc::WEXITED | libc::WNOWAIT;
        libc::waitid(libc::P_PID, pid, &mut info, flags) == 0 && info.si_pid() != 0
    }
}

fn capture_file() -> File {
    let file = tempfile::Builder::new().append(true).tempfile();
    file.expect("a temporary file for the output").into_file()
}

fn contents(file: &File) -> Vec<u8> {
    let mut bytes = vec![0; file.metadata().expect("an open file has a size").len() as usize];
    file.read_exact_at(&mut bytes, 0).expect("captured output only grows");
    bytes
}
