//! LZ4 blocks that refer to what came before them.

const WINDOW_BYTES: usize = 64 << 10;

#[derive(Default)]
pub(super) struct Lz4Stream {
    history: Vec<u8>,
}

impl Lz4Stream {
    /// Replaces `output`. `None` if the block is damaged or larger than `max_bytes`.
    pub fn unpack(&mut self, block: &[u8], max_bytes: usize, output: &mut Vec<u8>) -> Option<()> {
        output.resize(max_bytes, 0);
        let length = lz4_flex::block::decompress_into_with_dict(block, output, &self.history);
        output.truncate(length.ok()?);
        let new = &output[output.len().saturating_sub(WINDOW_BYTES)..];
        self.history.drain(..(self.history.len() + new.len()).saturating_sub(WINDOW_BYTES));
        self.history.extend_from_slice(new);
        Some(())
    }
}
