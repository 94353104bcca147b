//! Splits the data of a recording into records, and inflates the compressed ones.

use super::event::Event;
use super::fields::Fields;
use super::session::{HEADER_BYTES, Session, header, kind};
use crate::{ImportError, Place, Result, Rows};
use memlens_rows::Stat;
use std::io::{self, BufRead, BufReader, Read};
use zstd::stream::raw::{Decoder, Operation};

const TRACE_PIECE_BYTES: u64 = 16 << 20;
/// Twice the largest record.
const BUFFER_BYTES: usize = 128 << 10;

/// The records of one file.
pub struct Stream {
    name: String,
    bytes: io::Take<BufReader<Box<dyn Read + Send>>>,
    position: u64,
    is_sized: bool,
    /// Of the last record that had one.
    pub time: u64,
    record: Vec<u8>,
    inflater: Option<Inflater>,
}

/// All the compressed records of a file are one zstd stream, and a record may lie across two.
struct Inflater {
    decoder: Decoder<'static>,
    output: Vec<u8>,
    filled: usize,
}

impl Stream {
    pub fn new(name: &str, bytes: Box<dyn Read + Send>, position: u64, size: Option<u64>) -> Self {
        Self {
            name: name.into(),
            bytes: BufReader::with_capacity(BUFFER_BYTES, bytes).take(size.unwrap_or(u64::MAX)),
            position,
            is_sized: size.is_some(),
            time: 0,
            record: Vec::new(),
            inflater: None,
        }
    }

    /// Appends so many bytes to the record. False if the file has fewer.
    #[inline]
    fn fill(&mut self, count: u64) -> Result<bool> {
        let buffered = self.bytes.get_ref().buffer().get(..count as usize);
        if let Some(bytes) = buffered.filter(|_| count <= self.bytes.limit()) {
            self.record.extend_from_slice(bytes);
            self.bytes.consume(count as usize);
            self.position += count;
            return Ok(true);
        }
        let read = self.bytes.by_ref().take(count).read_to_end(&mut self.record);
        let read =
            read.map_err(|cause| ImportError::at(Place::Byte(&self.name, self.position), cause))?;
        self.position += read as u64;
        Ok(read as u64 == count)
    }

    /// Reads some records. False at the end.
    pub fn advance(
        &mut self,
        session: &mut Session,
        has_rounds: bool,
        rows: &mut Rows<'_>,
    ) -> Result<bool> {
        for _ in 0..256 {
            let at = self.position;
            self.record.clear();
            let is_whole =
                match self.fill(HEADER_BYTES as u64)?.then(|| header(&self.record)).flatten() {
                    None if self.record.is_empty()
                        && !(self.is_sized && self.bytes.limit() > 0) =>
                    {
                        if self.inflater.as_ref().is_some_and(|inflater| inflater.filled > 0) {
                            rows.cut_off(Place::Byte(&self.name, at));
                        }
                        return Ok(false);
                    }
                    None => false,
                    Some((.., ..HEADER_BYTES)) => {
                        return self.give_up(at, "a record has no size", rows);
                    }
                    Some((.., size)) => self.fill((size - HEADER_BYTES) as u64)?,
                };
            let outcome =
                if is_whole { self.dispatch(at, session, has_rounds, rows)? } else { Err(None) };
            match outcome {
                Ok(()) => {}
                Err(Some(cause)) => return self.give_up(at, &cause, rows),
                Err(None) => {
                    rows.cut_off(Place::Byte(&self.name, at));
                    return Ok(false);
                }
            }
        }
        Ok(true)
    }

    fn give_up(&self, at: u64, cause: &str, rows: &mut Rows<'_>) -> Result<bool> {
        rows.count(Stat::CutOffFiles, 1);
        let place = Place::Byte(&self.name, at);
        rows.warn(format_args!(
            "{place}: {cause}, so the rest cannot be read; the records before are kept"
        ));
        Ok(false)
    }

