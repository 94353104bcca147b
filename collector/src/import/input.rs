//! One file to import, wherever it comes from and however it is compressed.

use super::{FORMATS, Format, Head, ImportError, Result};
use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Bounds the temporary copy of a pipe or a compressed file.
const MAX_COPY_BYTES: u64 = 64 << 30;
/// The same for bytes from memory, whose copy stays in memory.
const MAX_MEMORY_COPY_BYTES: u64 = 64 << 20;

type Stream = Box<dyn Read + Send>;

pub trait ReadSeek: Read + Seek + Send {}
impl<T: Read + Seek + Send> ReadSeek for T {}

enum Source {
    File(PathBuf),
    Memory(Arc<[u8]>),
    /// Already decompressed. It can be read once.
    Pipe(Option<Stream>),
    Copy(tempfile::NamedTempFile),
}

pub struct Input {
    /// For messages.
    pub name: String,
    /// `None` for a file that is read beside another.
    pub format: Option<&'static Format>,
    path: Option<PathBuf>,
    source: Source,
    /// Where the compressed data broke off, or 0.
    broken_at: Arc<AtomicU64>,
}

impl Input {
    /// `-` is standard input. The format is not detected yet.
    pub fn new(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Self::pipe("standard input", Box::new(io::stdin()));
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(|cause| ImportError::at(&name, cause))?;
        if !file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Self::pipe(&name, Box::new(file));
        }
        Ok(Self { path: Some(path.into()), ..Self::of(&name, Source::File(path.into())) })
    }

    /// Without a format, it is detected.
    pub fn from_bytes(name: &str, bytes: &[u8], format: Option<&'static Format>) -> Result<Self> {
        let mut input = Self { format, ..Self::of(name, Source::Memory(bytes.into())) };
        if format.is_none() {
            input.detect()?;
        }
        Ok(input)
    }

    fn of(name: &str, source: Source) -> Self {
        Self { name: name.into(), format: None, path: None, source, broken_at: Arc::default() }
    }

    fn pipe(name: &str, stream: Stream) -> Result<Self> {
        let mut input = Self::of(name, Source::Pipe(None));
        input.source = Source::Pipe(Some(input.decompress(stream)?));
        Ok(input)
    }

    pub fn detect(&mut self) -> Result<&'static Format> {
        let (bytes, stream) = peek(self.open()?, Head::BYTES).map_err(|cause| self.error(cause))?;
        if let Source::Pipe(slot) = &mut self.source {
            *slot = Some(stream);
        }
        if bytes.is_empty() {
            return Err(self.error("it is empty"));
        }
        let head = Head::new(&bytes);
        self.format = FORMATS.iter().copied().find(|format| (format.detect)(&head));
        self.format.ok_or_else(|| ImportError::Unknown(self.name.clone()))
    }

    pub fn is(&self, format: &Format) -> bool {
        self.format.is_some_and(|own| own.name == format.name)
    }

    /// `None` for a pipe or bytes from memory.
    pub fn path(&self) -> Option<&Path> {
        self.path.as_deref()
    }

    /// The file of this name in the same folder, compressed or not.
    pub fn beside(&self, name: &str) -> Option<Self> {
        let folder = self.path()?.parent()?;
        let paths = ["", ".gz", ".zst"].map(|suffix| folder.join(format!("{name}{suffix}")));
        Self::new(paths.iter().find(|path| path.is_file())?).ok()
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> ImportError {
        ImportError::at(&self.name, cause)
    }

    /// The decompressed bytes from the start, unbuffered. To open a pipe twice, [`Self::keep`] it.
    pub fn open(&mut self) -> Result<Stream> {
        if let Source::Pipe(stream) = &mut self.source {
            return stream.take().ok_or_else(|| self.error("a pipe cannot be read twice"));
        }
        self.decompress(self.stored()?)
    }

    /// Makes sure that the input can be opened again.
    pub fn keep(&mut self) -> Result<()> {
        if matches!(self.source, Source::Pipe(_)) { self.copy() } else { Ok(()) }
    }

    /// The decompressed bytes, unbuffered, through a temporary file if need be.
    pub fn seekable(&mut self) -> Result<Box<dyn ReadSeek>> {
        self.keep()?;
        let (magic, _) = peek(self.stored()?, 4).map_err(|cause| self.error(cause))?;
        if is_gzip(&magic) || is_zstd(&magic) {
            self.copy()?;
        }
        self.stored()
    }

    /// All the bytes, for a format that is small by nature.
    pub fn read_all(&mut self, max_bytes: u64) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        self.open()?.take(max_bytes + 1).read_to_end(&mut bytes).map_err(|e| self.error(e))?;
        if bytes.len() as u64 > max_bytes {
            return Err(self.too_large(max_bytes));
        }
        Ok(bytes)
    }

    /// How many bytes came out of compressed data that then broke off.
    pub(super) fn broken_at(&self) -> Option<u64> {
        Some(self.broken_at.load(Relaxed)).filter(|&bytes| bytes > 0)
    }

    fn too_large(&self, max_bytes: u64) -> ImportError {
        self.error(format!("it is larger than {} MiB, the limit for its format", max_bytes >> 20))
    }

    fn stored(&self) -> Result<Box<dyn ReadSeek>> {
        let file = match &self.source {
            Source::Memory(bytes) => return Ok(Box::new(Cursor::new(bytes.clone()))),
            Source::File(path) => File::open(path),
            Source::Copy(copy) => copy.reopen(),
            Source::Pipe(_) => Err(ErrorKind::NotSeekable.into()),
        };
        Ok(Box::new(file.map_err(|cause| self.error(cause))?))
    }

    fn copy(&mut self) -> Result<()> {
        if matches!(self.source, Source::Memory(_)) {
            self.source = Source::Memory(self.read_all(MAX_MEMORY_COPY_BYTES)?.into());
            return Ok(());
        }
        let mut stream = BufReader::with_capacity(1 << 20, self.open()?.take(MAX_COPY_BYTES + 1));
        let failed = |cause| self.error(format!("cannot copy it to a temporary file: {cause}"));
        let mut copy = tempfile::NamedTempFile::new().map_err(failed)?;
        if io::copy(&mut stream, &mut copy).map_err(failed)? > MAX_COPY_BYTES {
            return Err(self.too_large(MAX_COPY_BYTES));
        }
        self.source = Source::Copy(copy);
        Ok(())
    }

    fn decompress(&self, stream: Stream) -> Result<Stream> {
        let (magic, stream) = peek(stream, 4).map_err(|cause| self.error(cause))?;
        let decoder: Stream = if is_gzip(&magic) {
            Box::new(flate2::read::MultiGzDecoder::new(stream))
        } else if is_zstd(&magic) {
            // The decoder refuses windows above 128 MiB.
            Box::new(zstd::Decoder::new(stream).map_err(|cause| self.error(cause))?)
        } else {
            return Ok(stream);
        };
        Ok(Box::new(EndsAtBreak { decoder, bytes: 0, broken_at: self.broken_at.clone() }))
    }
}

