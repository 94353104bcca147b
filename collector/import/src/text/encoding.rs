//! Byte order marks and UTF-16.

use std::io::{self, BufReader, Cursor, Read};

type Stream<'a> = Box<dyn Read + Send + 'a>;
type ByteOrder = fn([u8; 2]) -> u16;

/// The same text in UTF-8, with no byte order mark.
pub fn decode(mut stream: Stream<'_>) -> io::Result<Stream<'_>> {
    let mut head = Vec::new();
    stream.by_ref().take(4).read_to_end(&mut head)?;
    let (mark, unit): (usize, Option<ByteOrder>) = match head[..] {
        [0xef, 0xbb, 0xbf, ..] => (3, None),
        [0xff, 0xfe, ..] => (2, Some(u16::from_le_bytes)),
        [0xfe, 0xff, ..] => (2, Some(u16::from_be_bytes)),
        [1..=127, 0, 1..=127, 0] => (0, Some(u16::from_le_bytes)),
        [0, 1..=127, 0, 1..=127] => (0, Some(u16::from_be_bytes)),
        _ => (0, None),
    };
    let stream = Box::new(Cursor::new(head.split_off(mark)).chain(stream));
    Ok(match unit {
        Some(unit) => {
            Box::new(Utf16 { stream: BufReader::new(stream), unit, decoded: Cursor::default() })
        }
        None => stream,
    })
}

struct Utf16<'a> {
    stream: BufReader<Stream<'a>>,
    unit: ByteOrder,
    decoded: Cursor<Vec<u8>>,
}

impl Read for Utf16<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.decoded.position() == self.decoded.get_ref().len() as u64 {
            let mut bytes = Vec::new();
            self.stream.by_ref().take(1 << 16).read_to_end(&mut bytes)?;
            let splits_pair =
                bytes.last_chunk().is_some_and(|&last| (self.unit)(last) & 0xfc00 == 0xd800);
            if splits_pair {
                self.stream.by_ref().take(2).read_to_end(&mut bytes)?;
            }
            let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(self.unit).collect();
            self.decoded = Cursor::new(String::from_utf16_lossy(&units).into_bytes());
        }
        self.decoded.read(buffer)
    }
}
