//! What one of a process's descriptors refers to, as far as that decides when a call on it returns.

use memlens_os::poll::{self, PollFlags};
use memlens_os::process::Handle;
use memlens_os::procfs;
use rustix::termios::{LocalModes, SpecialCodeIndex, tcgetattr};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::Path;
use std::time::Duration;

/// The kernel reads a terminal in such pieces, and waits only for the first.
const TERMINAL_CHUNK_BYTES: u8 = 64;

pub struct Descriptor {
    pub kind: Kind,
    pub blocks: bool,
}

pub enum Kind {
    Pipe,
    Terminal(Terminal),
    /// `/dev/zero`, `/dev/urandom` and the like.
    Generator,
    File,
    Socket(Socket),
    Other,
}

/// Both are zero for one that is read by lines.
#[derive(Default)]
pub struct Terminal {
    /// `VMIN`.
    pub least_bytes: u64,
    /// `VTIME`.
    pub timeout: Option<Duration>,
}

#[derive(Default)]
pub struct Socket {
    pub is_stream: bool,
    pub is_local: bool,
    /// It has failed or was shut down, which ends a call early with no help from us.
    pub is_broken: bool,
    /// Its peer has sent all that it will.
    pub has_ended: bool,
    /// `SO_RCVLOWAT`.
    pub least_bytes: u64,
    /// How many wait to be read, if it is known that no descriptors wait with them.
    pub bytes_without_descriptors: Option<u64>,
    pub send_timeout: Option<Duration>,
    pub receive_timeout: Option<Duration>,
    copy: Option<OwnedFd>,
}

impl Descriptor {
    pub fn of(pid: u32, thread: u32, number: i32) -> Option<Self> {
        let path = procfs::path(thread, format!("fd/{number}"));
        let metadata = std::fs::metadata(&path).ok()?;
        let kind = match (metadata.file_type(), libc::major(metadata.rdev())) {
            (kind, _) if kind.is_fifo() => Kind::Pipe,
            (kind, _) if kind.is_file() => Kind::File,
            (kind, _) if kind.is_socket() => Kind::Socket(Socket::of(pid, thread, number, &path)),
            // The numbers are those of the kernel's `devices.txt`.
            (kind, 1)
                if kind.is_char_device()
                    && [5, 7, 8, 9].contains(&libc::minor(metadata.rdev())) =>
            {
                Kind::Generator
            }
            // The master of a pseudo-terminal shows the settings of the other end.
            (kind, 5) if kind.is_char_device() && libc::minor(metadata.rdev()) == 2 => {
                Kind::Terminal(Terminal::default())
            }
            (kind, 4 | 5 | 136..=143 | 166 | 188 | 204) if kind.is_char_device() => {
                Kind::Terminal(Terminal::of(pid, number).unwrap_or_default())
            }
            _ => Kind::Other,
        };
        let blocks = procfs::descriptor_flags(thread, number)? & libc::O_NONBLOCK == 0;
        Some(Self { kind, blocks })
    }

    pub fn socket(&self) -> Option<&Socket> {
        match &self.kind {
            Kind::Socket(socket) => Some(socket),
            _ => None,
        }
    }
}

impl Terminal {
    fn of(pid: u32, number: i32) -> Option<Self> {
        let settings = tcgetattr(copy_descriptor(pid, number)?).ok()?;
        let tenths = u64::from(settings.special_codes[SpecialCodeIndex::VTIME]);
        (!settings.local_modes.contains(LocalModes::ICANON)).then(|| Self {
            least_bytes: settings.special_codes[SpecialCodeIndex::VMIN]
                .min(TERMINAL_CHUNK_BYTES)
                .into(),
            timeout: (tenths > 0).then(|| Duration::from_millis(100 * tenths)),
        })
    }
}

impl Socket {
    fn of(pid: u32, thread: u32, number: i32, path: &Path) -> Self {
        let Some(copy) = copy_descriptor(pid, number) else {
            // Containers often forbid the copy. The protocol's name still tells a stream.
            let name = protocol_name(path);
            let is_stream = name.contains("TCP") || name == "UNIX-STREAM";
            return Self { is_stream, is_local: name.starts_with("UNIX"), ..Self::default() };
        };
        let timeout = |name| {
            let [seconds, micros] = option(&copy, name);
            Some(Duration::from_secs(seconds) + Duration::from_micros(micros))
                .filter(|timeout| !timeout.is_zero())
        };
        let state = poll::once(&copy, PollFlags::RDHUP, Duration::ZERO);
        let queued = rustix::io::ioctl_fionread(&copy).unwrap_or(0);
        // Asked second, so that it covers all those bytes.
        let info = procfs::descriptor_info(thread, number);
        Self {
            is_stream: option(&copy, libc::SO_TYPE)[0] == libc::SOCK_STREAM as u64,
            is_local: option(&copy, libc::SO_DOMAIN)[0] == libc::AF_UNIX as u64,
            // `POLLERR` may be no more than a notice in its error queue.
            is_broken: state.contains(PollFlags::HUP),
            has_ended: state.contains(PollFlags::RDHUP),
            least_bytes: option(&copy, libc::SO_RCVLOWAT)[0],
            bytes_without_descriptors: (info.number("scm_fds") == Some(0)).then_some(queued),
            send_timeout: timeout(libc::SO_SNDTIMEO),
            receive_timeout: timeout(libc::SO_RCVTIMEO),
            copy: Some(copy),
        }
    }

    pub fn take_error(&self) -> Option<i32> {
        self.copy.as_ref().map(|copy| option(copy, libc::SO_ERROR)[0] as i32)
    }
}

fn copy_descriptor(pid: u32, number: i32) -> Option<OwnedFd> {
    Handle::open(pid)?.copy_descriptor(number)
}

/// An `int` or a `timeval`.
fn option(socket: &OwnedFd, name: i32) -> [u64; 2] {
    let (mut value, mut length) = ([0u64; 2], 16);
    let place = value.as_mut_ptr().cast();
    // SAFETY: the call writes at most `length` bytes.
    unsafe { libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, name, place, &mut length) };
    value
}

fn protocol_name(path: &Path) -> String {
    let mut name = [0u8; 32];
    let _ = rustix::fs::getxattr(path, "system.sockprotoname", &mut name[..]);
    String::from_utf8_lossy(&name).trim_end_matches('\0').into()
}
