//! Finds the markers in a program's output. Only if the user asks for them does the output go
//! through the recorder. Otherwise they are read at the `write` calls, and from the files written.

use super::events::Written;
use super::relay::Relay;
use crate::timeline::markers::{Marker, PrintedFact, Scanner, merge};
use memlens_os::{clock::now_ns, procfs::own_path};
use std::fs::{self, File};
use std::io::{self, IsTerminal, Read, Seek, SeekFrom};
use std::os::fd::RawFd;
use std::os::unix::fs::MetadataExt;

#[derive(Default)]
pub struct Output {
    markers: Vec<Marker>,
    relay: Option<Relay>,
    /// The regular files among the command's standard output and error, each at its end.
    files: Vec<File>,
    /// Whether the relay or the files have all of the output.
    is_all_read: bool,
    /// The inodes of the command's standard output and error.
    streams: Vec<u64>,
    /// What eBPF saw written to those, and to anything else, such as the pipe in `app | tee log`.
    /// Each has a scanner for descriptors 1 and 2.
    written: [[Scanner; 2]; 2],
    has_cut_writes: bool,
}

pub struct FoundMarkers {
    /// In order of the times, which are those of [`now_ns`].
    pub facts: Vec<(i64, PrintedFact)>,
    /// Findings beyond the limit.
    pub dropped: u64,
    pub warning: Option<&'static str>,
}

impl Output {
    /// Sees only what eBPF reports.
    pub fn new(markers: &[Marker]) -> Self {
        Self {
            markers: markers.to_vec(),
            streams: inodes([1, 2]),
            written: [(); 2].map(|()| [(); 2].map(|()| Scanner::new(markers))),
            ..Self::default()
        }
    }

    pub fn relayed(markers: &[Marker], needs_terminal: bool) -> io::Result<Self> {
        let relay = Relay::start(markers, needs_terminal)?;
        let streams = inodes(relay.redirections().into_iter().map(|(end, _)| end));
        Ok(Self { relay: Some(relay), is_all_read: true, streams, ..Self::new(markers) })
    }

    /// Also reads, when the run is over, what was added to the files that the output goes to.
    pub fn with_files(markers: &[Marker]) -> Self {
        let at_end = |descriptor| {
            let identity = fs::metadata(own_path(&descriptor)).ok().filter(|it| it.is_file())?;
            let mut file = File::open(own_path(&descriptor)).ok()?;
            file.seek(SeekFrom::End(0)).ok().map(|_| ((identity.dev(), identity.ino()), file))
        };
        let mut files: Vec<_> = [1, 2].into_iter().filter_map(at_end).collect();
        let is_all_read = files.len() == 2;
        files.dedup_by_key(|(identity, _)| *identity);
        let files = files.into_iter().map(|(_, file)| file).collect();
        Self { files, is_all_read, ..Self::new(markers) }
    }

    /// Descriptors that a launched program must get in place of its own.
    pub fn redirections(&self) -> Vec<(RawFd, RawFd)> {
        self.relay.as_ref().map(Relay::redirections).unwrap_or_default()
    }

    pub fn wrote(&mut self, time: u64, write: &Written) {
        let Written { descriptor, inode, ref text, is_cut } = *write;
        let scanners = &mut self.written[usize::from(!self.streams.contains(&inode))];
        scanners[usize::from(descriptor == 2)].feed_write(time as i64, text, is_cut);
        self.has_cut_writes |= is_cut;
    }

    /// `are_expected` says that a launched program seems to have markers, and `sees_writes` that
    /// eBPF reported its writes. The run ended at `end`.
    pub fn finish(mut self, are_expected: bool, sees_writes: bool, end: i64) -> FoundMarkers {
        let [[to_output, _], [to_elsewhere, _]] = &mut self.written;
        to_elsewhere.forget_time_of_exit_flush(end);
        // Standard error and terminals hold no line back, and the relay is one where that matters.
        if self.relay.is_none() && !io::stdout().is_terminal() {
            to_output.forget_time_of_exit_flush(end);
        }
        let adds_terminal = self.relay.as_ref().is_some_and(|relay| relay.adds_terminal);
        let mut read = self.relay.map(Relay::finish).unwrap_or_default();
        read.extend(self.files.into_iter().map(|file| scan(file, &self.markers)));
        let [to_streams, elsewhere] = self.written.map(|scanners| merge(scanners.into()));
        let (read, written) =
            (merge(read), if to_streams.0.is_empty() { elsewhere } else { to_streams });
        // eBPF sees only the start of a long write, but at the moment of the call.
        let (facts, dropped) = if written.0.len() >= read.0.len() { written } else { read };
        let may_have_missed = !self.is_all_read && (!sees_writes || self.has_cut_writes);
        let warning = if adds_terminal && facts.is_empty() {
            Some(
                "no marker was printed. To look for them, the program's output went to a \
                 pseudo-terminal, which it may have noticed.",
            )
        } else {
            (are_expected && may_have_missed).then_some(
                "the program seems to print markers, which may be missing because its output \
                 was left alone. Record with --markers to have it relayed.",
            )
        };
        FoundMarkers { facts, dropped, warning }
    }
}

fn inodes(descriptors: impl IntoIterator<Item = RawFd>) -> Vec<u64> {
    descriptors.into_iter().filter_map(|it| Some(fs::metadata(own_path(&it)).ok()?.ino())).collect()
}

/// A file does not tell when its lines came.
fn scan(file: File, markers: &[Marker]) -> Scanner {
    let (mut scanner, mut buffer) = (Scanner::new(markers), vec![0; 64 << 10]);
    // A descendant may go on writing.
    let end = file.metadata().map_or(0, |file| file.len());
    let mut added = (&file).take(end.saturating_sub((&file).stream_position().unwrap_or(end)));
    while let Ok(length @ 1..) = added.read(&mut buffer) {
        scanner.feed(now_ns() as i64, &buffer[..length]);
    }
    scanner.end_line();
    scanner.forget_times_from(0);
    scanner
}
