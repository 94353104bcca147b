//! `memlens capture`

use super::import::announce;
use crate::arguments::{self, Invalid};
use crate::render::tell;
use crate::status_line::StatusLine;
use anyhow::{Context, Result, bail};
use memlens_import::tracy::live::{self, DEFAULT_PORT, Progress};
use memlens_import::{Discard, Options, Rows};
use memlens_os::signals::{Caught, INTERRUPT, TERMINATE};
use memlens_report::wording::{self, bytes};
use memlens_store::{RunWriter, Store};
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr, ToSocketAddrs};
use std::time::{Duration, Instant};

const REDRAW: Duration = Duration::from_millis(200);

#[derive(Debug, clap::Args)]
#[command(after_help = "Examples:
  memlens capture & TRACY_NO_EXIT=1 ./app
  memlens capture :8087 --duration 10
  memlens capture board.local --name baseline")]
pub struct Args {
    /// Where the Tracy client listens [default: this machine's loopback, port 8086]
    #[arg(value_name = "[HOST][:PORT]", value_parser = Address::parse)]
    address: Option<Address>,
    /// A name for the run, to use in place of its id
    #[arg(long, value_parser = arguments::run_name)]
    name: Option<String>,
    /// Stop this long after the client has appeared
    #[arg(long, value_name = "SECONDS", value_parser = arguments::positive_duration)]
    duration: Option<Duration>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
struct Address {
    /// Empty for loopback.
    host: String,
    port: u16,
}

impl Address {
    fn parse(text: &str) -> Result<Self, Invalid> {
        let is_bare_ipv6 = text.parse::<Ipv6Addr>().is_ok() || text.ends_with(']');
        let (host, port) = match text.rsplit_once(':').filter(|_| !is_bare_ipv6) {
            Some((host, port)) => (host, Some(port)),
            None if text.bytes().all(|byte| byte.is_ascii_digit()) => ("", Some(text)),
            None => (text, None),
        };
        let port = port.map_or(Ok(DEFAULT_PORT), str::parse).ok().filter(|&port| port > 0);
        let host = host.trim_matches(['[', ']']).into();
        Ok(Self { host, port: port.ok_or(Invalid::Port)? })
    }

    fn resolve(&self) -> Result<Vec<SocketAddr>> {
        if self.host.is_empty() {
            return Ok(loopback(self.port).into());
        }
        let found = (&*self.host, self.port).to_socket_addrs();
        Ok(found.with_context(|| format!("cannot find the host {}", self.host))?.collect())
    }
}

/// A client that is told to stay on this machine listens on only one of the two.
pub fn loopback(port: u16) -> [SocketAddr; 2] {
    [(Ipv4Addr::LOCALHOST, port).into(), (Ipv6Addr::LOCALHOST, port).into()]
}

pub fn run(args: Args, store: &Store) -> Result<()> {
    let addresses =
        args.address.unwrap_or(Address { host: "".into(), port: DEFAULT_PORT }).resolve()?;
    let place = addresses.first().context("the host has no address")?;
    let mut writer = RunWriter::create(store)?;
    let stop = Caught::even_if_ignored(&[INTERRUPT, TERMINATE]);
    tell(&format!("waiting for a Tracy client at {place}"));

    let (mut status, mut drawn) = (StatusLine::new(), Instant::now());
    let (mut connected, mut is_stopped) = (None, false);
    let capture = live::capture(&addresses, &mut |progress| {
        if let Progress::Capturing { program, zones, bytes: received } = progress {
            if connected.is_none() {
                connected = Some(Instant::now());
                tell(&format!("capturing {program}; Ctrl-C stops and saves"));
            }
            if drawn.elapsed() > REDRAW {
                drawn = Instant::now();
                let zones = wording::counted(zones, "zone");
                status.show(&format!("memlens: {zones} · {} received", bytes(received)));
            }
        }
        let is_over = connected.zip(args.duration).is_some_and(|(at, limit)| at.elapsed() >= limit);
        is_stopped |= stop.take();
        !is_stopped && !is_over
    })?;
    let Some(capture) = capture else { bail!("no Tracy client appeared at {place}") };

    status.show("memlens: saving the run");
    let (options, mut no_analysis) = (Options::default(), Discard);
    let mut rows = Rows::new(&options, &mut writer, &mut no_analysis);
    let clock = capture.own_clock();
    capture.send(clock, &mut rows)?;
    let mut imported = rows.finish()?;
    (imported.info.name, imported.info.source) = (args.name, "tracy".into());
    let run = writer.finish_and_leak(imported.info.clone())?;
    drop(status);
    announce(&run, &imported);
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn either_part_of_an_address_may_be_left_out() {
        for (text, host, port) in [
            (":9000", "", 9000),
            ("9000", "", 9000),
            ("board", "board", 8086),
            ("board:1", "board", 1),
            ("::1", "::1", 8086),
            ("[::1]:2", "::1", 2),
        ] {
            assert_eq!(Address::parse(text), Ok(Address { host: host.into(), port }));
        }
        assert!(["board:", ":0", ":65536"].iter().all(|text| Address::parse(text).is_err()));
    }
}
