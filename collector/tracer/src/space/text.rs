//! Reads a process's code, and knows which module each stretch of it belongs to.

use crate::modules::Known;
use crate::recorder::Recorder;
use crate::x86::discover::Text;
use crate::{CodePlace, Mode};
use memlens_os::lock;
use memlens_os::maps::Maps;
use memlens_os::procfs;
use memlens_rows::FileOffset;
use rustc_hash::{FxHashMap, FxHasher};
use std::collections::BTreeMap;
use std::fs::File;
use std::hash::Hasher;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;

const PAGE: u64 = 4096;
/// Enough for an instruction that starts on a page's last byte.
const OVERHANG: usize = 32;
const MAX_PAGES: usize = 1024;

/// An executable mapping from which code was translated.
pub struct Origin {
    pub range: Range<u64>,
    volatile: bool,
    pub module: Known,
    /// Added to an address, gives the offset in the module.
    to_offset: u64,
}

impl Origin {
    pub fn place(&self, address: u64) -> CodePlace {
        CodePlace { module: self.module.id, offset: FileOffset(address).plus(self.to_offset) }
    }

    pub fn is_recorded(&self, address: u64) -> bool {
        let ranges = self.module.recorded.as_ref();
        ranges.is_none_or(|ranges| {
            let offset = self.place(address).offset;
            let range = ranges.get(ranges.partition_point(|range| range.end <= offset));
            range.is_some_and(|range| range.contains(&offset))
        })
    }
}

pub struct ProgramText {
    pub memory: File,
    /// Kept open, because a process that gives up being dumpable cannot be opened again.
    pub maps: Maps,
    pub origins: Vec<Origin>,
    /// The origins that still hold, by start address. Only those asked for are kept, so that a
    /// change which another thread has announced but not yet made is not captured half-way.
    current: BTreeMap<u64, u32>,
    /// Mappings that were asked about, by start address: their end, and whether they are read-only.
    data: BTreeMap<u64, (u64, bool)>,
    /// Recently read. Those that can change unnoticed are kept for one translation only.
    pages: FxHashMap<u64, Vec<u8>>,
    fleeting_pages: Vec<u64>,
    /// For each page read, a hash of it; kept only when threads also run natively, unwatched.
    fingerprints: Option<FxHashMap<u64, u64>>,
}

impl ProgramText {
    pub fn open(pid: u32, thread: u32, mode: Mode) -> io::Result<Self> {
        Ok(Self {
            memory: procfs::memory(thread)?,
            maps: Maps::open(pid)?,
            origins: Vec::new(),
            current: BTreeMap::new(),
            data: BTreeMap::new(),
            pages: FxHashMap::default(),
            fleeting_pages: Vec::new(),
            fingerprints: (mode == Mode::Light).then(FxHashMap::default),
        })
    }

    /// `None` if `address` is not in executable memory.
    pub fn origin(
        &mut self,
        address: u64,
        pid: u32,
        thread: u32,
        recorder: &Recorder,
    ) -> Option<u32> {
        if let Some((_, &index)) = self.current.range(..=address).next_back()
            && self.origins[index as usize].range.contains(&address)
        {
            return Some(index);
        }
        // A process whose first thread has ended lists none.
        let mapping = self.maps.at(address).or_else(|| Maps::open(thread).ok()?.at(address));
        let mapping = mapping.filter(|mapping| mapping.executable)?;
        let module = lock(&recorder.modules).identify(
            pid,
            thread,
            &mapping,
            &self.memory,
            recorder.observer,
        );
        // A shared mapping may have a writable twin. A thread that runs natively may flip the
        // protection of generated code without our knowing.
        let volatile =
            mapping.writable || mapping.shared || module.generated && self.fingerprints.is_some();
        let to_offset =
            if module.generated { 0 } else { mapping.offset.wrapping_sub(mapping.range.start) };
        self.forget(&mapping.range);
        self.current.insert(mapping.range.start, self.origins.len() as u32);
        self.origins.push(Origin { range: mapping.range, volatile, module, to_offset });
        Some(self.origins.len() as u32 - 1)
    }

    pub fn is_known_code(&self, address: u64) -> bool {
        let below = self.current.range(..=address).next_back();
        below.is_some_and(|(_, &index)| self.origins[index as usize].range.contains(&address))
    }

    pub fn forget(&mut self, range: &Range<u64>) {
        let overlapping = self.current.range(..range.end).rev();
        let overlapping = overlapping
            .take_while(|&(_, &index)| self.origins[index as usize].range.end > range.start);
        for start in overlapping.map(|(&start, _)| start).collect::<Vec<_>>() {
            self.current.remove(&start);
            self.pages.clear();
        }
        let below = self.data.range(..range.start).next_back();
        let first =
            below.filter(|(_, (end, _))| *end > range.start).map_or(range.start, |it| *it.0);
        self.data.extract_if(first..range.end, |_, _| true).for_each(drop);
    }

