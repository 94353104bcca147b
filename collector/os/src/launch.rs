//! Starts a command, and holds it just before its `exec` until all that watches it is in place.

use crate::{inherited, process, signals};
use std::ffi::{CString, OsStr, OsString, c_char, c_int, c_void};
use std::io::{self, ErrorKind, Read, Write};
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI32, Ordering::SeqCst};

/// `execvp` needs room for a path, and for the arguments again if it falls back on the shell.
const STACK_BYTES: usize = 128 << 10;

#[derive(Debug, thiserror::Error)]
pub enum LaunchError {
    #[error("no command to record. Give one after `--`.")]
    NoCommand,
    #[error("the command holds a NUL byte. Remove it.")]
    NulByte,
    #[error("command `{0}` not found in PATH. Check its spelling, or give its path.")]
    NotInPath(String),
    #[error("command `{0}` not found in PATH. For the one in this directory, write `./{0}`.")]
    OnlyInThisDirectory(String),
    #[error("command `{0}` not found. Check the path, or build it first.")]
    NotFound(String),
    #[error("cannot run `{0}`: {1}. Check the path and its permissions.")]
    Unreachable(String, io::Error),
    #[error("`{0}` is a directory. Name the program in it.")]
    Directory(String),
    #[error("`{0}` is not executable. If it is a program, run `chmod +x` on it.")]
    NotExecutable(String),
    #[error(
        "cannot run `{0}`: the interpreter or dynamic loader that it names is missing. Check its first line, or `file {0}`."
    )]
    NoInterpreter(String),
    #[error("cannot run `{0}`: {1}. Check that it runs without memlens.")]
    Exec(String, io::Error),
    #[error("cannot start a process: {0}. Check the limits that `ulimit -a` shows.")]
    Start(io::Error),
    #[error("there is no process {0}. Find its id with `ps` or `pgrep`.")]
    NoProcess(u32),
}

/// The file that `execvp` would run.
pub fn find_program(name: &OsStr) -> Result<PathBuf, LaunchError> {
    let (shown, given) = (name.to_string_lossy().into_owned(), Path::new(name));
    let runs = |path: &Path| {
        path.metadata().is_ok_and(|file| file.is_file() && file.permissions().mode() & 0o111 != 0)
    };
    if !name.as_bytes().contains(&b'/') {
        let search = std::env::var_os("PATH").unwrap_or("/bin:/usr/bin".into());
        let mut paths = std::env::split_paths(&search).map(|directory| directory.join(name));
        let missing =
            if runs(given) { LaunchError::OnlyInThisDirectory } else { LaunchError::NotInPath };
        return paths.find(|path| runs(path)).ok_or(missing(shown));
    }
    match given.metadata() {
        Err(cause) if cause.kind() == ErrorKind::NotFound => Err(LaunchError::NotFound(shown)),
        Err(cause) => Err(LaunchError::Unreachable(shown, cause)),
        Ok(file) if file.is_dir() => Err(LaunchError::Directory(shown)),
        Ok(_) if !runs(given) => Err(LaunchError::NotExecutable(shown)),
        Ok(_) => Ok(given.into()),
    }
}

/// A command whose program exists, in the form that a child can execute without allocating.
pub struct Invocation<'a> {
    pub name: String,
    pub path: PathBuf,
    /// They point into `_words`.
    arguments: Vec<*const c_char>,
    _words: Vec<CString>,
    /// Each descriptor, and the number that the program knows it by.
    redirections: &'a [(RawFd, RawFd)],
}

/// What a child that shares the recorder's memory works with.
struct SharedWithChild<'a> {
    invocation: &'a Invocation<'a>,
    announce: RawFd,
    gate: RawFd,
    opener: RawFd,
    errno: AtomicI32,
}

extern "C" fn child(shared: *mut c_void) -> c_int {
    // SAFETY: `shared` outlives the child's use of this memory, since the thread that owns it is
    // suspended meanwhile. None of these calls allocates or takes a lock.
    unsafe {
        let shared = &*shared.cast::<SharedWithChild>();
        // So that it reads the end of the pipe if the recorder dies.
        libc::close(shared.opener);
        let (pid, mut verdict) = (libc::getpid(), 0u8);
        libc::write(shared.announce, (&raw const pid).cast(), 4);
        while libc::read(shared.gate, (&raw mut verdict).cast(), 1) < 0 {}
        if verdict == 1 {
            shared.errno.store(shared.invocation.execute(inherited::restore), SeqCst);
        }
        libc::_exit(127)
    }
}