    /// The inner error is why the file can be read no further, or `None` if it is cut off.
    fn dispatch(
        &mut self,
        at: u64,
        session: &mut Session,
        has_rounds: bool,
        rows: &mut Rows<'_>,
    ) -> Result<Result<(), Option<String>>> {
        let kind = header(&self.record).map_or(0, |header| header.0);
        let mut body = Fields(&self.record[HEADER_BYTES..]);
        match kind {
            kind::ATTR => {
                let size = Fields(body.0).u64().map_or(0, |word| word >> 32).max(64);
                let Some(attr) = body.bytes(size) else {
                    return Ok(Err(Some("an event is damaged".into())));
                };
                session.add_event(Event::parse(attr), body.0.as_chunks().0)?;
            }
            kind::FEATURE => session.state.feature(body.u64().unwrap_or(0), body, rows)?,
            kind::BUILD_ID => session.state.build_id(&self.record)?,
            kind::EVENT_UPDATE => _ = session.state.update_event(body),
            kind::FINISHED_ROUND if has_rounds => session.end_round(rows)?,
            kind::TRACING_DATA => {
                let size = u64::from(body.u32().unwrap_or(0));
                let skipped =
                    io::copy(&mut self.bytes.by_ref().take(size), &mut io::sink()).unwrap_or(0);
                self.position += skipped;
                return Ok(if skipped == size { Ok(()) } else { Err(None) });
            }
            kind::AUXTRACE => return self.trace(at, session, rows),
            kind::COMPRESSED | kind::COMPRESSED2 => return self.inflate(kind, at, session, rows),
            _ => self.time = session.push(&self.record, at, rows)?.unwrap_or(self.time),
        }
        Ok(Ok(()))
    }

    /// The trace follows its record and can be of any size, so it goes on in pieces.
    fn trace(
        &mut self,
        at: u64,
        session: &mut Session,
        rows: &mut Rows<'_>,
    ) -> Result<Result<(), Option<String>>> {
        const RECORD_BYTES: usize = 48;
        self.record.resize(RECORD_BYTES, 0);
        let mut body = Fields(&self.record[HEADER_BYTES..]);
        let (mut left, mut offset) = (body.u64().unwrap_or(0), body.u64().unwrap_or(0));
        while left > 0 {
            let piece = left.min(TRACE_PIECE_BYTES);
            self.record.truncate(RECORD_BYTES);
            self.record[16..24].copy_from_slice(&offset.to_le_bytes());
            let is_whole = self.fill(piece)?;
            session.push(&self.record, at, rows)?;
            if !is_whole {
                return Ok(Err(None));
            }
            (left, offset) = (left - piece, offset.wrapping_add(piece));
        }
        Ok(Ok(()))
    }

    fn inflate(
        &mut self,
        kind: u32,
        at: u64,
        session: &mut Session,
        rows: &mut Rows<'_>,
    ) -> Result<Result<(), Option<String>>> {
        let damaged = |cause: &dyn std::fmt::Display| {
            Ok(Err(Some(format!("the compressed data is damaged ({cause})"))))
        };
        let mut body = Fields(&self.record[HEADER_BYTES..]);
        // The second form is padded, and says how much of it is data.
        let size = if kind == kind::COMPRESSED2 { body.u64() } else { Some(body.0.len() as u64) };
        let Some(mut input) = size.and_then(|size| body.bytes(size)) else {
            return damaged(&"too short");
        };
        let inflater = match &mut self.inflater {
            Some(inflater) => inflater,
            none => {
                let decoder = Decoder::new().map_err(|cause| ImportError::at(&self.name, cause))?;
                none.insert(Inflater { decoder, output: vec![0; BUFFER_BYTES], filled: 0 })
            }
        };
        loop {
            let status = match inflater
                .decoder
                .run_on_buffers(input, &mut inflater.output[inflater.filled..])
            {
                Ok(status) => status,
                Err(cause) => return damaged(&cause),
            };
            if status.bytes_read + status.bytes_written == 0 {
                return Ok(Ok(()));
            }
            input = &input[status.bytes_read..];
            let end = inflater.filled + status.bytes_written;
            let mut rest = &inflater.output[..end];
            while let Some((.., size)) = header(rest).filter(|&(.., size)| size <= rest.len()) {
                if size < HEADER_BYTES {
                    return damaged(&"a record has no size");
                }
                self.time = session.push(&rest[..size], at, rows)?.unwrap_or(self.time);
                rest = &rest[size..];
            }
            inflater.filled = rest.len();
            inflater.output.copy_within(end - inflater.filled..end, 0);
        }
    }
}