    /// The pages whose bytes are no longer those that were translated.
    pub fn changed_pages(&mut self) -> Vec<Range<u64>> {
        let Some(fingerprints) = &mut self.fingerprints else { return Vec::new() };
        let changed = fingerprints
            .extract_if(|&page, before| fingerprint(&read_page(&self.memory, page)) != *before);
        let changed = changed.map(|(page, _)| page..page + PAGE).collect();
        self.pages.clear();
        self.data.clear();
        changed
    }

    pub fn reader(&mut self, origin: u32) -> Reader<'_> {
        for page in self.fleeting_pages.drain(..) {
            self.pages.remove(&page);
        }
        if self.pages.len() > MAX_PAGES {
            self.pages.clear();
        }
        Reader { text: self, origin }
    }

    pub fn read_word(&self, address: u64) -> Option<u64> {
        let mut bytes = [0; 8];
        self.memory.read_exact_at(&mut bytes, address).ok().map(|()| u64::from_le_bytes(bytes))
    }

    pub fn write_word(&self, address: u64, value: u64) -> io::Result<()> {
        self.memory.write_all_at(&value.to_le_bytes(), address)
    }

    pub fn read_path(&self, address: u64) -> Option<Vec<u8>> {
        let mut bytes = vec![0; libc::PATH_MAX as usize];
        let length = self.memory.read_at(&mut bytes, address).ok()?;
        bytes.truncate(bytes[..length].iter().position(|&byte| byte == 0)?);
        Some(bytes)
    }
}

fn read_page(memory: &File, page: u64) -> Vec<u8> {
    let mut bytes = vec![0; PAGE as usize + OVERHANG];
    let length = memory.read_at(&mut bytes, page).unwrap_or(0);
    bytes.truncate(length);
    bytes
}

fn fingerprint(page: &[u8]) -> u64 {
    let mut hasher = FxHasher::default();
    hasher.write(&page[..page.len().min(PAGE as usize)]);
    hasher.finish()
}

/// The view of one origin that one translation works from.
pub struct Reader<'a> {
    text: &'a mut ProgramText,
    origin: u32,
}

impl Reader<'_> {
    fn origin(&self) -> &Origin {
        &self.text.origins[self.origin as usize]
    }
}

impl Text for Reader<'_> {
    fn span(&self) -> Range<u64> {
        self.origin().range.clone()
    }

    fn is_volatile(&self) -> bool {
        self.origin().volatile
    }

    fn bytes(&mut self, address: u64) -> &[u8] {
        let page = address & !(PAGE - 1);
        let watched = !self.is_volatile() && self.origin().range.contains(&address);
        let ProgramText { pages, fleeting_pages, memory, fingerprints, .. } = &mut *self.text;
        let bytes = pages.entry(page).or_insert_with(|| {
            fleeting_pages.extend((!watched).then_some(page));
            let bytes = read_page(memory, page);
            if let Some(fingerprints) = fingerprints.as_mut().filter(|_| watched) {
                fingerprints.entry(page).or_insert_with(|| fingerprint(&bytes));
            }
            bytes
        });
        bytes.get((address - page) as usize..).unwrap_or_default()
    }

    fn peek(&mut self, address: u64) -> Option<[u64; 4]> {
        let mut words = [[0; 8]; 4];
        self.text.memory.read_exact_at(words.as_flattened_mut(), address).ok()?;
        Some(words.map(u64::from_le_bytes))
    }

    fn constant(&mut self, address: u64) -> Option<u64> {
        let text = &mut *self.text;
        let known = text.data.range(..=address).next_back().map(|(_, known)| *known);
        let (end, read_only) = known.filter(|&(end, _)| address < end).or_else(|| {
            let mapping = text.maps.at(address)?;
            // The kernel writes to some mappings that have no file.
            let read_only =
                mapping.readable && !mapping.writable && !mapping.shared && mapping.inode != 0;
            text.data.insert(mapping.range.start, (mapping.range.end, read_only));
            Some((mapping.range.end, read_only))
        })?;
        if !read_only || end - address < 8 {
            return None;
        }
        if let Some(fingerprints) = &mut text.fingerprints {
            let page = address & !(PAGE - 1);
            fingerprints.entry(page).or_insert_with(|| fingerprint(&read_page(&text.memory, page)));
        }
        text.read_word(address)
    }

    fn is_recorded(&self, address: u64) -> bool {
        self.origin().is_recorded(address)
    }
}
