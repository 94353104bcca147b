//! GGUF, versions 1 to 3, in either byte order.

use super::{MAX_DIMENSIONS, MAX_TENSORS, Model, ModelError, ModelFormat, Result, Subgraph};
use super::{ModelBytes, elements, excerpt};
use memlens_rows::Tensor;
use std::ops::Range;

/// The code, the name, and the elements and bytes of a block.
#[rustfmt::skip]
const TYPES: [(u64, &str, u64, u64); 34] = [
    (0, "F32", 1, 4), (1, "F16", 1, 2), (2, "Q4_0", 32, 18), (3, "Q4_1", 32, 20),
    (6, "Q5_0", 32, 22), (7, "Q5_1", 32, 24), (8, "Q8_0", 32, 34), (9, "Q8_1", 32, 36),
    (10, "Q2_K", 256, 84), (11, "Q3_K", 256, 110), (12, "Q4_K", 256, 144), (13, "Q5_K", 256, 176),
    (14, "Q6_K", 256, 210), (15, "Q8_K", 256, 292), (16, "IQ2_XXS", 256, 66),
    (17, "IQ2_XS", 256, 74), (18, "IQ3_XXS", 256, 98), (19, "IQ1_S", 256, 50),
    (20, "IQ4_NL", 32, 18), (21, "IQ3_S", 256, 110), (22, "IQ2_S", 256, 82),
    (23, "IQ4_XS", 256, 136), (24, "I8", 1, 1), (25, "I16", 1, 2), (26, "I32", 1, 4),
    (27, "I64", 1, 8), (28, "F64", 1, 8), (29, "IQ1_M", 256, 56), (30, "BF16", 1, 2),
    (34, "TQ1_0", 256, 54), (35, "TQ2_0", 256, 66), (39, "MXFP4", 32, 17), (40, "NVFP4", 64, 36),
    (41, "Q1_0", 128, 18),
];
/// By value type: its bytes, or 0 for a string and an array.
const VALUE_BYTES: [u64; 13] = [1, 1, 2, 2, 4, 4, 4, 1, 0, 0, 8, 8, 8];
const STRING: u64 = 8;
const ARRAY: u64 = 9;
const MAX_ARRAY_DEPTH: u32 = 16;
const MAX_NAME_BYTES: usize = 4096;
const HEADER: &str = "the header";

struct HeaderReader<'a> {
    source: &'a ModelBytes,
    at: usize,
    is_big_endian: bool,
    /// Of counts and lengths: 4 in version 1, and 8 since.
    count_bytes: u64,
}

pub fn parse(source: &ModelBytes) -> Result<Model> {
    let is_big_endian = source.read(HEADER, 4, 4)?.starts_with(&[0, 0]);
    let mut reader = HeaderReader { source, at: 4, is_big_endian, count_bytes: 8 };
    let version = reader.number(4)?;
    match version {
        1 => reader.count_bytes = 4,
        2 | 3 => {}
        _ => return Err(ModelError::GgufVersion(version)),
    }
    let (tensors, keys) = (reader.count()?, reader.count()?);
    if tensors.max(keys) > MAX_TENSORS {
        return Err(ModelError::TooManyTensors { tensors, keys, limit: MAX_TENSORS });
    }
    let mut metadata = vec![("version".to_owned(), version.to_string())];
    for _ in 0..keys {
        let (key, kind) = (reader.name()?, reader.number(4)?);
        metadata.push((key, reader.value(kind, 0)?));
    }
    let stated =
        metadata.iter().find(|(key, _)| key == "general.alignment").map_or("32", |it| &it.1);
    let alignment = stated.parse::<u32>().ok().filter(|&bytes| bytes > 0);
    let alignment = alignment.ok_or_else(|| ModelError::Alignment(stated.into()))?;
    let mut tensors = (0..tensors).map(|_| reader.tensor()).collect::<Result<Vec<_>>>()?;

    let start = (reader.at as u64).next_multiple_of(alignment.into());
    metadata.push(("data_offset".into(), start.to_string()));
    for tensor in &mut tensors {
        tensor.file_offset = tensor.file_offset.map(|at| at.saturating_add(start));
    }
    // A type that is newer than this code reaches to the next tensor.
    let mut starts: Vec<_> = tensors.iter().filter_map(|tensor| tensor.file_offset).collect();
    starts.sort_unstable();
    for tensor in tensors.iter_mut().filter(|tensor| tensor.bytes.is_none()) {
        let at = tensor.file_offset.unwrap_or(0);
        let end = starts.get(starts.partition_point(|&other| other <= at)).copied();
        tensor.bytes = Some(end.unwrap_or(source.length as u64).saturating_sub(at));
    }
    let subgraphs = vec![Subgraph { tensors, ..Subgraph::default() }];
    Ok(Model { format: ModelFormat::Gguf, file_bytes: source.length as u64, subgraphs, metadata })
}

