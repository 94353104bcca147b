//! Numbered lines, whatever their encoding and their endings.

use super::encoding::decode;
use crate::{ImportError, Input, Place, Result, RowError, Rows};
use std::fmt::Display;
use std::io::Read;

pub const MAX_LINE_BYTES: usize = 16 << 20;
const BLOCK_BYTES: u64 = 256 << 10;

pub struct Lines {
    pub name: String,
    stream: Box<dyn Read + Send>,
    /// Whole lines, checked for UTF-8 all at once.
    block: String,
    position: usize,
    /// What was read beyond the block's last line.
    rest: Vec<u8>,
    number: u64,
    last_start: usize,
}

#[derive(Debug, Clone, Copy)]
pub struct Line<'a> {
    /// Without its ending. Bytes that are not UTF-8 are replaced.
    pub text: &'a str,
    pub number: u64,
    /// False for a last line with no ending, which may have been cut off.
    pub is_ended: bool,
    pub file: &'a str,
}

impl<'a> Line<'a> {
    pub fn place(&self) -> Place<'a> {
        Place::Line(self.file, self.number)
    }

    pub fn error(&self, cause: impl Display) -> ImportError {
        ImportError::at(self.place(), cause)
    }

    /// Reports a line that cannot be read: as a bad row, or as the place where the file is cut off.
    pub fn reject(&self, rows: &mut Rows<'_>, cause: impl Display) {
        if self.is_ended { rows.bad_row(self.place(), cause) } else { rows.cut_off(self.place()) }
    }

    /// Rejects the line if it was a bad row, and passes any other failure on.
    #[inline]
    pub fn report(&self, outcome: Result<(), RowError>, rows: &mut Rows<'_>) -> Result<()> {
        match outcome {
            Err(RowError::Fatal(error)) => return Err(error),
            Err(RowError::Bad(cause)) => self.reject(rows, cause),
            Ok(()) => {}
        }
        Ok(())
    }
}

impl Lines {
    pub fn open(input: &mut Input) -> Result<Self> {
        Ok(Self {
            stream: Box::new(decode(input.open()?)),
            name: input.name.clone(),
            block: String::new(),
            position: 0,
            rest: Vec::new(),
            number: 0,
            last_start: 0,
        })
    }

    /// The next line, blank or not. LF, CRLF and CR all end one.
    #[inline]
    pub fn read(&mut self) -> Result<Option<Line<'_>>> {
        Ok(self.advance()?.then(|| self.current()))
    }

    /// Makes the next read give the same line again.
    pub fn unread(&mut self) {
        if self.position > self.last_start {
            self.position = self.last_start;
            self.number -= 1;
        }
    }

    /// With [`Self::current`], for loops that return a line, which cannot borrow it earlier.
    #[inline]
    pub fn advance(&mut self) -> Result<bool> {
        if self.position == self.block.len() && !self.refill()? {
            return Ok(false);
        }
        let rest = &self.block.as_bytes()[self.position..];
        self.last_start = self.position;
        self.position += match memchr::memchr2(b'\n', b'\r', rest) {
            Some(at) if rest[at..].starts_with(b"\r\n") => at + 2,
            Some(at) => at + 1,
            None => rest.len(),
        };
        self.number += 1;
        Ok(true)
    }

    #[inline]
    pub fn current(&self) -> Line<'_> {
        let whole = &self.block[self.last_start..self.position];
        let ending = match whole.as_bytes() {
            [.., b'\r', b'\n'] => 2,
            [.., b'\r' | b'\n'] => 1,
            _ => 0,
        };
        let text = &whole[..whole.len() - ending];
        Line { text, number: self.number, is_ended: ending > 0, file: &self.name }
    }

    #[cold]
    fn refill(&mut self) -> Result<bool> {
        let failed =
            |cause: &dyn Display| ImportError::at(Place::Line(&self.name, self.number + 1), cause);
        let mut bytes = std::mem::take(&mut self.block).into_bytes();
        (self.position, self.last_start) = (0, 0);
        bytes.clear();
        bytes.append(&mut self.rest);
        loop {
            let searched = bytes.len().saturating_sub(1);
            let read = self.stream.by_ref().take(BLOCK_BYTES).read_to_end(&mut bytes);
            if read.map_err(|cause| failed(&cause))? == 0 {
                break;
            }
            // A last CR may be half of a CRLF.
            let settled = bytes.strip_suffix(b"\r").unwrap_or(&bytes);
            if let Some(at) = memchr::memrchr2(b'\n', b'\r', &settled[searched..]) {
                self.rest.extend(bytes.drain(searched + at + 1..));
                break;
            }
            if bytes.len() > MAX_LINE_BYTES {
                let limit = MAX_LINE_BYTES >> 20;
                return Err(failed(&format_args!("the line is longer than {limit} MiB")));
            }
        }
        self.block = String::from_utf8(bytes)
            .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned());
        Ok(!self.block.is_empty())
    }
}
