//! What one of a process's descriptors refers to, as far as that decides when a call on it returns.

use memlens_os::procfs;
use std::ffi::CString;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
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
        let path = format!("/proc/{thread}/fd/{number}");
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
        let copy = copy_descriptor(pid, number)?;
        // SAFETY: the settings are plain data, which the call fills in.
        let settings = unsafe {
            let mut settings: libc::termios = std::mem::zeroed();
            (libc::tcgetattr(copy.as_raw_fd(), &mut settings) == 0).then_some(settings)?
        };
        let tenths = u64::from(settings.c_cc[libc::VTIME]);
        (settings.c_lflag & libc::ICANON == 0).then(|| Self {
            least_bytes: settings.c_cc[libc::VMIN].min(TERMINAL_CHUNK_BYTES).into(),
            timeout: (tenths > 0).then(|| Duration::from_millis(100 * tenths)),
        })
    }
}

impl Socket {
    fn of(pid: u32, thread: u32, number: i32, path: &str) -> Self {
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
        let mut state = libc::pollfd { fd: copy.as_raw_fd(), events: libc::POLLRDHUP, revents: 0 };
        let mut queued: libc::c_int = 0;
        // SAFETY: the pointers are to one valid entry and to one `int`.
        unsafe {
            libc::poll(&mut state, 1, 0);
            libc::ioctl(copy.as_raw_fd(), libc::FIONREAD, &mut queued);
        }
        // Asked second, so that it covers all those bytes.
        let info = procfs::descriptor_info(thread, number).unwrap_or_default();
        Self {
            is_stream: option(&copy, libc::SO_TYPE)[0] == libc::SOCK_STREAM as u64,
            is_local: option(&copy, libc::SO_DOMAIN)[0] == libc::AF_UNIX as u64,
            // `POLLERR` may be no more than a notice in its error queue.
            is_broken: state.revents & libc::POLLHUP != 0,
            has_ended: state.revents & libc::POLLRDHUP != 0,
            least_bytes: option(&copy, libc::SO_RCVLOWAT)[0],
            bytes_without_descriptors: info.contains("scm_fds: 0\n").then_some(queued as u64),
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
    // SAFETY: neither call takes a pointer, and each returns a descriptor that nothing else owns.
    unsafe {
        let own = |result: i64| (result >= 0).then(|| OwnedFd::from_raw_fd(result as i32));
        let process = own(libc::syscall(libc::SYS_pidfd_open, pid, 0))?;
        own(libc::syscall(libc::SYS_pidfd_getfd, process.as_raw_fd(), number, 0))
    }
}

/// An `int` or a `timeval`.
fn option(socket: &OwnedFd, name: i32) -> [u64; 2] {
    let (mut value, mut length) = ([0u64; 2], 16);
    let place = value.as_mut_ptr().cast();
    // SAFETY: the call writes at most `length` bytes.
    unsafe { libc::getsockopt(socket.as_raw_fd(), libc::SOL_SOCKET, name, place, &mut length) };
    value
}

fn protocol_name(path: &str) -> String {
    let (path, mut name) = (CString::new(path).unwrap_or_default(), [0u8; 32]);
    let attribute = c"system.sockprotoname".as_ptr();
    // SAFETY: both strings end in NUL, and the call writes no more than the size given.
    unsafe { libc::getxattr(path.as_ptr(), attribute, name.as_mut_ptr().cast(), name.len()) };
    String::from_utf8_lossy(&name).trim_end_matches('\0').into()
}
