//! Reads little-endian fields from a record, and never beyond it.

#[derive(Debug, Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

impl<'a> Fields<'a> {
    #[inline]
    pub fn bytes(&mut self, count: u64) -> Option<&'a [u8]> {
        self.0.split_off(..usize::try_from(count).ok()?)
    }

    #[inline]
    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.bytes(N as u64)?.try_into().ok()
    }

    #[inline]
    pub fn u16(&mut self) -> Option<u16> {
        self.array().map(u16::from_le_bytes)
    }

    #[inline]
    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    #[inline]
    pub fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    /// A number of up to eight bytes.
    #[inline]
    pub fn number(&mut self, bytes: u64) -> Option<u64> {
        Some(self.bytes(bytes)?.iter().rfold(0, |number, &byte| number << 8 | u64::from(byte)))
    }

    /// So many 64-bit words.
    #[inline]
    pub fn words(&mut self, count: u64) -> Option<&'a [[u8; 8]]> {
        Some(self.bytes(count.checked_mul(8)?)?.as_chunks().0)
    }

    /// The 64-bit word so many words ahead.
    #[inline]
    pub fn word_at(self, index: usize) -> Option<u64> {
        self.0.as_chunks().0.get(index).copied().map(u64::from_le_bytes)
    }

    /// The rest, up to a NUL.
    pub fn text(self) -> String {
        let end = self.0.iter().position(|&byte| byte == 0).unwrap_or(self.0.len());
        String::from_utf8_lossy(&self.0[..end]).into_owned()
    }

    /// A text after its padded length, as in the header's feature sections.
    pub fn counted_text(&mut self) -> Option<String> {
        let length = self.u32()?;
        Some(Fields(self.bytes(length.into())?).text())
    }
}

/// A process, thread or processor, for which perf writes -1 if it is unknown.
pub fn known(id: u32) -> Option<u32> {
    (id != u32::MAX).then_some(id)
}
