//! The container of a capture: blocks of 64 KiB, dealt in turn to several compressed streams.

use crate::timeline::MAX_DEPTH;
use crate::tracy::lz4::Lz4Stream;
use crate::{ImportError, Input};
use std::io::{BufReader, ErrorKind, Read};
use zstd::stream::raw::{DParameter, Decoder, InBuffer, Operation, OutBuffer};

const BLOCK_BYTES: usize = 64 << 10;
/// What does not compress grows a little.
const MAX_PACKED_BYTES: usize = 2 * BLOCK_BYTES;
/// What Tracy's highest level asks for.
const MAX_WINDOW_LOG: u32 = 27;
/// Tables and decompression windows may take this much, and more in proportion to the file.
const FREE_BYTES: u64 = 256 << 20;
const BYTES_PER_FILE_BYTE: u64 = 16;

const ONE_LZ4: [u8; 4] = *b"tlZ\x04";
const ONE_ZSTD: [u8; 4] = *b"tZst";
const SEVERAL: [u8; 4] = *b"tr\xfdP";

pub fn is_capture(head: &[u8]) -> bool {
    head.first_chunk().is_some_and(|magic| [ONE_LZ4, ONE_ZSTD, SEVERAL].contains(magic))
}

/// Why reading ends before the last section.
#[derive(Debug, thiserror::Error)]
pub(super) enum ReadStop {
    #[error("it is cut off")]
    CutOff,
    #[error(transparent)]
    Read(std::io::Error),
    #[error("a compressed block is damaged")]
    DamagedBlock,
    #[error("it needs more memory than a capture of its size can")]
    TooMuchMemory,
    #[error("zones are nested more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("this is no Tracy capture, or one older than 0.2")]
    NoCapture,
    #[error(
        "it is from Tracy {major}.{minor}.{patch}, and memlens reads 0.10 to 0.{newest}. \
         Import what that release's `tracy-csvexport -u` prints"
    )]
    Version { major: u8, minor: u8, patch: u8, newest: u8 },
    /// Nothing is wrong with the file.
    #[error(transparent)]
    Failed(#[from] ImportError),
}

pub(super) type Step<T = ()> = Result<T, ReadStop>;

impl From<std::io::Error> for ReadStop {
    fn from(error: std::io::Error) -> Self {
        if error.kind() == ErrorKind::UnexpectedEof { Self::CutOff } else { Self::Read(error) }
    }
}

enum Decompressor {
    Lz4(Lz4Stream),
    Zstd(Decoder<'static>),
}

pub(super) struct Blocks {
    file: BufReader<Box<dyn Read + Send>>,
    streams: Vec<Decompressor>,
    count: usize,
    packed: Vec<u8>,
    block: Vec<u8>,
    position: usize,
    /// How much of the file has been read.
    pub offset: u64,
    kept_bytes: u64,
}

impl Blocks {
    pub fn open(input: &mut Input) -> Result<Self, ImportError> {
        let mut file = BufReader::with_capacity(1 << 18, input.open()?);
        let (mut magic, mut layout) = ([0; 4], [0, 1]);
        let too_short = |_| input.error("it ends inside its header");
        file.read_exact(&mut magic).map_err(too_short)?;
        match magic {
            SEVERAL => file.read_exact(&mut layout).map_err(too_short)?,
            ONE_ZSTD => layout[0] = 1,
            _ => {}
        }
        let [codec @ 0..=1, count @ 1..=255] = layout else {
            return Err(input.error("its header names an unknown compression"));
        };
        let stream = |_| {
            if codec == 0 {
                return Ok(Decompressor::Lz4(Lz4Stream::default()));
            }
            let mut decoder = Decoder::new()?;
            decoder.set_parameter(DParameter::WindowLogMax(MAX_WINDOW_LOG))?;
            Ok(Decompressor::Zstd(decoder))
        };
        let streams = (0..count).map(stream).collect::<std::io::Result<_>>();
        Ok(Self {
            file,
            streams: streams.map_err(|cause| input.error(cause))?,
            count: 0,
            packed: Vec::new(),
            block: Vec::new(),
            position: 0,
            offset: if magic == SEVERAL { 6 } else { 4 },
            kept_bytes: 0,
        })
    }

