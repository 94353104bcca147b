//! A temporary directory with its own store, in which a test runs its commands.

use crate::{Output, memlens_binary, run};
use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use tempfile::TempDir;

/// Removed when dropped, unless the test is failing and `MEMLENS_KEEP=1` is set.
pub struct Sandbox {
    directory: TempDir,
}

impl Sandbox {
    pub fn new() -> Self {
        // Debug info and /proc give paths with links resolved, and tests compare against those.
        let parent = std::env::temp_dir().canonicalize().expect("a temporary directory");
        let directory = tempfile::Builder::new().prefix("memlens-test-").tempdir_in(parent);
        Self { directory: directory.expect("a writable temporary directory") }
    }

    /// The working directory of every command.
    pub fn root(&self) -> &Path {
        self.directory.path()
    }

    pub fn path(&self, name: &str) -> String {
        self.root().join(name).display().to_string()
    }

    /// It does not exist until memlens makes it.
    pub fn store(&self) -> PathBuf {
        self.root().join(".memlens")
    }

    /// Returns the file's path.
    pub fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        let path = self.root().join(name);
        fs::create_dir_all(path.parent().expect("the sandbox is a parent")).expect("a directory");
        fs::write(&path, contents).expect("the sandbox is writable");
        self.path(name)
    }

    pub fn write_executable(&self, name: &str, contents: impl AsRef<[u8]>) -> String {
        // A file that this process has open for writing leaks into the forks of other tests for a
        // moment, and cannot be executed meanwhile. So another process makes the final copy.
        let draft = self.write(&format!("{name}.draft"), contents);
        self.run(&["install", "-m", "755", &draft, name]).success();
        self.path(name)
    }

    /// A command that runs in the sandbox, with its store and cache.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.root())
            .env("PWD", self.root())
            .env("MEMLENS_STORE", self.store())
            .env("XDG_CACHE_HOME", self.root().join(".cache"))
            .env("XDG_STATE_HOME", self.root().join(".state"))
            // Each sandbox has an empty cache, and would spend seconds on filling it.
            .env("MEMLENS_CALIBRATE", "0")
            // Hardware samples would make results depend on the machine.
            .env("MEMLENS_EVENT_SOURCES", self.root().join("no-devices"))
            .env_remove("RUST_BACKTRACE")
            // Cargo sets it for tests, and it would hide a binary that cannot find its libraries.
            .env_remove("LD_LIBRARY_PATH");
        command
    }

    /// A program and its arguments, not yet started.
    pub fn native_command(&self, words: &[&str]) -> Command {
        let mut command = self.command(words[0]);
        command.args(&words[1..]);
        command
    }

    pub fn memlens_command(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(memlens_binary());
        command.args(arguments);
        command
    }

    /// Runs a program and its arguments natively.
    #[track_caller]
    pub fn run(&self, words: &[&str]) -> Output {
        run(&mut self.native_command(words))
    }

    #[track_caller]
    pub fn memlens(&self, arguments: &[&str]) -> Output {
        run(&mut self.memlens_command(arguments))
    }
}

impl Default for Sandbox {
    fn default() -> Self {
        Self::new()
    }
}

impl Drop for Sandbox {
    fn drop(&mut self) {
        if std::thread::panicking() && std::env::var("MEMLENS_KEEP").is_ok_and(|keep| keep == "1") {
            self.directory.disable_cleanup(true);
            eprintln!("kept {}", self.root().display());
        }
    }
}
