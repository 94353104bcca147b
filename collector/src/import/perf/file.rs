//! `perf.data`, as a file, a pipe or a folder, with or without compressed records.
//!
//! No length in the file decides an allocation: memory grows only with bytes that were really
//! read, and up to a limit.

use super::event::Event;
use super::features;
use super::fields::Fields;
use super::ptwrite::Ptwrites;
use super::session::{HEADER_BYTES, Session, header, kind};
use crate::import::profile::Profile;
use crate::import::{Format, ImportError, Input, Place, ReadSeek, Reader, Result, Rows};
use std::io::{self, BufReader, Read, SeekFrom};
use zstd::stream::raw::{Decoder, Operation};

const MAGIC: &[u8] = b"PERFILE2";
const PIPE_HEADER_BYTES: u64 = 16;
const FILE_HEADER_BYTES: u64 = 104;
const MAX_SECTION_BYTES: u64 = 64 << 20;
const TRACE_PIECE_BYTES: u64 = 16 << 20;
const MAX_FOLDER_FILES: usize = 512;
const BUFFER_BYTES: usize = 128 << 10;

pub static FORMAT: Format = Format {
    name: "perf",
    title: "perf.data, from `perf record` or `perf mem record`",
    detect: |head| {
        [MAGIC, b"2ELIFREP", b"PERFFILE"].iter().any(|magic| head.bytes.starts_with(magic))
    },
    reader: Reader::Alone(read),
};

fn read(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let profile = Profile::new(rows.options.binary.as_deref());
    let mut session = Session::new(&input.name, profile, Ptwrites::beside(input));
    let mut file = Sections { file: input.seekable()?, name: &input.name };
    let start = file.read(0, FILE_HEADER_BYTES)?;
    let mut fields = Fields(&start);
    if fields.bytes(8).is_some_and(|magic| magic != MAGIC) {
        return Err(
            input.error("it is big-endian, or older than Linux 3.4. Import its `perf script` text")
        );
    }
    let (start, size, is_folder) = match fields.u64() {
        Some(PIPE_HEADER_BYTES) => (PIPE_HEADER_BYTES, None, false),
        _ => file.describe(fields, &mut session, rows)?,
    };
    file.file.seek(SeekFrom::Start(start)).map_err(|cause| input.error(cause))?;
    let mut streams = vec![Stream::new(&input.name, file.file, start, size)];
    for number in (0..MAX_FOLDER_FILES).filter(|_| is_folder) {
        let Some(mut part) = input.beside(&format!("data.{number}")) else { break };
        let bytes = part.open()?;
        streams.push(Stream::new(&part.name, bytes, 0, None));
    }
    // The files of a folder were written side by side, so the one that is furthest behind goes next.
    while let Some(next) = (0..streams.len()).min_by_key(|&index| streams[index].time) {
        if !streams[next].advance(&mut session, !is_folder, rows)? {
            streams.remove(next);
        }
    }
    let (profile, ptwrites) = session.finish(rows)?;
    ptwrites.finish(profile, input, rows)
}

struct Sections<'a> {
    file: Box<dyn ReadSeek>,
    name: &'a str,
}

impl Sections<'_> {
    /// As much of it as the file has.
    fn read(&mut self, offset: u64, size: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        // A system refuses an offset beyond the largest possible file.
        if self.file.seek(SeekFrom::Start(offset)).is_ok() {
            let read = self.file.by_ref().take(size.min(MAX_SECTION_BYTES)).read_to_end(&mut bytes);
            read.map_err(|cause| ImportError::at(Place::Byte(self.name, offset), cause))?;
        }
        Ok(bytes)
    }

    /// Reads the events and features. Returns where the records begin, their size if it is known,
    /// and whether there are more in other files.
    fn describe(
        &mut self,
        mut header: Fields<'_>,
        session: &mut Session,
        rows: &mut Rows<'_>,
    ) -> Result<(u64, Option<u64>, bool)> {
        let name = self.name;
        let damaged = |at, what| {
            ImportError::at(Place::Byte(name, at), format_args!("{what} is cut off or damaged"))
        };
        let words: &[_; 8] = header
            .words(8)
            .and_then(|words| words.try_into().ok())
            .ok_or_else(|| damaged(0, "the header"))?;
        let [entry_bytes, events_at, events_bytes, start, size, _, _, present] =
            words.map(u64::from_le_bytes);
        let entries = self.read(events_at, events_bytes)?;
        if !(80..=4096).contains(&entry_bytes)
            || entries.len() as u64 != events_bytes
            || events_bytes < entry_bytes
        {
            return Err(damaged(events_at, "the list of events"));
        }
        let mut id_bytes = 0;
        for entry in entries.chunks_exact(entry_bytes as usize) {
            let (attr, ids) = entry.split_at(entry.len() - 16);
            let ids = self.pointed_to(&mut Fields(ids))?;
            id_bytes += ids.len() as u64;
            if id_bytes > MAX_SECTION_BYTES {
                return Err(damaged(events_at, "the list of events"));
            }
            session.add_event(Event::parse(attr), ids.as_chunks().0)?;
        }
        let is_folder = present >> features::FOLDER & 1 != 0;
        if size == 0 && !is_folder {
            rows.warn(format_args!(
                "{name}: perf did not end properly, so its last samples may be missing"
            ));
            return Ok((start, None, false));
        }
        let table = self.read(start.saturating_add(size), 16 * u64::from(present.count_ones()))?;
        let ids = (0..64).filter(|id| present >> id & 1 != 0);
        for (id, entry) in
            ids.zip(table.chunks_exact(16)).filter(|(id, _)| features::WANTED.contains(id))
        {
            session.state.feature(id, Fields(&self.pointed_to(&mut Fields(entry))?), rows)?;
        }
        let length =
            self.file.seek(SeekFrom::End(0)).map_err(|cause| ImportError::at(name, cause))?;
        let last = table.last_chunk::<16>().map(|entry| Fields(entry));
        let end = last.and_then(|mut entry| entry.u64()?.checked_add(entry.u64()?));
        let lacks_features = table.len() < 16 * present.count_ones() as usize || end > Some(length);
        if lacks_features && length >= start.saturating_add(size) {
            rows.cut_off(Place::Byte(name, length));
        }
        if start > length {
            return Err(damaged(length, "the file"));
        }
        Ok((start, Some(size), is_folder))
    }

    /// The section whose offset and size come next.
    fn pointed_to(&mut self, fields: &mut Fields<'_>) -> Result<Vec<u8>> {
        self.read(fields.u64().unwrap_or(0), fields.u64().unwrap_or(0))
    }
}

/// The records of one file.
struct Stream {
    name: String,
    bytes: io::Take<BufReader<Box<dyn Read + Send>>>,
    position: u64,
    is_sized: bool,
    /// Of the last record that had one.
    time: u64,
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
    fn new(name: &str, bytes: Box<dyn Read + Send>, position: u64, size: Option<u64>) -> Self {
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
    fn fill(&mut self, count: u64) -> Result<bool> {
        let read = self.bytes.by_ref().take(count).read_to_end(&mut self.record);
        let read =
            read.map_err(|cause| ImportError::at(Place::Byte(&self.name, self.position), cause))?;
        self.position += read as u64;
        Ok(read as u64 == count)
    }

    /// Reads some records. False at the end.
    fn advance(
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
        rows.count("cut_off_files", 1);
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
