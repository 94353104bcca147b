//! Reads the notes in which `sys/sdt.h` describes a file's probes.

use super::argument::Argument;
use super::probe::{Probe, Semaphore};
use crate::timeline::Meaning;
use memlens_os::perf::Fields;
use object::read::elf::NoteIterator;
use object::{Architecture, Object, ObjectSection, ObjectSegment, ObjectSymbol};
use object::{LittleEndian, elf::FileHeader64};

const ELF_HEADER_BYTES: u64 = 64;

pub struct Note<'a> {
    pub provider: &'a str,
    pub name: &'a str,
    address: u64,
    semaphore: Option<u64>,
    arguments: &'a str,
}

pub fn notes<'a>(elf: &object::File<'a>) -> Vec<Note<'a>> {
    let section = elf.section_by_name(".note.stapsdt").filter(|_| elf.is_64());
    let bytes = section.and_then(|section| section.data().ok()).unwrap_or_default();
    let base = elf.section_by_name(".stapsdt.base").map(|section| section.address());
    let all = NoteIterator::<FileHeader64<LittleEndian>>::new(LittleEndian, 4, bytes);
    let whole = all.into_iter().flatten().map_while(Result::ok);
    whole.filter_map(|each| note(each.desc(), base)).collect()
}

fn note(description: &[u8], base: Option<u64>) -> Option<Note<'_>> {
    let (addresses, strings) = description.split_first_chunk::<24>()?;
    let long = |index| Fields(addresses).word_at(index);
    // A prelinker moves the sections, and leaves the notes as they were.
    let moved = base.map_or(Some(0), |base| Some(base.wrapping_sub(long(1)?)))?;
    let mut strings = str::from_utf8(strings).ok()?.split('\0');
    Some(Note {
        provider: strings.next()?,
        name: strings.next()?,
        arguments: strings.next()?,
        address: long(0)?.wrapping_add(moved),
        semaphore: long(2)
            .filter(|&address| address != 0)
            .map(|address| address.wrapping_add(moved)),
    })
}

pub fn file_offset(elf: &object::File<'_>, address: u64) -> Option<u64> {
    elf.segments().find_map(|segment| {
        let ((start, size), inside) =
            (segment.file_range(), address.checked_sub(segment.address())?);
        start.checked_add(inside).filter(|_| inside < size)
    })
}

impl Note<'_> {
    /// `text` says which argument points to a string. One that cannot be read counts as zero.
    pub fn probe(
        &self,
        elf: &object::File<'_>,
        meaning: Meaning,
        text: Option<usize>,
    ) -> Option<Probe> {
        let is_arm = elf.architecture() == Architecture::Aarch64;
        let distance = |name: &str| {
            let mut symbols = elf.symbols().chain(elf.dynamic_symbols());
            let symbol =
                symbols.find(|symbol| symbol.is_definition() && symbol.name() == Ok(name))?;
            Some(symbol.address().wrapping_sub(self.address) as i64)
        };
        let operands = self.arguments.replace(", ", ",");
        let mut operands = operands.split_whitespace();
        let arguments = std::array::from_fn(|index| {
            let parsed =
                operands.next().and_then(|operand| Argument::parse(operand, is_arm, &distance));
            Argument { is_text: (text == Some(index)).into(), ..parsed.unwrap_or(Argument::ZERO) }
        });
        let semaphore = self.semaphore.and_then(|address| {
            let distance = address.wrapping_sub(self.address);
            Some(Semaphore { offset: file_offset(elf, address)?, distance })
        });
        // The linker leaves the note of a function that it discarded, and points it at the header.
        let offset = file_offset(elf, self.address).filter(|&offset| offset >= ELF_HEADER_BYTES)?;
        Some(Probe { offset, semaphore, arguments, meaning })
    }
}
