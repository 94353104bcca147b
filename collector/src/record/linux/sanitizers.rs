//! Recognises sanitizer builds, which claim most of the address space and use ptrace themselves.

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
    // SAFETY: the kernel refuses writes to a file that is being executed.
    let bytes = unsafe { memmap2::Mmap::map(executable) }.ok()?;
    let file = object::File::parse(&*bytes).ok()?;
    // A runtime that merely cooperates with sanitizers refers to them weakly.
    let names = file
        .dynamic_symbols()
        .filter(|symbol| !symbol.is_weak())
        .filter_map(|symbol| symbol.name_bytes().ok());
    let found = names
        .filter_map(|name| ENTRY_POINTS.iter().position(|(entry, _)| entry.as_bytes() == name));
    found.min().map(|index| ENTRY_POINTS[index].1)
}
