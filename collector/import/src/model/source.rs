//! The bytes of a model, read as they are needed. A mapping would kill the process with SIGBUS if
//! the file were cut short meanwhile, as by a download that starts over.

use super::error::{ModelError, Result};
use crate::ReadSeek;
use rustc_hash::FxHashMap;
use std::cell::RefCell;
use std::collections::hash_map::Entry;
use std::io::{self, Read, Seek, SeekFrom};

const BLOCK_BYTES: usize = 16 << 10;
/// The blocks are then forgotten, and read again if they recur.
const MAX_BLOCKS: usize = 1024;

pub struct ModelBytes {
    /// When it was opened.
    pub length: usize,
    file: RefCell<Box<dyn ReadSeek>>,
    blocks: RefCell<FxHashMap<usize, Vec<u8>>>,
}

impl ModelBytes {
    pub fn new(file: impl ReadSeek + 'static, length: usize) -> Self {
        Self { length, file: RefCell::new(Box::new(file)), blocks: RefCell::default() }
    }

    /// Fails unless the file has so many bytes there. `what` names them.
    pub fn require(&self, what: &str, at: usize, bytes: usize) -> Result<()> {
        let is_inside = at.checked_add(bytes).is_some_and(|end| end <= self.length);
        if is_inside { Ok(()) } else { Err(self.cut_off(what, at as u64, bytes as u64)) }
    }

    pub fn cut_off(&self, what: &str, at: u64, bytes: u64) -> ModelError {
        ModelError::CutOff { what: what.into(), at, bytes, length: self.length }
    }

    /// The caller bounds `bytes`.
    pub fn read(&self, what: &str, at: usize, bytes: usize) -> Result<Vec<u8>> {
        self.require(what, at, bytes)?;
        let mut out = vec![0; bytes];
        self.fill(what, at, &mut out).map(|()| out)
    }

    pub fn fill(&self, what: &str, mut at: usize, mut out: &mut [u8]) -> Result<()> {
        self.require(what, at, out.len())?;
        let mut blocks = self.blocks.borrow_mut();
        while !out.is_empty() {
            if blocks.len() > MAX_BLOCKS {
                blocks.clear();
            }
            let start = at - at % BLOCK_BYTES;
            let block = match blocks.entry(start) {
                Entry::Occupied(known) => known.into_mut(),
                Entry::Vacant(new) => new.insert(self.block(start)?),
            };
            let count = out.len().min(block.len() - (at - start));
            out[..count].copy_from_slice(&block[at - start..][..count]);
            (at, out) = (at + count, &mut out[count..]);
        }
        Ok(())
    }

    fn block(&self, start: usize) -> Result<Vec<u8>> {
        let (mut file, mut block) =
            (self.file.borrow_mut(), vec![0; BLOCK_BYTES.min(self.length - start)]);
        match file.seek(SeekFrom::Start(start as u64)).and_then(|_| file.read_exact(&mut block)) {
            Ok(()) => Ok(block),
            Err(cause) if cause.kind() == io::ErrorKind::UnexpectedEof => {
                Err(ModelError::Shrunk(start))
            }
            Err(cause) => Err(ModelError::Read(start, cause)),
        }
    }
}
