//! What `programs.bpf.c` and the loader must agree on.

use crate::monitor::events::FileId;

pub const CALL: u32 = 0;
pub const CACHED: u32 = 1;
pub const BLOCK: u32 = 2;
pub const IO_WAIT: u32 = 3;
pub const NAME: u32 = 4;
pub const OUTPUT: u32 = 5;
pub const PROBE: u32 = 6;

/// What a system call does.
pub mod call {
    pub const READS: u32 = 1;
    pub const WRITES: u32 = 2;
    /// Its fourth argument is the position in the file.
    pub const POSITIONED: u32 = 4;
    /// It moves no data, but may make the kernel read the file of its first argument.
    pub const NAMES_FILE: u32 = 8;
    pub const MAPS_FILE: u32 = 16;
    pub const EXITS: u32 = 32;
    /// It writes one buffer, or a list of them.
    pub const FLAT: u32 = 64;
    pub const GATHERS: u32 = 128;
}

pub const MAX_PROBES: usize = 4096;

/// `struct readahead`, which begins with an event.
pub type OpenReadahead = [u8; size_of::<Head>() + 11 * 8];

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Head {
    pub time: u64,
    pub pid: u32,
    pub thread: u32,
    pub kind: u32,
    pub detail: u32,
    pub duration: u64,
    pub values: [u64; 3],
    inode: u64,
    device: u32,
    _generation: u32,
}

impl Head {
    /// An event's head, and the text after it.
    pub fn split(bytes: &[u8]) -> Option<(Self, &[u8])> {
        let (head, text) = bytes.split_at_checked(size_of::<Self>())?;
        // SAFETY: there are enough bytes, and any values make a valid head.
        Some((unsafe { head.as_ptr().cast::<Self>().read_unaligned() }, text))
    }

    pub fn file(&self) -> Option<FileId> {
        (self.inode != 0).then_some(FileId { inode: self.inode, device: self.device })
    }
}

/// Where `struct pt_regs` keeps the first five arguments of a system call.
#[cfg(target_arch = "x86_64")]
pub const ARGUMENT_OFFSETS: Option<[u32; 5]> = Some([112, 104, 96, 56, 72]);
#[cfg(target_arch = "aarch64")]
pub const ARGUMENT_OFFSETS: Option<[u32; 5]> = Some([0, 8, 16, 24, 32]);
#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
pub const ARGUMENT_OFFSETS: Option<[u32; 5]> = None;
