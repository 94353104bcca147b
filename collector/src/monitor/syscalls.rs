//! The system calls that matter to I/O, and the names of all.

use super::bpf::layout::call::*;
use syscalls::Sysno;

pub const KINDS: &[(Sysno, u32)] = &[
    (Sysno::read, READS),
    (Sysno::readv, READS),
    (Sysno::pread64, READS | POSITIONED),
    (Sysno::preadv, READS | POSITIONED),
    (Sysno::preadv2, READS | POSITIONED),
    (Sysno::copy_file_range, READS),
    (Sysno::write, WRITES | FLAT),
    (Sysno::writev, WRITES | GATHERS),
    (Sysno::pwrite64, WRITES | POSITIONED),
    (Sysno::pwritev, WRITES | POSITIONED),
    (Sysno::pwritev2, WRITES | POSITIONED),
    (Sysno::readahead, NAMES_FILE),
    (Sysno::splice, NAMES_FILE),
    (Sysno::fadvise64, NAMES_FILE),
    (Sysno::mmap, MAPS_FILE),
    (Sysno::exit, EXITS),
    (Sysno::exit_group, EXITS),
];

pub fn kind(number: u32) -> u32 {
    KINDS.iter().find(|(known, _)| *known as u32 == number).map_or(0, |(_, kind)| *kind)
}

pub fn name(number: u16) -> String {
    Sysno::new(number.into()).map_or_else(|| format!("syscall {number}"), |call| call.name().into())
}