impl<'a> Invocation<'a> {
    pub fn new(
        command: &[OsString],
        redirections: &'a [(RawFd, RawFd)],
    ) -> Result<Self, LaunchError> {
        let name = command.first().ok_or(LaunchError::NoCommand)?;
        let (path, name) = (find_program(name)?, name.to_string_lossy().into_owned());
        let words = command.iter().map(|word| CString::new(word.as_bytes()));
        let words: Vec<_> = words.collect::<Result<_, _>>().map_err(|_| LaunchError::NulByte)?;
        let arguments = words.iter().map(|word| word.as_ptr()).chain([std::ptr::null()]).collect();
        Ok(Self { name, path, arguments, _words: words, redirections })
    }

    /// For a child. It is async-signal-safe if `before_exec` is, and returns only with an errno.
    pub fn execute(&self, before_exec: fn()) -> i32 {
        // SAFETY: the arguments are strings that end in NUL, and a null pointer follows them.
        unsafe {
            for &(from, to) in self.redirections {
                libc::dup2(from, to);
            }
            before_exec();
            libc::execvp(self.arguments[0], self.arguments.as_ptr());
            *libc::__errno_location()
        }
    }

    /// Explains what [`Self::execute`] has returned.
    pub fn failure(&self, errno: i32) -> LaunchError {
        match errno {
            libc::ENOENT => LaunchError::NoInterpreter(self.name.clone()),
            _ => LaunchError::Exec(self.name.clone(), io::Error::from_raw_os_error(errno)),
        }
    }

    /// Calls `prepare` with the child's id, and returns that id once the program runs.
    ///
    /// The child shares the recorder's memory until then, as with `vfork`. A forked copy would take
    /// dozens of page faults that `getrusage` later shows as the program's.
    pub fn start<E: From<LaunchError> + Send>(
        &self,
        prepare: impl FnOnce(u32) -> Result<(), E> + Send,
    ) -> Result<u32, E> {
        let (mut announced, announce) = io::pipe().map_err(LaunchError::Start)?;
        let (gate, mut opener) = io::pipe().map_err(LaunchError::Start)?;
        signals::keep_exit_statuses();
        let shared = SharedWithChild {
            invocation: self,
            announce: announce.as_raw_fd(),
            gate: gate.as_raw_fd(),
            opener: opener.as_raw_fd(),
            errno: AtomicI32::new(0),
        };
        let mut stack = vec![1u128; (STACK_BYTES + 8 * self.arguments.len()) / 16];
        let outcomes = std::thread::scope(|scope| {
            let preparer = std::thread::Builder::new().spawn_scoped(scope, move || {
                let mut pid = [0; 4];
                announced.read_exact(&mut pid).map_err(LaunchError::Start)?;
                let prepare = std::panic::AssertUnwindSafe(|| prepare(u32::from_ne_bytes(pid)));
                let outcome = std::panic::catch_unwind(prepare);
                let _ = opener.write_all(&[u8::from(matches!(outcome, Ok(Ok(()))))]);
                outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })?;
            let flags = libc::CLONE_VM | libc::CLONE_VFORK | libc::SIGCHLD;
            let (top, shared) = (stack.as_mut_ptr_range().end.cast(), &raw const shared);
            // SAFETY: the child has a stack of its own, and this thread waits until it has left it.
            let pid = process::checked(unsafe { libc::clone(child, top, flags, shared as _) });
            drop(announce);
            let prepared = preparer.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            Ok((pid? as u32, prepared))
        });
        let (pid, prepared) = outcomes.map_err(LaunchError::Start)?;
        let started = prepared.and_then(|()| match shared.errno.load(SeqCst) {
            0 => Ok(pid),
            errno => Err(self.failure(errno).into()),
        });
        started.inspect_err(|_| _ = process::reap(pid))
    }
}
