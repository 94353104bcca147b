//! Shared, immutable bytes, so that parsed tables can outlive the function that read the file.

use super::snapshot::Snapshot;
use gimli::{EndianReader, LittleEndian};
use std::{ops::Deref, sync::Arc};

/// A cheaply cloned window on [`Bytes`].
pub type Reader = EndianReader<LittleEndian, Bytes>;

#[derive(Debug, Clone)]
pub enum Bytes {
    Shared(Arc<Snapshot>),
    Owned(Arc<Vec<u8>>),
}

impl Deref for Bytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match self {
            Self::Shared(snapshot) => snapshot,
            Self::Owned(bytes) => bytes,
        }
    }
}

// SAFETY: the bytes lie behind an `Arc` and are never replaced, so a move keeps their address.
unsafe impl gimli::StableDeref for Bytes {}
// SAFETY: a clone shares that `Arc`, and so the address.
unsafe impl gimli::CloneStableDeref for Bytes {}

pub(super) fn shared(snapshot: Arc<Snapshot>) -> Reader {
    Reader::new(Bytes::Shared(snapshot), LittleEndian)
}

pub(super) fn owned(bytes: Vec<u8>) -> Reader {
    Reader::new(Bytes::Owned(Arc::new(bytes)), LittleEndian)
}

pub(super) fn u32_at(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

pub(super) fn u64_at(bytes: &[u8], offset: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.get(offset..)?.first_chunk()?))
}

/// The zero-terminated UTF-8 string at `offset`.
pub(super) fn str_at(bytes: &[u8], offset: usize) -> Option<&str> {
    std::ffi::CStr::from_bytes_until_nul(bytes.get(offset..)?).ok()?.to_str().ok()
}
