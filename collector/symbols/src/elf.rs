//! An ELF file: its layout, its identity and its sections.

use super::bytes::{self, Reader};
use super::error::{ReadError, Result};
use super::snapshot::Snapshot;
use memlens_rows::{FileOffset, ModuleAddress};
use object::{CompressionFormat, Object, ObjectSection, ObjectSegment, SectionKind};
use std::{fs::File, ops::Range, path::Path, sync::Arc, thread::ScopedJoinHandle};

/// A section that is larger than this when compressed gets a thread of its own.
const PARALLEL_BYTES: u64 = 256 << 10;
const MAX_INFLATED_BYTES: u64 = 4 << 30;

/// Bytes that are known to start with valid ELF headers.
#[derive(Debug, Clone)]
pub(super) struct Elf {
    bytes: Reader,
    /// `None` for an image that has no file.
    pub snapshot: Option<Arc<Snapshot>>,
}

impl Elf {
    pub fn new(bytes: Reader) -> Result<Self> {
        let object = object::File::parse(bytes.bytes())?;
        if !object.is_little_endian() {
            return Err(ReadError::BigEndian);
        }
        Ok(Self { bytes, snapshot: None })
    }

    pub fn of_snapshot(snapshot: Arc<Snapshot>) -> Result<Self> {
        Ok(Self { snapshot: Some(snapshot.clone()), ..Self::new(bytes::shared(snapshot))? })
    }

    pub fn of(file: &File) -> Result<Self> {
        Self::of_snapshot(Snapshot::of(file)?)
    }

    pub fn open(path: &Path) -> Result<Self> {
        Self::of(&File::open(path)?)
    }

    pub fn bytes(&self) -> &[u8] {
        self.bytes.bytes()
    }

    pub fn window(&self, offsets: Range<FileOffset>) -> Option<Reader> {
        let offsets = offsets.start.0 as usize..offsets.end.0 as usize;
        self.bytes().get(offsets.clone()).is_some().then(|| self.bytes.range(offsets))
    }

    /// Parsing reads only the headers, so it is repeated rather than kept.
    pub fn object(&self) -> Option<object::File<'_>> {
        object::File::parse(self.bytes()).ok()
    }

    pub fn build_id(&self) -> Option<&[u8]> {
        self.object()?.build_id().ok().flatten().filter(|id| !id.is_empty())
    }

    pub fn has_section(&self, name: &str) -> bool {
        self.object().is_some_and(|object| find_section(&object, name).is_some())
    }

    /// The addresses of the sections that hold instructions.
    pub fn code_ranges(&self) -> Vec<Range<u64>> {
        let Some(object) = self.object() else { return Vec::new() };
        let code = object.sections().filter(|section| section.kind() == SectionKind::Text);
        code.map(|code| extent(code.address(), code.size())).collect()
    }

    /// A section's inflated contents; empty if there is no such section.
    pub fn section(&self, name: &str) -> Result<Reader> {
        let object = self.object();
        let Some(section) = object.as_ref().and_then(|object| find_section(object, name)) else {
            return Ok(self.bytes.range(0..0));
        };
        let damaged = |error| ReadError::Section(name.into(), error);
        let range = section.compressed_file_range().map_err(damaged)?;
        let data = range.data(self.bytes()).map_err(damaged)?;
        if range.format == CompressionFormat::None {
            let window = self
                .window(FileOffset(range.offset)..FileOffset(range.offset + range.compressed_size));
            return window.ok_or_else(|| ReadError::SectionOutside(name.into()));
        }
        if range.uncompressed_size > MAX_INFLATED_BYTES {
            return Err(ReadError::SectionTooLarge(name.into()));
        }
        Ok(bytes::owned(data.decompress().map_err(damaged)?.into_owned()))
    }

    /// Several sections, the large compressed ones inflated side by side.
    pub fn sections(&self, names: &[&str]) -> Result<Vec<Reader>> {
        let object = self.object();
        let is_slow = |name| {
            let range = find_section(object.as_ref()?, name)?.compressed_file_range().ok()?;
            Some(range.format != CompressionFormat::None && range.compressed_size > PARALLEL_BYTES)
        };
        std::thread::scope(|scope| {
            let start = |name| {
                is_slow(name).filter(|&slow| slow)?;
                std::thread::Builder::new().spawn_scoped(scope, move || self.section(name)).ok()
            };
            let workers: Vec<_> = names.iter().map(|name| start(name)).collect();
            let here =
                |(name, worker): (&&str, &Option<_>)| worker.is_none().then(|| self.section(name));
            let done: Vec<_> = names.iter().zip(&workers).map(here).collect();
            let finish = |(done, worker): (Option<_>, Option<ScopedJoinHandle<_>>)| {
                done.or_else(|| worker?.join().ok()).unwrap_or(Err(ReadError::InflaterFailed))
            };
            done.into_iter().zip(workers).map(finish).collect()
        })
    }
}

/// A damaged file can give a size that reaches beyond the last address.
pub(super) fn extent(start: u64, size: u64) -> Range<u64> {
    start..start.saturating_add(size)
}

fn find_section<'data, 'file>(
    object: &'file object::File<'data>,
    name: &str,
) -> Option<object::Section<'data, 'file>> {
    let gnu_compressed = || object.section_by_name(&format!(".z{}", name.strip_prefix('.')?));
    let section = object.section_by_name(name).or_else(gnu_compressed)?;
    section.file_range().is_some_and(|(_, size)| size > 0).then_some(section)
}

/// Converts between file offsets and ELF addresses. The difference is not one constant: lld, mold
/// and rustc pack segments in the file but give each its own pages in memory.
#[derive(Debug, Default)]
pub(super) struct Layout {
    segments: Vec<Segment>,
}

#[derive(Debug)]
struct Segment {
    offset: u64,
    address: u64,
    size: u64,
}

impl Layout {
    pub fn of(elf: &Elf) -> Self {
        let Some(object) = elf.object() else { return Self::default() };
        let mut segments: Vec<_> = object.segments().collect();
        segments.sort_by_key(|segment| !segment.permissions().executable());
        let convert = |segment: &object::Segment<'_, '_>| {
            let (offset, size) = segment.file_range();
            Segment { offset, address: segment.address(), size }
        };
        Self { segments: segments.iter().map(convert).collect() }
    }

    /// A mapping starts on a page boundary, which can lie before its segment and inside the one
    /// before. Callers ask about code, so the pages of executable segments come first.
    pub fn address_of(&self, FileOffset(offset): FileOffset) -> ModuleAddress {
        const PAGE: u64 = 4096;
        let holds = |segment: &&Segment| {
            let end = segment.offset.saturating_add(segment.size);
            (segment.offset / PAGE * PAGE..end).contains(&offset)
        };
        let segment = self.segments.iter().find(holds).or(self.segments.first());
        let shift = segment.map_or(0, |found| found.address.wrapping_sub(found.offset));
        ModuleAddress(offset).plus(shift)
    }

    pub fn offsets_of(&self, addresses: Range<u64>) -> Option<Range<FileOffset>> {
        self.segments.iter().find_map(|segment| {
            let start = addresses.start.checked_sub(segment.address)?;
            let end = addresses.end.checked_sub(segment.address)?.min(segment.size);
            let offset = |within| segment.offset.checked_add(within).map(FileOffset);
            (start < end).then_some(offset(start)?..offset(end)?)
        })
    }
}
