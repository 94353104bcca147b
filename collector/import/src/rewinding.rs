//! Seeks in a stream that can only be opened again, so that a compressed file is never unpacked to
//! disk.

use std::io::{self, Read, Seek, SeekFrom};

/// Each may cost a pass over the file. A `perf.data` needs four.
const MAX_REWINDS: u32 = 16;

pub struct Rewinding<R, F> {
    open: F,
    stream: R,
    rewinds: u32,
    /// Where the stream is, and where the next read begins.
    position: u64,
    wanted: u64,
}

impl<R: Read, F: Fn() -> io::Result<R>> Rewinding<R, F> {
    pub fn new(open: F) -> io::Result<Self> {
        Ok(Self { stream: open()?, open, rewinds: 0, position: 0, wanted: 0 })
    }

    fn skip(&mut self, bytes: u64) -> io::Result<()> {
        self.position += io::copy(&mut self.stream.by_ref().take(bytes), &mut io::sink())?;
        Ok(())
    }
}

impl<R: Read, F: Fn() -> io::Result<R>> Read for Rewinding<R, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.wanted < self.position {
            self.rewinds += 1;
            if self.rewinds > MAX_REWINDS {
                return Err(io::Error::other(
                    "its parts are too far out of order. Unpack it first",
                ));
            }
            (self.stream, self.position) = ((self.open)()?, 0);
        }
        self.skip(self.wanted - self.position)?;
        let count = self.stream.read(buffer)?;
        self.position += count as u64;
        self.wanted += count as u64;
        Ok(count)
    }
}

impl<R: Read, F: Fn() -> io::Result<R>> Seek for Rewinding<R, F> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let (base, distance) = match to {
            SeekFrom::Start(offset) => (offset, 0),
            SeekFrom::Current(distance) => (self.wanted, distance),
            SeekFrom::End(distance) => self.skip(u64::MAX).map(|()| (self.position, distance))?,
        };
        self.wanted = base.checked_add_signed(distance).ok_or(io::ErrorKind::InvalidInput)?;
        Ok(self.wanted)
    }
}
