//! The command on the device, whose output is passed on and searched for markers.

use super::client::{Adb, Connection, quote, spawn};
use super::console::Console;
use super::error::AdbError;
use crate::PhaseOptions;
use crate::timeline::markers::Scanner;
use std::io::{self, BufRead, BufReader, IsTerminal, Read, Write};
use std::process::{ChildStdout, Stdio};
use std::thread::JoinHandle;
use std::time::Instant;

/// Begins the line in which a shell says who it is.
const GREETING: &str = "memlens-shell ";
/// A shell's start-up files may print a few.
const MAX_LINES_BEFORE_GREETING: usize = 100;

pub struct DeviceCommand {
    connection: Connection,
    /// The shell that holds a terminal open for the program's standard output, and its id.
    terminal: Option<(Connection, u32)>,
    relays: Vec<JoinHandle<Scanner>>,
    pub pid: u32,
    /// When the host learnt that it had started.
    pub announced: Instant,
}

/// Reads up to a shell's greeting, and returns its id and the rest of that line.
fn greeting(connection: &mut Connection) -> Option<(BufReader<ChildStdout>, u32, String)> {
    let mut output = BufReader::new(connection.0.stdout.take()?);
    let mut lines = output.by_ref().lines().take(MAX_LINES_BEFORE_GREETING).map_while(Result::ok);
    let said = lines.find_map(|line| Some(line.strip_prefix(GREETING)?.trim_end().to_owned()))?;
    let (pid, rest) = said.split_once(' ').unwrap_or((&said, ""));
    Some((output, pid.parse().ok()?, rest.into()))
}

impl DeviceCommand {
    /// If markers are asked for, standard output is a terminal on the device, so that the C library
    /// holds no line back. A second shell lends it, since one of the program's own would swallow
    /// its standard error too. Markers are timed from `epoch`.
    pub fn start(
        adb: &Adb,
        setup: &str,
        command: &str,
        phases: &PhaseOptions,
        epoch: Instant,
    ) -> Result<Self, AdbError> {
        let lend = || {
            let script = format!("echo {GREETING}$$ $(tty); exec sleep 100000000");
            let mut lender = adb.shell(&["-t", "-t"], &script, Stdio::piped()).ok()?;
            let (output, pid, path) = greeting(&mut lender)?;
            path.starts_with("/dev/").then_some(((lender, pid), output, path))
        };
        let lent = phases.asks_for_markers().then(lend).flatten();
        let redirect = lent.as_ref().map(|(_, _, path)| quote(path));
        let redirect =
            redirect.map(|path| format!("[ -w {path} ] && exec >{path}; ")).unwrap_or_default();
        let script = format!("{setup}echo {GREETING}$$; {redirect}exec sh -c {}", quote(command));
        // A process group in the background may not read the terminal.
        let input = if io::stdin().is_terminal() { Stdio::null() } else { Stdio::inherit() };
        let mut connection = adb.shell(&[], &script, input)?;
        let mut errors = connection.0.stderr.take().ok_or(AdbError::NoOutput)?;
        let Some((output, pid, _)) = greeting(&mut connection) else {
            let mut complaint = String::new();
            let _ = connection.0.kill().and_then(|()| errors.read_to_string(&mut complaint));
            let (serial, complaint) = (adb.serial.clone(), complaint.trim().into());
            return Err(AdbError::Shell { serial, complaint });
        };
        let announced = Instant::now();
        let relay = |from: Box<dyn Read + Send>, to: Box<dyn Write + Send>, is_terminal| {
            let scanner = Scanner::new(&phases.markers);
            spawn(move || pass_on(from, to, is_terminal, scanner, epoch))
        };
        let mut relays = vec![
            relay(Box::new(output), Box::new(io::stdout()), false)?,
            relay(Box::new(errors), Box::new(io::stderr()), false)?,
        ];
        let (terminal, output) = lent.map(|(lender, output, _)| (lender, output)).unzip();
        if let Some(output) = output {
            relays.push(relay(Box::new(output), Box::new(io::stdout()), true)?);
        }
        Ok(Self { connection, terminal, relays, pid, announced })
    }

    /// adb's own status, once it has ended. It is the command's unless the device is gone.
    pub fn status(&mut self) -> Option<i32> {
        self.connection.0.try_wait().ok().flatten().map(|status| status.code().unwrap_or(1))
    }

    /// Passes on the last output. `console` is `None` if the device is gone.
    pub fn finish(self, console: Option<&mut Console>) -> Vec<Scanner> {
        drop(self.connection);
        // The terminal's connection ends by itself once its shell has, and loses nothing that way.
        let is_ending = console
            .zip(self.terminal.as_ref())
            .is_some_and(|(console, (_, pid))| console.ask(&format!("kill -9 {pid}")).is_ok());
        let _draining = self.terminal.filter(|_| is_ending);
        self.relays.into_iter().filter_map(|relay| relay.join().ok()).collect()
    }
}

/// A terminal puts a carriage return before each newline, and that is undone.
fn pass_on(
    mut from: impl Read,
    mut to: impl Write,
    is_terminal: bool,
    mut scanner: Scanner,
    epoch: Instant,
) -> Scanner {
    let (mut buffer, mut bytes) = (vec![0; 64 << 10], Vec::new());
    loop {
        let length = match from.read(&mut buffer) {
            Err(cause) if cause.kind() == io::ErrorKind::Interrupted => continue,
            Ok(0) | Err(_) => break,
            Ok(length) => length,
        };
        scanner.feed(epoch.elapsed().as_nanos() as i64, &buffer[..length]);
        for &byte in &buffer[..length] {
            bytes.pop_if(|last| is_terminal && (*last, byte) == (b'\r', b'\n'));
            bytes.push(byte);
        }
        let held = usize::from(is_terminal && bytes.ends_with(b"\r"));
        // The run is worth finishing even if nobody reads its output.
        let _ = to.write_all(&bytes[..bytes.len() - held]).and_then(|()| to.flush());
        bytes.drain(..bytes.len() - held);
    }
    let _ = to.write_all(&bytes).and_then(|()| to.flush());
    scanner
}
