//! Finds room for a few instructions in a process, without mapping anything.

use memlens_os::procfs::Mapping;
use std::fs::File;
use std::os::unix::fs::FileExt;

pub const ROOM: usize = 192;

/// The places, from the end of the zeroes that fill the last page of some code.
#[derive(Clone, Copy)]
pub enum Padding {
    RestoreCode = 1,
    CallRoutine = 2,
}

impl Padding {
    /// Prefers the vDSO. The place may hold what an earlier recorder left, which starts with `ours`.
    pub fn find(self, mappings: &[Mapping], memory: &File, ours: &[u8]) -> Option<u64> {
        let vdso = mappings.iter().filter(|mapping| mapping.path == "[vdso]");
        let libraries = mappings.iter().rev().filter(|mapping| {
            mapping.executable
                && !mapping.writable
                && !mapping.shared
                && mapping.path.contains(".so")
        });
        let is_free = |&start: &u64| {
            let mut bytes = [0; ROOM];
            memory.read_exact_at(&mut bytes, start).is_ok()
                && (bytes == [0; ROOM] || bytes.starts_with(ours))
        };
        let places = vdso.chain(libraries).map(|code| code.range.end - self as u64 * ROOM as u64);
        places.into_iter().find(is_free)
    }
}
