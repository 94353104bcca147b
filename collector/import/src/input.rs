//! One file to import, wherever it comes from and however it is compressed.

use super::rewinding::Rewinding;
use super::{FORMATS, Format, Head, ImportError, Result};
use std::fs::File;
use std::io::{self, BufReader, Cursor, ErrorKind, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// Bounds the temporary copy of a pipe.
const MAX_COPY_BYTES: u64 = 64 << 30;
/// So much of a pipe holds its [`Head`], however it is compressed.
const PIPE_HEAD_BYTES: usize = 4 * Head::BYTES;

type Stream = Box<dyn Read + Send>;

pub trait ReadSeek: Read + Seek + Send {}
impl<T: Read + Seek + Send> ReadSeek for T {}

/// The bytes as they came, compressed or not.
enum InputBytes {
    Stored(Stored),
    /// It can be read once.
    Pipe(Option<Stream>),
}

#[derive(Clone)]
enum Stored {
    File(PathBuf),
    Memory(Arc<[u8]>),
    Copy(Arc<tempfile::NamedTempFile>),
}

impl Stored {
    fn open(&self) -> io::Result<Box<dyn ReadSeek>> {
        Ok(match self {
            Self::Memory(bytes) => Box::new(Cursor::new(bytes.clone())),
            Self::File(path) => Box::new(File::open(path)?),
            Self::Copy(copy) => Box::new(copy.reopen()?),
        })
    }
}

pub struct Input {
    /// For messages.
    pub name: String,
    /// `None` for a file that is read beside another.
    pub format: Option<&'static Format>,
    source: InputBytes,
    /// Where the compressed data broke off, or 0.
    broken_at: Arc<AtomicU64>,
}

impl Input {
    /// `-` is standard input. The format is not detected yet.
    pub fn new(path: &Path) -> Result<Self> {
        if path == Path::new("-") {
            return Ok(Self::of("standard input", InputBytes::Pipe(Some(Box::new(io::stdin())))));
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(|cause| ImportError::at(&name, cause))?;
        if !file.metadata().is_ok_and(|metadata| metadata.is_file()) {
            return Ok(Self::of(&name, InputBytes::Pipe(Some(Box::new(file)))));
        }
        Ok(Self::of(&name, InputBytes::Stored(Stored::File(path.into()))))
    }

    /// Without a format, it is detected.
    pub fn from_bytes(name: &str, bytes: &[u8], format: Option<&'static Format>) -> Result<Self> {
        let mut input =
            Self { format, ..Self::of(name, InputBytes::Stored(Stored::Memory(bytes.into()))) };
        if format.is_none() {
            input.detect()?;
        }
        Ok(input)
    }

    fn of(name: &str, source: InputBytes) -> Self {
        Self { name: name.into(), format: None, source, broken_at: Arc::default() }
    }

    pub(crate) fn detect(&mut self) -> Result<&'static Format> {
        let bytes = self.head().map_err(|cause| self.error(cause))?;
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
        if let InputBytes::Stored(Stored::File(path)) = &self.source { Some(path) } else { None }
    }

    /// The file of this name in the same folder, compressed or not.
    pub(crate) fn beside(&self, name: &str) -> Option<Self> {
        let folder = self.path()?.parent()?;
        let paths = ["", ".gz", ".zst"].map(|suffix| folder.join(format!("{name}{suffix}")));
        Self::new(paths.iter().find(|path| path.is_file())?).ok()
    }

    pub fn error(&self, cause: impl std::fmt::Display) -> ImportError {
        ImportError::at(&self.name, cause)
    }

    /// The decompressed bytes from the start, unbuffered. To open a pipe twice, [`Self::keep`] it.
    pub fn open(&mut self) -> Result<Stream> {
        let stream = self.raw().and_then(|raw| decompress(raw, &self.broken_at));
        stream.map_err(|cause| self.error(cause))
    }

    /// Makes sure that the input can be opened again.
    pub fn keep(&mut self) -> Result<()> {
        self.stored().map(drop)
    }

    /// The decompressed bytes, unbuffered. In compressed ones, going back starts over.
    pub(crate) fn seekable(&mut self) -> Result<Box<dyn ReadSeek>> {
        let (stored, broken_at) = (self.stored()?, self.broken_at.clone());
        let open = || {
            let (magic, _) = peek(stored.open()?, 4)?;
            if !is_gzip(&magic) && !is_zstd(&magic) {
                return stored.open();
            }
            Ok(Box::new(Rewinding::new(move || decompress(stored.open()?, &broken_at))?))
        };
        open().map_err(|cause| self.error(cause))
    }

    /// All the bytes, for a format that is small by nature.
    pub(crate) fn read_all(&mut self, max_bytes: u64) -> Result<Vec<u8>> {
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

    fn raw(&mut self) -> io::Result<Stream> {
        match &mut self.source {
            InputBytes::Stored(stored) => Ok(stored.open()?),
            InputBytes::Pipe(stream) => {
                stream.take().ok_or(io::Error::other("a pipe cannot be read twice"))
            }
        }
    }

    fn head(&mut self) -> io::Result<Vec<u8>> {
        let mut raw = self.raw()?;
        if let InputBytes::Pipe(slot) = &mut self.source {
            let (start, whole) = peek(raw, PIPE_HEAD_BYTES)?;
            (raw, *slot) = (Box::new(Cursor::new(start)), Some(whole));
        }
        Ok(peek(decompress(raw, &Arc::default())?, Head::BYTES)?.0)
    }

    /// A pipe is copied to a temporary file, as it is.
    fn stored(&mut self) -> Result<Stored> {
        if let InputBytes::Stored(stored) = &self.source {
            return Ok(stored.clone());
        }
        let raw = self.raw().map_err(|cause| self.error(cause))?;
        let mut stream = BufReader::with_capacity(1 << 20, raw.take(MAX_COPY_BYTES + 1));
        let failed = |cause| self.error(format!("cannot copy it to a temporary file: {cause}"));
        let mut copy = tempfile::NamedTempFile::new().map_err(failed)?;
        if io::copy(&mut stream, &mut copy).map_err(failed)? > MAX_COPY_BYTES {
            return Err(self.too_large(MAX_COPY_BYTES));
        }
        let stored = Stored::Copy(Arc::new(copy));
        self.source = InputBytes::Stored(stored.clone());
        Ok(stored)
    }
}

fn decompress(stream: Stream, broken_at: &Arc<AtomicU64>) -> io::Result<Stream> {
    let (magic, stream) = peek(stream, 4)?;
    let decoder: Stream = if is_gzip(&magic) {
        Box::new(flate2::read::MultiGzDecoder::new(stream))
    } else if is_zstd(&magic) {
        // The decoder refuses windows above 128 MiB.
        Box::new(zstd::Decoder::new(stream)?)
    } else {
        return Ok(stream);
    };
    Ok(Box::new(EndsAtBreak { decoder, bytes: 0, broken_at: broken_at.clone() }))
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
