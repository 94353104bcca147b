//! The capture server for a running Tracy client.
//!
//! While the client runs, its frames go to a temporary file as they come, and are only searched for
//! the names that must be asked for. They become rows afterwards, when all names are known.

mod client;
mod clock;
mod connection;
mod gpu;
mod names;
mod protocol;
mod readings;
mod release;
mod replay;

pub use release::{RECORDER_VARIABLE, release_clients};

pub use clock::{Instants, TickScale};
pub use protocol::PROTOCOLS;

use super::lz4::Lz4Stream;
use crate::timeline::temporary_file_error;
use crate::{ImportError, Result, Rows};
use connection::{Connection, EarlyEnd, Welcome};
use memlens_rows::{Stat, Text};
use names::{Names, Query, packet};
use protocol::{FRAME_BYTES, Protocol};
use replay::replay;
use std::fs::File;
use std::io::{BufReader, Read, Seek, Write};
use std::net::SocketAddr;
use std::time::{Duration, Instant};

pub const DEFAULT_PORT: u16 = 8086;
/// After a stop, how long a silent client is given to name what it has sent, and a busy one.
const SILENT_GRACE: Duration = Duration::from_secs(2);
const BUSY_GRACE: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, Copy)]
pub enum Progress<'a> {
    Waiting,
    Capturing { program: &'a str, zones: u64, bytes: u64 },
}

/// What one client sent.
pub struct Capture {
    welcome: Welcome,
    names: Names,
    frames: File,
    bytes: u64,
    problem: Option<EarlyEnd>,
}

/// Waits for a client at any of the addresses, and captures until it ends. `go_on` is asked many
/// times a second. `None` if that said no before a client came.
pub fn capture(
    addresses: &[SocketAddr],
    go_on: &mut dyn FnMut(Progress<'_>) -> bool,
) -> Result<Option<Capture>> {
    while go_on(Progress::Waiting) {
        for &address in addresses {
            let greeted = connection::greet(address, &mut || go_on(Progress::Waiting));
            let greeted = greeted.map_err(|cause| ImportError::at(address, cause))?;
            let Some((welcome, connection)) = greeted else { continue };
            let frames = tempfile::tempfile().map_err(temporary_file_error)?;
            let names = Names::default();
            let mut capture = Capture { welcome, names, frames, bytes: 0, problem: None };
            capture.problem = capture.receive(connection, go_on).err();
            return Ok(Some(capture));
        }
        std::thread::sleep(Duration::from_millis(10));
    }
    Ok(None)
}

impl Capture {
    fn receive(
        &mut self,
        mut connection: Connection,
        go_on: &mut dyn FnMut(Progress<'_>) -> bool,
    ) -> Result<(), EarlyEnd> {
        let mut protocol = Protocol::new(self.welcome.protocol);
        let (mut chain, mut events) = (Lz4Stream::default(), Vec::new());
        let (mut stopped, mut heard) = (None::<Instant>, Instant::now());
        loop {
            while let Some(frame) = connection.frame()? {
                chain.unpack(&frame[4..], FRAME_BYTES, &mut events).ok_or(EarlyEnd::Damaged)?;
                self.frames.write_all(frame).map_err(|_| EarlyEnd::NoSpace)?;
                (self.bytes, heard) = (self.bytes + frame.len() as u64, Instant::now());
                if !self.names.scan(&mut protocol, &events) {
                    return Err(EarlyEnd::Damaged);
                }
            }
            connection.send(&self.names.queries());
            let is_late =
                |at: Instant| at.max(heard).elapsed() > SILENT_GRACE || at.elapsed() > BUSY_GRACE;
            if self.names.has_terminated && self.names.missing() == 0
                || stopped.is_some_and(is_late)
            {
                connection.send(&Vec::from_iter(packet(Query::Terminate as u8, 0)));
                return Ok(());
            }
            let (program, zones) = (&*self.welcome.program, self.names.zones);
            if !go_on(Progress::Capturing { program, zones, bytes: self.bytes })
                && stopped.is_none()
            {
                stopped = Some(Instant::now());
                // Asked to disconnect, a client sends no more events but still answers.
                let disconnect = if protocol.number < 66 { 8 } else { 9 };
                if !self.names.has_terminated {
                    connection.send(&Vec::from_iter(packet(disconnect, 0)));
                }
            }
            if !connection.receive() {
                return Err(EarlyEnd::Dropped);
            }
        }
    }

    /// Counts from the client's start, as Tracy does.
    pub fn own_clock(&self) -> TickScale {
        TickScale::new(self.welcome.first_tick, self.welcome.ns_per_tick)
    }

    /// Counts from `origin_unix_ns`, for a client of this machine that began between two instants.
    pub fn shared_clock(&self, between: [Instants; 2], origin_unix_ns: i64) -> Option<TickScale> {
        TickScale::shared(self.welcome.first_tick, between, origin_unix_ns)
    }

    /// Each thread's track and id.
    pub fn threads(&self) -> impl Iterator<Item = (Text, u32)> {
        self.names.thread_ids().map(|id| (self.names.track(id), id as u32))
    }

    pub fn send(mut self, clock: TickScale, rows: &mut Rows<'_>) -> Result<()> {
        let Welcome { protocol, program, pid, unix_seconds, .. } = &self.welcome;
        rows.info.command = vec![program.clone()];
        rows.info.started_unix_ns = unix_seconds.saturating_mul(1_000_000_000);
        rows.info.mode = Some(format!("protocol {protocol}"));
        if let Some(problem) = self.problem {
            rows.count(Stat::DroppedConnections, 1);
            rows.warn(format!("{program} ({pid}): {problem}; what came before is kept"));
        }
        rows.count(Stat::UnansweredNames, self.names.missing() as u64);

        self.frames.rewind().map_err(temporary_file_error)?;
        let mut file = BufReader::new(self.frames).take(self.bytes);
        let (mut chain, mut length, mut packed) = (Lz4Stream::default(), [0; 4], Vec::new());
        let frames = std::iter::from_fn(|| {
            file.read_exact(&mut length).ok()?;
            packed.resize(u32::from_le_bytes(length) as usize, 0);
            let (read, mut events) = (file.read_exact(&mut packed), Vec::new());
            // Each was unpacked once before it was kept.
            chain.unpack(&packed, FRAME_BYTES, &mut events);
            Some(read.map(|()| events).map_err(temporary_file_error))
        });
        replay(*protocol, (&self.names, clock), frames, rows)
    }
}

/// Takes one unpacked frame as a whole capture, for tests and fuzzers.
pub fn import_frame(protocol: u32, events: &[u8], rows: &mut Rows<'_>) -> Result<()> {
    let mut names = Names::default();
    names.scan(&mut Protocol::new(protocol), events);
    replay(protocol, (&names, TickScale::new(0, 1.0)), [Ok(events.into())].into_iter(), rows)
}