impl HeaderReader<'_> {
    /// Returns where the bytes lie.
    fn skip(&mut self, length: u64) -> Result<Range<usize>> {
        let (start, length) = (self.at, length.try_into().unwrap_or(usize::MAX));
        self.source.require(HEADER, start, length)?;
        self.at += length;
        Ok(start..self.at)
    }

    fn number(&mut self, bytes: u64) -> Result<u64> {
        let digits = &mut [0; 8][..bytes as usize];
        self.source.fill(HEADER, self.skip(bytes)?.start, digits)?;
        let (digits, add) = (digits.iter(), |sum: u64, &byte: &u8| sum << 8 | u64::from(byte));
        Ok(if self.is_big_endian { digits.fold(0, add) } else { digits.rev().fold(0, add) })
    }

    fn count(&mut self) -> Result<u64> {
        self.number(self.count_bytes)
    }

    fn string(&mut self) -> Result<Range<usize>> {
        let length = self.count()?;
        self.skip(length)
    }

    fn name(&mut self) -> Result<String> {
        let place = self.string()?;
        let bytes = self.source.read(HEADER, place.start, place.len().min(MAX_NAME_BYTES))?;
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }

    fn value(&mut self, kind: u64, depth: u32) -> Result<String> {
        let at = self.at;
        let width = |kind: u64| {
            let known = VALUE_BYTES.get(kind as usize).copied().filter(|_| depth < MAX_ARRAY_DEPTH);
            known.ok_or(ModelError::ValueType { at, kind })
        };
        let bytes = width(kind)?;
        let raw = self.number(bytes)?;
        Ok(match kind {
            1 | 3 | 5 | 11 => {
                ((raw << (64 - 8 * bytes)).cast_signed() >> (64 - 8 * bytes)).to_string()
            }
            6 => f32::from_bits(raw as u32).to_string(),
            12 => f64::from_bits(raw).to_string(),
            7 => (raw != 0).to_string(),
            STRING => excerpt(&self.name()?),
            ARRAY => {
                let (element, count) = (self.number(4)?, self.count()?);
                // Each element takes at least this much, so an absurd count fails at once.
                let least = count.saturating_mul(width(element)?.max(1));
                self.skip(least)?;
                if width(element)? == 0 {
                    self.at -= least as usize;
                    for _ in 0..count {
                        match element {
                            STRING => _ = self.string()?,
                            _ => _ = self.value(ARRAY, depth + 1)?,
                        }
                    }
                }
                format!("{count} values")
            }
            _ => raw.to_string(),
        })
    }

    fn tensor(&mut self) -> Result<Tensor> {
        let (at, name, dimensions) = (self.at, self.name()?, self.number(4)?);
        let damaged = || ModelError::ImpossibleShape { name: excerpt(&name), at };
        if dimensions > MAX_DIMENSIONS as u64 {
            return Err(damaged());
        }
        let shape = (0..dimensions)
            .map(|_| self.count().map(u64::cast_signed))
            .collect::<Result<Vec<_>>>()?;
        let (code, offset, count) =
            (self.number(4)?, self.number(8)?, elements(&shape).ok_or_else(damaged)?);
        let known = TYPES.iter().find(|it| it.0 == code);
        Ok(Tensor {
            data_type: known.map_or(format!("TYPE_{code}"), |it| it.1.into()),
            bytes: known.map(|&(_, _, block, bytes)| count.div_ceil(block) * bytes),
            file_offset: Some(offset),
            name,
            shape,
            ..Tensor::default()
        })
    }
}
