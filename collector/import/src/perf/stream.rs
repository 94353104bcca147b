//! Splits the data of a recording into records, and inflates the compressed ones.

use super::event::Event;
use super::session::RecordDecoder;
use crate::{ImportError, Place, Result, Rows};
use memlens_os::perf::{Fields, HEADER_BYTES, header, kind};
use memlens_rows::Stat;
use std::io::{self, BufRead, BufReader, Read};
use zstd::stream::raw::{Decoder, Operation};

/// Few enough that the files of a folder stay close in time.
const RECORDS_PER_TURN: usize = 256;
const TRACE_PIECE_BYTES: u64 = 16 << 20;
/// Twice the largest record.
const BUFFER_BYTES: usize = 128 << 10;

/// The records of one file.
pub struct Stream {
    name: String,
    bytes: io::Take<BufReader<Box<dyn Read + Send>>>,
    position: u64,
    record_start: u64,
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

/// Why a file is read no further. Only a failure loses the records before.
enum ReadStop {
    End,
    CutOff,
    Damaged(String),
    Failed(ImportError),
}

impl From<ImportError> for ReadStop {
    fn from(error: ImportError) -> Self {
        Self::Failed(error)
    }
}

type Step<T = ()> = Result<T, ReadStop>;

impl Stream {
    pub fn new(name: &str, bytes: Box<dyn Read + Send>, position: u64, size: Option<u64>) -> Self {
        Self {
            name: name.into(),
            bytes: BufReader::with_capacity(BUFFER_BYTES, bytes).take(size.unwrap_or(u64::MAX)),
            position,
            record_start: position,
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
    pub fn advance(&mut self, session: &mut RecordDecoder, rows: &mut Rows<'_>) -> Result<bool> {
        for _ in 0..RECORDS_PER_TURN {
            self.record_start = self.position;
            let outcome = self.read_record().and_then(|kind| self.dispatch(kind, session, rows));
            let Err(stop) = outcome else { continue };
            let place = Place::Byte(&self.name, self.record_start);
            match stop {
                ReadStop::End => {}
                ReadStop::CutOff => rows.cut_off(place),
                ReadStop::Damaged(cause) => {
                    rows.count(Stat::CutOffFiles, 1);
                    let kept = "so the rest cannot be read; the records before are kept";
                    rows.warn(format_args!("{place}: {cause}, {kept}"));
                }
                ReadStop::Failed(error) => return Err(error),
            }
            return Ok(false);
        }
        Ok(true)
    }

    /// Returns its type.
    fn read_record(&mut self) -> Step<u32> {
        self.record.clear();
        self.fill(HEADER_BYTES as u64)?;
        let Some((kind, _, size)) = header(&self.record) else {
            let lacks_bytes = !self.record.is_empty()
                || self.is_sized && self.bytes.limit() > 0
                || self.inflater.as_ref().is_some_and(|inflater| inflater.filled > 0);
            return Err(if lacks_bytes { ReadStop::CutOff } else { ReadStop::End });
        };
        let rest = size
            .checked_sub(HEADER_BYTES)
            .ok_or_else(|| ReadStop::Damaged("a record has no size".into()))?;
        self.fill(rest as u64)?.then_some(kind).ok_or(ReadStop::CutOff)
    }

    fn dispatch(&mut self, kind: u32, session: &mut RecordDecoder, rows: &mut Rows<'_>) -> Step {
        let mut body = Fields(&self.record[HEADER_BYTES..]);
        match kind {
            kind::ATTR => {
                let size = Fields(body.0).u64().map_or(0, |word| word >> 32).max(64);
                let attr = body
                    .bytes(size)
                    .ok_or_else(|| ReadStop::Damaged("an event is damaged".into()))?;
                session.add_event(Event::parse(attr), body.0.as_chunks().0)?;
            }
            kind::FEATURE => session.state.feature(body.u64().unwrap_or(0), body, rows)?,
            kind::BUILD_ID => session.state.build_id(&self.record)?,
            kind::EVENT_UPDATE => _ = session.state.update_event(body),
            kind::FINISHED_ROUND if !session.is_folder => session.end_round(rows)?,
            kind::TRACING_DATA => {
                let size = u64::from(body.u32().unwrap_or(0));
                let skipped =
                    io::copy(&mut self.bytes.by_ref().take(size), &mut io::sink()).unwrap_or(0);
                self.position += skipped;
                return if skipped == size { Ok(()) } else { Err(ReadStop::CutOff) };
            }
            kind::AUXTRACE => return self.trace(session, rows),
            kind::COMPRESSED | kind::COMPRESSED2 => return self.inflate(kind, session, rows),
            _ => {
                self.time =
                    session.push(&self.record, self.record_start, rows)?.unwrap_or(self.time)
            }
        }
        Ok(())
    }

    /// The trace follows its record and can be of any size, so it goes on in pieces.
    fn trace(&mut self, session: &mut RecordDecoder, rows: &mut Rows<'_>) -> Step {
        const RECORD_BYTES: usize = 48;
        self.record.resize(RECORD_BYTES, 0);
        let mut body = Fields(&self.record[HEADER_BYTES..]);
        let (mut left, mut offset) = (body.u64().unwrap_or(0), body.u64().unwrap_or(0));
        while left > 0 {
            let piece = left.min(TRACE_PIECE_BYTES);
            self.record.truncate(RECORD_BYTES);
            self.record[16..24].copy_from_slice(&offset.to_le_bytes());
            let is_whole = self.fill(piece)?;
            session.push(&self.record, self.record_start, rows)?;
            if !is_whole {
                return Err(ReadStop::CutOff);
            }
            (left, offset) = (left - piece, offset.wrapping_add(piece));
        }
        Ok(())
    }

    fn inflate(&mut self, kind: u32, session: &mut RecordDecoder, rows: &mut Rows<'_>) -> Step {
        let damaged = |cause: &dyn std::fmt::Display| {
            ReadStop::Damaged(format!("the compressed data is damaged ({cause})"))
        };
        let mut body = Fields(&self.record[HEADER_BYTES..]);
        // The second form is padded, and says how much of it is data.
        let size = if kind == kind::COMPRESSED2 { body.u64() } else { Some(body.0.len() as u64) };
        let mut input =
            size.and_then(|size| body.bytes(size)).ok_or_else(|| damaged(&"too short"))?;
        let inflater = match &mut self.inflater {
            Some(inflater) => inflater,
            none => {
                let decoder = Decoder::new().map_err(|cause| ImportError::at(&self.name, cause))?;
                none.insert(Inflater { decoder, output: vec![0; BUFFER_BYTES], filled: 0 })
            }
        };
        loop {
            let room = &mut inflater.output[inflater.filled..];
            let status = inflater.decoder.run_on_buffers(input, room).map_err(|it| damaged(&it))?;
            if status.bytes_read + status.bytes_written == 0 {
                return Ok(());
            }
            input = &input[status.bytes_read..];
            let end = inflater.filled + status.bytes_written;
            let mut rest = &inflater.output[..end];
            while let Some((.., size)) = header(rest).filter(|&(.., size)| size <= rest.len()) {
                if size < HEADER_BYTES {
                    return Err(damaged(&"a record has no size"));
                }
                self.time =
                    session.push(&rest[..size], self.record_start, rows)?.unwrap_or(self.time);
                rest = &rest[size..];
            }
            inflater.filled = rest.len();
            inflater.output.copy_within(end - inflater.filled..end, 0);
        }
    }
}
