//! `perf.data`, as a file, a pipe or a folder, with or without compressed records.
//!
//! No length in the file decides an allocation: memory grows only with bytes that were really
//! read, and up to a limit.

use super::event::Event;
use super::features;
use super::ptwrite::Ptwrites;
use super::session::RecordDecoder;
use super::stream::Stream;
use crate::profile::Profile;
use crate::{Format, ImportError, Input, Place, ReadSeek, Reader, Result, Rows};
use memlens_os::perf::Fields;
use std::io::{Read, SeekFrom};

const MAGIC: &[u8] = b"PERFILE2";
const PIPE_HEADER_BYTES: u64 = 16;
const FILE_HEADER_BYTES: u64 = 104;
/// From the first release of an event's attributes with the place of its ids, to a page.
const EVENT_ENTRY_BYTES: std::ops::RangeInclusive<u64> = 80..=4096;
const MAX_SECTION_BYTES: u64 = 64 << 20;
const MAX_FOLDER_FILES: usize = 512;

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
    let mut session = RecordDecoder::new(&input.name, profile, Ptwrites::beside(input));
    let mut file = Sections { file: input.seekable()?, name: &input.name };
    let start = file.read(0, FILE_HEADER_BYTES)?;
    let mut fields = Fields(&start);
    if fields.bytes(8).is_some_and(|magic| magic != MAGIC) {
        return Err(
            input.error("it is big-endian, or older than Linux 3.4. Import its `perf script` text")
        );
    }
    let (start, size) = match fields.u64() {
        Some(PIPE_HEADER_BYTES) => (PIPE_HEADER_BYTES, None),
        _ => file.describe(fields, &mut session, rows)?,
    };
    file.file.seek(SeekFrom::Start(start)).map_err(|cause| input.error(cause))?;
    let mut streams = vec![Stream::new(&input.name, file.file, start, size)];
    for number in (0..MAX_FOLDER_FILES).filter(|_| session.is_folder) {
        let Some(mut part) = input.beside(&format!("data.{number}")) else { break };
        let bytes = part.open()?;
        streams.push(Stream::new(&part.name, bytes, 0, None));
    }
    // The files of a folder were written side by side, so the one that is furthest behind goes next.
    while let Some(next) = (0..streams.len()).min_by_key(|&index| streams[index].time) {
        if !streams[next].advance(&mut session, rows)? {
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
        if size > 0 && self.file.seek(SeekFrom::Start(offset)).is_ok() {
            let read = self.file.by_ref().take(size.min(MAX_SECTION_BYTES)).read_to_end(&mut bytes);
            read.map_err(|cause| ImportError::at(Place::Byte(self.name, offset), cause))?;
        }
        Ok(bytes)
    }

    /// Reads the events and features. Returns where the records begin, and their size if known.
    fn describe(
        &mut self,
        mut header: Fields<'_>,
        session: &mut RecordDecoder,
        rows: &mut Rows<'_>,
    ) -> Result<(u64, Option<u64>)> {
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
        if !EVENT_ENTRY_BYTES.contains(&entry_bytes)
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
        session.is_folder = present >> features::FOLDER & 1 != 0;
        if size == 0 && !session.is_folder {
            rows.warn(format_args!(
                "{name}: perf did not end properly, so its last samples may be missing"
            ));
            return Ok((start, None));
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
        Ok((start, Some(size)))
    }

    /// The section whose offset and size come next.
    fn pointed_to(&mut self, fields: &mut Fields<'_>) -> Result<Vec<u8>> {
        self.read(fields.u64().unwrap_or(0), fields.u64().unwrap_or(0))
    }
}