fn is_gzip(magic: &[u8]) -> bool {
    magic.starts_with(&[0x1f, 0x8b])
}

/// A frame, or the skippable frame with which `pzstd` begins.
fn is_zstd(magic: &[u8]) -> bool {
    matches!(magic, [0x28, 0xb5, 0x2f, 0xfd] | [0x50..=0x5f, 0x2a, 0x4d, 0x18])
}

/// The first bytes, and a stream that still begins with them.
fn peek(mut stream: Stream, bytes: usize) -> io::Result<(Vec<u8>, Stream)> {
    let mut head = Vec::new();
    stream.by_ref().take(bytes as u64).read_to_end(&mut head)?;
    Ok((head.clone(), Box::new(Cursor::new(head).chain(stream))))
}

/// Makes compressed data that was cut off read like a plain file that was.
struct EndsAtBreak {
    decoder: Stream,
    bytes: u64,
    broken_at: Arc<AtomicU64>,
}

impl Read for EndsAtBreak {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.decoder.read(buffer) {
            Ok(count) => {
                self.bytes += count as u64;
                Ok(count)
            }
            Err(cause) if cause.kind() == ErrorKind::UnexpectedEof && self.bytes > 0 => {
                self.broken_at.store(self.bytes, Relaxed);
                Ok(0)
            }
            Err(cause) => {
                let message = format!("cannot decompress beyond byte {}: {cause}", self.bytes);
                Err(io::Error::other(message))
            }
        }
    }
}
