//! Passes a program's output on byte for byte, and notes when its markers come.
//!
//! Standard output may go through a pseudo-terminal, because C's and Python's libraries hold back
//! what they write to a pipe or a file, and an event that comes late is useless.

use super::buffering::Buffering;
use crate::standby::Standby;
use crate::timeline::markers::{Marker, Scanner};
use memlens_os::clock::now_ns;
use memlens_os::poll::{self, PollFlags};
use rustix::pty::{OpenptFlags, openpt, ptsname, unlockpt};
use rustix::termios::{self, OptionalActions, OutputModes};
use std::fs::File;
use std::io::{self, ErrorKind, IsTerminal, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd, RawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

/// More than a pipe or a terminal holds, so that a descendant which goes on writing cannot keep
/// the recorder from ending.
const LAST_BYTES: usize = 2 << 20;

pub struct Relay {
    /// The program's ends, and the descriptors that it knows them by.
    ends: Vec<(OwnedFd, &'static [RawFd])>,
    stopper: io::PipeWriter,
    threads: Vec<JoinHandle<Scanner>>,
    /// The program finds a terminal where it would have found a pipe or a file.
    pub adds_terminal: bool,
}

impl Relay {
    pub fn start(markers: &[Marker], needs_terminal: bool) -> io::Result<Self> {
        let own = |descriptor: BorrowedFd<'_>| descriptor.try_clone_to_owned().map(File::from);
        let (output, errors) = (own(io::stdout().as_fd())?, own(io::stderr().as_fd())?);
        let identity = |file: &File| file.metadata().map(|file| (file.dev(), file.ino()));
        // Two streams into one place must share a channel, or their order would be lost.
        let streams: Vec<(File, &[RawFd])> = if identity(&output)? == identity(&errors)? {
            vec![(output, &[1, 2])]
        } else {
            vec![(output, &[1]), (errors, &[2])]
        };
        let (stop, stopper) = io::pipe()?;
        let stop = Arc::new(stop);
        let mut relay =
            Self { ends: Vec::new(), stopper, threads: Vec::new(), adds_terminal: false };
        for (to, numbers) in streams {
            let buffers_pipes = numbers[0] == 1 && needs_terminal;
            let is_terminal = to.is_terminal() || buffers_pipes;
            let terminal = is_terminal.then(|| terminal(&to).ok()).flatten();
            relay.adds_terminal |= terminal.is_some() && !to.is_terminal();
            let buffering = match &terminal {
                _ if !buffers_pipes => Buffering::Never,
                Some((_, end)) => Buffering::InPipeline {
                    terminal: own(end.as_fd())?.metadata()?,
                    last_look: None,
                },
                None => Buffering::Possible,
            };
            let pipe = || io::pipe().map(|(from, end)| (OwnedFd::from(from).into(), end.into()));
            let (from, end) = terminal.map_or_else(pipe, Ok)?;
            let (stop, scanner) = (stop.clone(), Scanner::new(markers));
            let thread = std::thread::Builder::new().name("relay".into());
            let (input, output) = (from.try_clone()?, to.try_clone()?);
            let (started, has_started) = mpsc::channel::<()>();
            relay.threads.push(thread.spawn(move || {
                // As this thread's child, it is hidden from the tracer's waits.
                let copier = Standby::start(&["cat".as_ref()], input.into(), output.into());
                drop(started);
                pass_on(from, to, &stop, scanner, buffering, copier)
            })?);
            let _ = has_started.recv();
            relay.ends.push((end, numbers));
        }
        Ok(relay)
    }

    pub fn redirections(&self) -> Vec<(RawFd, RawFd)> {
        let ends = self.ends.iter();
        ends.flat_map(|(end, numbers)| numbers.iter().map(|&to| (end.as_raw_fd(), to))).collect()
    }

    /// Passes on what the program has written so far. Times are those of [`now_ns`].
    pub fn finish(self) -> Vec<Scanner> {
        drop((self.ends, self.stopper));
        self.threads.into_iter().filter_map(|thread| thread.join().ok()).collect()
    }
}

/// A pseudo-terminal of the size of `like`, which changes no byte.
fn terminal(like: &File) -> io::Result<(File, OwnedFd)> {
    let master = openpt(OpenptFlags::RDWR | OpenptFlags::NOCTTY | OpenptFlags::CLOEXEC)?;
    unlockpt(&master)?;
    let path = ptsname(&master, [])?.into_string().map_err(io::Error::other)?;
    let slave = File::options().read(true).write(true).custom_flags(libc::O_NOCTTY).open(path)?;
    let mut modes = termios::tcgetattr(&slave)?;
    modes.output_modes -= OutputModes::OPOST;
    termios::tcsetattr(&slave, OptionalActions::Now, &modes)?;
    // A pipe or a file has no size.
    let _ = termios::tcgetwinsize(like).and_then(|size| termios::tcsetwinsize(&slave, size));
    Ok((master.into(), slave.into()))
}

fn pass_on(
    mut from: File,
    mut to: File,
    stop: &io::PipeReader,
    mut scanner: Scanner,
    mut buffering: Buffering,
    copier: Standby,
) -> Scanner {
    let (mut buffer, mut after_stop) = (vec![0; 64 << 10], 0);
    loop {
        let ready = poll::any(&[from.as_fd(), stop.as_fd()], PollFlags::IN, Duration::MAX);
        let (has_more, is_stopped) = (ready[0], ready[1]);
        let has_last = || poll::any(&[from.as_fd()], PollFlags::IN, Duration::ZERO)[0];
        // The stop may have come after the look at the stream, and with it the last output.
        if after_stop > LAST_BYTES || !has_more && !has_last() {
            // A descendant that outlives the command still holds the stream, and needs a reader.
            copier.hand_over();
            break;
        }
        let length = match from.read(&mut buffer) {
            Err(cause) if cause.kind() == ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => break,
            Ok(length) => length,
        };
        scanner.feed_read(now_ns() as i64, &buffer[..length], || buffering.is_possible());
        after_stop += if is_stopped { length } else { 0 };
        // Closing our end makes the program's next write fail, as this one has.
        if write_all(&mut to, &buffer[..length]).is_err() {
            break;
        }
    }
    scanner.end_line();
    if matches!(buffering, Buffering::Possible) {
        scanner.forget_time_of_exit_flush(now_ns() as i64);
    }
    scanner
}

/// Also to a descriptor that another process has made non-blocking.
fn write_all(to: &mut File, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match to.write(bytes) {
            Ok(written) => bytes = &bytes[written..],
            Err(cause)
                if matches!(cause.kind(), ErrorKind::WouldBlock | ErrorKind::Interrupted) =>
            {
                poll::any(&[to.as_fd()], PollFlags::OUT, Duration::MAX);
            }
            Err(cause) => return Err(cause),
        }
    }
    Ok(())
}
