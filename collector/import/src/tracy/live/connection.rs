//! Finds a client, agrees on a protocol, and reads its frames without ever blocking for long.

use super::protocol::{FRAME_BYTES, PROTOCOLS};
use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::time::Duration;

/// How often a wait looks up to report progress, or to stop.
pub const TICK: Duration = Duration::from_millis(50);
const CONNECT_TIME: Duration = Duration::from_secs(2);
/// LZ4 can make a frame a little larger.
const MAX_PACKED_BYTES: usize = FRAME_BYTES + FRAME_BYTES / 255 + 16;
/// The protocols that are tried, to name one that is not known.
const LAST_PROBED: u32 = 200;

/// The sizes of the messages before the first frame. Only a client on demand sends the second.
const WELCOME_BYTES: usize = 1170;
const ON_DEMAND_BYTES: usize = 16;

const WELCOME: u8 = 1;
const OTHER_PROTOCOL: u8 = 2;
const NOT_AVAILABLE: u8 = 3;

/// What a client says first.
#[derive(Debug, Clone, Default)]
pub struct Welcome {
    pub protocol: u32,
    pub ns_per_tick: f64,
    /// When it started, by its own timer.
    pub first_tick: i64,
    pub unix_seconds: i64,
    pub pid: u32,
    pub program: String,
}

/// Why what listens at an address cannot be captured.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(
        "the program has already sent its data to another connection. \
         Start it again, or build it with TRACY_ON_DEMAND"
    )]
    AlreadyCaptured,
    #[error(
        "the client speaks Tracy protocol {0}, and memlens knows {known}. Start the program \
         again, and save a capture with its own release's `tracy-capture`",
        known = PROTOCOLS.map(|(number, release)| format!("{number} ({release})")).join(", ")
    )]
    Unknown(u32),
    #[error("what listens there is no Tracy client")]
    NotTracy,
}

/// Why a capture ends before its client has.
#[derive(Debug, thiserror::Error)]
pub enum EarlyEnd {
    #[error("the client sent something that is no event")]
    Damaged,
    #[error("TMPDIR can take no more of its events")]
    NoSpace,
    #[error("the connection dropped")]
    Dropped,
}

pub struct Connection {
    socket: TcpStream,
    received: Vec<u8>,
    taken: usize,
}

/// A client does not say which protocol it has. It refuses the others, and goes on listening.
/// `None` if nothing listens, it hung up, or the caller stopped waiting.
pub fn greet(
    address: SocketAddr,
    go_on: &mut dyn FnMut() -> bool,
) -> Result<Option<(Welcome, Connection)>, Refusal> {
    let is_known = |protocol: &u32| PROTOCOLS.iter().any(|known| known.0 == *protocol);
    let unknown = (PROTOCOLS[0].0..=LAST_PROBED).chain((1..PROTOCOLS[0].0).rev());
    let known = PROTOCOLS.iter().map(|known| known.0);
    for protocol in known.chain(unknown.filter(|protocol| !is_known(protocol))) {
        let Ok(mut connection) = Connection::open(address, protocol) else { return Ok(None) };
        match connection.wait_for(1, go_on).map(|status| status[0]) {
            None => return Ok(None),
            Some(OTHER_PROTOCOL) => {}
            Some(NOT_AVAILABLE) => return Err(Refusal::AlreadyCaptured),
            Some(WELCOME) if !is_known(&protocol) => return Err(Refusal::Unknown(protocol)),
            Some(WELCOME) => return Ok(connection.welcome(protocol, go_on).zip(Some(connection))),
            Some(_) => break,
        }
    }
    Err(Refusal::NotTracy)
}

impl Connection {
    fn open(address: SocketAddr, protocol: u32) -> io::Result<Self> {
        let socket = TcpStream::connect_timeout(&address, CONNECT_TIME)?;
        // While nothing listens, the system may pick that very port for our end.
        if socket.local_addr()? == address {
            return Err(ErrorKind::ConnectionRefused.into());
        }
        socket.set_read_timeout(Some(TICK))?;
        socket.set_write_timeout(Some(CONNECT_TIME))?;
        socket.set_nodelay(true)?;
        let mut connection = Self { socket, received: Vec::new(), taken: 0 };
        connection.send(&[&b"TracyPrf"[..], &protocol.to_le_bytes()].concat());
        Ok(connection)
    }

    fn welcome(&mut self, protocol: u32, go_on: &mut dyn FnMut() -> bool) -> Option<Welcome> {
        // Older clients add the queue's delay.
        let shift = if protocol < 76 { 8 } else { 0 };
        let bytes = self.wait_for(WELCOME_BYTES + shift, go_on)?;
        let word =
            |at: usize| bytes[at..].first_chunk().map_or(0, |word| i64::from_le_bytes(*word));
        let program = bytes[82 + shift..][..64].split(|&byte| byte == 0).next()?;
        let welcome = Welcome {
            protocol,
            ns_per_tick: f64::from_bits(word(0).cast_unsigned()),
            first_tick: word(8),
            unix_seconds: word(32 + shift),
            pid: word(48 + shift) as u32,
            program: String::from_utf8_lossy(program).into_owned(),
        };
        let is_on_demand = bytes[64 + shift] & 1 != 0;
        if is_on_demand {
            self.wait_for(ON_DEMAND_BYTES, go_on)?;
        }
        Some(welcome)
    }

    /// If that fails the client has gone, which the next read shows after what it had sent.
    pub fn send(&mut self, bytes: &[u8]) {
        let _ = self.socket.write_all(bytes);
    }

    fn wait_for(&mut self, count: usize, go_on: &mut dyn FnMut() -> bool) -> Option<&[u8]> {
        while self.received.len() - self.taken < count {
            if !self.receive() || !go_on() {
                return None;
            }
        }
        self.taken += count;
        Some(&self.received[self.taken - count..self.taken])
    }

    /// Waits for at most a [`TICK`]. False once the client has hung up.
    pub fn receive(&mut self) -> bool {
        self.received.drain(..std::mem::take(&mut self.taken));
        let known = self.received.len();
        self.received.resize(known + FRAME_BYTES, 0);
        let outcome = self.socket.read(&mut self.received[known..]);
        self.received.truncate(known + outcome.as_ref().unwrap_or(&0));
        let is_pause = |kind| {
            [ErrorKind::WouldBlock, ErrorKind::TimedOut, ErrorKind::Interrupted].contains(&kind)
        };
        outcome.map_or_else(|error| is_pause(error.kind()), |count| count > 0)
    }

    /// The next whole frame that has been received, packed and with its length before it.
    pub fn frame(&mut self) -> Result<Option<&[u8]>, EarlyEnd> {
        let waiting = &self.received[self.taken..];
        let Some(&length) = waiting.first_chunk() else { return Ok(None) };
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_PACKED_BYTES {
            return Err(EarlyEnd::Damaged);
        }
        let frame = waiting.get(..4 + length);
        self.taken += frame.map_or(0, <[u8]>::len);
        Ok(frame)
    }
}
