//! Walks the outer levels of a JSON document of any size, and hands whole values to serde.

use super::encoding::decode;
use crate::{ImportError, Input, Place, Result};
use serde::de::DeserializeOwned;
use std::io::Read;

const MAX_VALUE_BYTES: usize = 64 << 20;
const BLOCK_BYTES: u64 = 256 << 10;

pub struct Json {
    pub name: String,
    stream: Box<dyn Read + Send>,
    buffer: Vec<u8>,
    position: usize,
    /// Where the last value began.
    start: usize,
    /// The line that `counted` is on.
    line: u64,
    counted: usize,
    dropped_bytes: u64,
}

impl Json {
    pub fn open(input: &mut Input) -> Result<Self> {
        Ok(Self {
            stream: Box::new(decode(input.open()?)),
            name: input.name.clone(),
            buffer: Vec::new(),
            position: 0,
            start: 0,
            line: 1,
            counted: 0,
            dropped_bytes: 0,
        })
    }

    /// Where the last value began. Many files are one long line, so it gives the byte too.
    pub fn place(&mut self) -> String {
        self.count_lines();
        let byte = self.dropped_bytes + self.start as u64;
        format!("{}, byte {byte}", Place::Line(&self.name, self.line))
    }

    /// The next byte that is no space, comma or colon. `None` at the end of the file.
    #[inline]
    pub fn peek(&mut self) -> Result<Option<u8>> {
        loop {
            self.start = self.position;
            match self.buffer.get(self.position).copied() {
                Some(b' ' | b'\n' | b'\r' | b'\t' | b',' | b':') => self.position += 1,
                Some(byte) => return Ok(Some(byte)),
                None if self.refill()? => {}
                None => return Ok(None),
            }
        }
    }

    /// Steps over this bracket, if it comes next.
    pub fn eat(&mut self, bracket: u8) -> Result<bool> {
        let found = self.peek()? == Some(bracket);
        self.position += usize::from(found);
        Ok(found)
    }

    /// Gives `take` each key of the object that comes next, to read or skip its value. Both give
    /// false if the file ends first.
    pub fn each_member(
        &mut self,
        mut take: impl FnMut(&str, &mut Self) -> Result<bool>,
    ) -> Result<bool> {
        self.eat(b'{')?;
        while !self.eat(b'}')? {
            let Some(key) = self.value()? else { return Ok(false) };
            if !take(&serde_json::from_slice::<String>(key).unwrap_or_default(), self)? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// The text of the next value or key. `None` if the file ends before it does.
    pub fn value(&mut self) -> Result<Option<&[u8]>> {
        Ok(self.scan(true)?.then(|| &self.buffer[self.start..self.position]))
    }

    /// Steps over a value of any size. False if the file ends before it does.
    pub fn skip(&mut self) -> Result<bool> {
        self.scan(false)
    }

    /// The next object, if it is whole in the buffer and well-formed. It spares the scan that
    /// [`Self::value`] makes, which remains for all other cases.
    pub fn buffered_object<T: DeserializeOwned>(&mut self) -> Result<Option<T>> {
        if self.peek()? != Some(b'{') {
            return Ok(None);
        }
        let mut values = serde_json::Deserializer::from_slice(self.buffered()).into_iter();
        let value = values.next().and_then(Result::ok);
        self.position += if value.is_some() { values.byte_offset() } else { 0 };
        Ok(value)
    }

    /// What has been read ahead, from the last [`Self::peek`] on.
    #[inline]
    pub fn buffered(&self) -> &[u8] {
        &self.buffer[self.position..]
    }

    /// Steps over so many of the [`Self::buffered`] bytes.
    #[inline]
    pub fn consume(&mut self, bytes: usize) {
        self.position += bytes;
    }

    fn scan(&mut self, keep: bool) -> Result<bool> {
        let Some(first) = self.peek()? else { return Ok(false) };
        let is_bare = !matches!(first, b'{' | b'[' | b'"');
        let (mut depth, mut in_string, mut escaped) =
            (u64::from(first != b'"'), first == b'"', false);
        self.position += 1;
        loop {
            while let Some(&byte) = self.buffer.get(self.position) {
                if is_bare && b",:]}{[ \n\r\t".contains(&byte) {
                    return Ok(true);
                }
                self.position += 1;
                match byte {
                    _ if is_bare || escaped => escaped = false,
                    b'\\' => escaped = in_string,
                    b'"' => in_string = !in_string,
                    b'{' | b'[' if !in_string => depth += 1,
                    b'}' | b']' if !in_string => depth -= 1,
                    _ => {}
                }
                if depth == 0 && !in_string {
                    return Ok(true);
                }
            }
            if !keep {
                self.start = self.position;
            } else if self.position - self.start > MAX_VALUE_BYTES {
                let cause = format!("the value is longer than {} MiB", MAX_VALUE_BYTES >> 20);
                return Err(ImportError::at(self.place(), cause));
            }
            if !self.refill()? {
                return Ok(false);
            }
        }
    }

    fn count_lines(&mut self) {
        let passed = &self.buffer[self.counted..self.start];
        self.line += memchr::memchr_iter(b'\n', passed).count() as u64;
        self.counted = self.start;
    }

    fn refill(&mut self) -> Result<bool> {
        self.count_lines();
        self.buffer.drain(..self.start);
        self.dropped_bytes += self.start as u64;
        (self.position, self.start, self.counted) = (self.position - self.start, 0, 0);
        match self.stream.by_ref().take(BLOCK_BYTES).read_to_end(&mut self.buffer) {
            Ok(count) => Ok(count > 0),
            Err(cause) => Err(ImportError::at(self.place(), cause)),
        }
    }
}
