//! Recognises sanitizer builds, which claim most of the address space and use ptrace themselves.

use memlens_symbols::{Snapshot, section_table::SectionTable};
use object::{Object, ObjectSymbol};
use std::fs::File;

const ENTRY_POINTS: [(&str, &str); 5] = [
    ("__asan_init", "AddressSanitizer"),
    ("__tsan_init", "ThreadSanitizer"),
    ("__msan_init", "MemorySanitizer"),
    ("__hwasan_init", "HWAddressSanitizer"),
    ("__lsan_init", "LeakSanitizer"),
];

pub fn built_with(executable: &File) -> Option<&'static str> {
    // Nearly every program is cleared by its names alone.
    let strings = SectionTable::read(executable).ok()?.contents(".dynstr");
    ENTRY_POINTS.iter().find_map(|(entry, _)| memchr::memmem::find(&strings, entry.as_bytes()))?;
    let snapshot = Snapshot::of(executable).ok()?;
    let file = object::File::parse(&snapshot[..]).ok()?;
    // A runtime that merely cooperates with sanitizers refers to them weakly.
    let names = file
        .dynamic_symbols()
        .filter(|symbol| !symbol.is_weak())
        .filter_map(|symbol| symbol.name_bytes().ok());
    let found = names
        .filter_map(|name| ENTRY_POINTS.iter().position(|(entry, _)| entry.as_bytes() == name));
    found.min().map(|index| ENTRY_POINTS[index].1)
}