    /// Asks for memory that stays in use, so that a small file cannot take much.
    pub fn keep(&mut self, bytes: u64) -> Step {
        self.kept_bytes = self.kept_bytes.saturating_add(bytes);
        let allowed = FREE_BYTES + self.offset * BYTES_PER_FILE_BYTE;
        if self.kept_bytes > allowed { Err(ReadStop::TooMuchMemory) } else { Ok(()) }
    }

    #[cold]
    fn next_block(&mut self) -> Step {
        let mut length = [0; 4];
        self.file.read_exact(&mut length)?;
        let length = u32::from_le_bytes(length) as usize;
        if length > MAX_PACKED_BYTES {
            return Err(ReadStop::DamagedBlock);
        }
        self.packed.resize(length, 0);
        self.file.read_exact(&mut self.packed)?;
        let streams = self.streams.len();
        match &mut self.streams[self.count % streams] {
            Decompressor::Lz4(chain) => {
                let outcome = chain.unpack(&self.packed, BLOCK_BYTES, &mut self.block);
                outcome.ok_or(ReadStop::DamagedBlock)?;
            }
            Decompressor::Zstd(decoder) => {
                self.block.resize(BLOCK_BYTES, 0);
                let mut packed = InBuffer::around(&self.packed);
                let mut block = OutBuffer::around(&mut self.block[..]);
                while packed.pos() < length && block.pos() < BLOCK_BYTES {
                    decoder.run(&mut packed, &mut block).map_err(|_| ReadStop::DamagedBlock)?;
                }
                let unpacked = block.pos();
                self.block.truncate(unpacked);
                // A window fills as its stream is read, though most are far below the largest.
                if self.count / streams * BLOCK_BYTES < 1 << MAX_WINDOW_LOG {
                    self.keep(unpacked as u64 / 2)?;
                }
            }
        }
        (self.count, self.position) = (self.count + 1, 0);
        self.offset += 4 + length as u64;
        Ok(())
    }

    /// Gives `take` the next bytes, piece by piece.
    fn pieces(&mut self, mut bytes: u64, mut take: impl FnMut(&[u8])) -> Step {
        while bytes > 0 {
            if self.position == self.block.len() {
                self.next_block()?;
            }
            let length = bytes.min((self.block.len() - self.position) as u64) as usize;
            take(&self.block[self.position..][..length]);
            self.position += length;
            bytes -= length as u64;
        }
        Ok(())
    }

    #[inline]
    pub fn array<const N: usize>(&mut self) -> Step<[u8; N]> {
        if let Some(&bytes) = self.block[self.position..].first_chunk() {
            self.position += N;
            return Ok(bytes);
        }
        let (mut bytes, mut filled) = ([0; N], 0);
        self.pieces(N as u64, |piece| {
            bytes[filled..][..piece.len()].copy_from_slice(piece);
            filled += piece.len();
        })?;
        Ok(bytes)
    }

    /// An unsigned number of `N` bytes.
    #[inline]
    pub fn uint<const N: usize>(&mut self) -> Step<u64> {
        let mut wide = [0; 8];
        wide[..N].copy_from_slice(&self.array::<N>()?);
        Ok(u64::from_le_bytes(wide))
    }

    #[inline]
    pub fn u64(&mut self) -> Step<u64> {
        self.uint::<8>()
    }

    /// Adds a difference to `time`, and gives the sum.
    #[inline]
    pub fn time(&mut self, time: &mut i64) -> Step<i64> {
        *time = time.wrapping_add(self.u64()?.cast_signed());
        Ok(*time)
    }

    pub fn skip(&mut self, bytes: u64) -> Step {
        self.pieces(bytes, |_| {})
    }

    /// A count and that many items of one size. Gives the count.
    pub fn skip_list(&mut self, item_bytes: u64) -> Step<u64> {
        let count = self.u64()?;
        self.skip(count.saturating_mul(item_bytes)).map(|()| count)
    }

    /// A length and that many bytes.
    pub fn text(&mut self) -> Step<String> {
        let (length, mut bytes) = (self.u64()?, Vec::new());
        self.keep(length)?;
        self.pieces(length, |piece| bytes.extend_from_slice(piece))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}
