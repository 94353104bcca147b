//! Reads the text of instructions from an x86-64 ELF file.

use super::binaries::open;
use iced_x86::{Decoder, DecoderOptions, Formatter, IntelFormatter};
use memlens_rows::{FileOffset, ModuleAddress};
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

pub struct Disassembler {
    file: File,
    formatter: IntelFormatter,
}

impl Disassembler {
    pub fn open(path: &Path) -> Option<Self> {
        const X86_64: [u8; 2] = 62u16.to_le_bytes();
        let (mut file, mut header) = (open(path)?, [0; 20]);
        file.read_exact(&mut header).ok()?;
        let formatter = memlens_symbols::assembly::formatter();
        (header.starts_with(b"\x7fELF") && header.ends_with(&X86_64))
            .then_some(Self { file, formatter })
    }

    pub fn text(
        &mut self,
        FileOffset(offset): FileOffset,
        ModuleAddress(ip): ModuleAddress,
    ) -> Option<String> {
        let (mut bytes, mut text) = ([0; 15], String::new());
        self.file.seek(SeekFrom::Start(offset)).ok()?;
        let length = self.file.read(&mut bytes).ok()?;
        let decoded = Decoder::with_ip(64, &bytes[..length], ip, DecoderOptions::NONE).decode();
        self.formatter.format(&decoded, &mut text);
        (!decoded.is_invalid()).then_some(text)
    }
}
