//! Where the parts of an ELF file lie. Only its headers are read, and nothing is mapped.

use object::elf::{FileHeader32, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};
use object::{Endianness, FileKind, ReadCache};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::ops::Range;

/// All ranges are offsets that lie within the file.
pub struct SectionTable<'a> {
    file: &'a File,
    /// The file's header, and the tables of its segments and sections.
    pub(super) headers: [Range<u64>; 3],
    pub(super) sections: Vec<(String, Range<u64>)>,
}

impl<'a> SectionTable<'a> {
    pub fn read(file: &'a File) -> io::Result<Self> {
        let (data, length) = (ReadCache::new(file), file.metadata()?.len());
        let table = match FileKind::parse(&data) {
            Ok(FileKind::Elf32) => Self::parse::<FileHeader32<Endianness>>(file, &data, length),
            _ => Self::parse::<FileHeader64<Endianness>>(file, &data, length),
        };
        table.map_err(|cause| io::Error::new(io::ErrorKind::InvalidData, cause))
    }

    fn parse<Header: FileHeader<Endian = Endianness>>(
        file: &'a File,
        data: &ReadCache<&File>,
        length: u64,
    ) -> object::Result<Self> {
        let header = Header::parse(data)?;
        let endian = header.endian()?;
        let within =
            |start: u64, size: u64| start.min(length)..start.saturating_add(size).min(length);
        let (segments, table) =
            (header.program_headers(endian, data)?, header.sections(endian, data)?);
        let headers = [
            within(0, size_of::<Header>() as u64),
            within(header.e_phoff(endian).into(), size_of_val(segments) as u64),
            within(header.e_shoff(endian).into(), size_of_val(table.iter().as_slice()) as u64),
        ];
        let section = |section: &Header::SectionHeader| {
            let (start, size) = section.file_range(endian)?;
            let name = table.section_name(endian, section).unwrap_or_default();
            Some((String::from_utf8_lossy(name).into_owned(), within(start, size)))
        };
        Ok(Self { file, headers, sections: table.iter().filter_map(section).collect() })
    }

    pub fn has(&self, name: &str) -> bool {
        self.sections.iter().any(|(own, _)| own == name)
    }

    /// Reads a section piece by piece. It is empty if there is none of that name.
    pub fn reader(&self, name: &str) -> io::Result<impl Read + use<'a>> {
        let section = self.sections.iter().find(|(own, _)| own == name);
        part(self.file, &section.map_or(0..0, |(_, offsets)| offsets.clone()))
    }

    /// Empty if there is no such section, or it cannot be read.
    pub fn contents(&self, name: &str) -> Vec<u8> {
        let mut bytes = Vec::new();
        let read = self.reader(name).and_then(|mut section| section.read_to_end(&mut bytes));
        read.map_or(Vec::new(), |_| bytes)
    }
}

pub fn part<'a>(mut file: &'a File, offsets: &Range<u64>) -> io::Result<io::Take<&'a File>> {
    file.seek(SeekFrom::Start(offsets.start))?;
    Ok(file.take(offsets.end - offsets.start))
}
