//! A list of rows that is kept as compressed JSON. A large profile has half a million lines, and
//! their measures would take 400 bytes each.

use serde::de::DeserializeOwned;
use std::io;

const BLOCK_BYTES: usize = 4 << 20;

#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct PackedRows {
    blocks: Vec<Vec<u8>>,
    /// The rows since, one to a line.
    recent: Vec<u8>,
}

impl PackedRows {
    pub fn push(&mut self, json: &[u8]) -> io::Result<()> {
        self.recent.extend_from_slice(json);
        self.recent.push(b'\n');
        if self.recent.len() >= BLOCK_BYTES {
            self.blocks.push(zstd::encode_all(&self.recent[..], 1)?);
            self.recent.clear();
        }
        Ok(())
    }

    /// `take` also gets the row's text.
    pub fn for_each<T: DeserializeOwned, E>(
        &self,
        failed: impl Fn(io::Error) -> E,
        mut take: impl FnMut(T, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let mut rows = |text: &[u8]| {
            text.split(|&byte| byte == b'\n').filter(|line| !line.is_empty()).try_for_each(|line| {
                take(serde_json::from_slice(line).map_err(|cause| failed(cause.into()))?, line)
            })
        };
        for block in &self.blocks {
            rows(&zstd::decode_all(&block[..]).map_err(&failed)?)?;
        }
        rows(&self.recent)
    }
}
