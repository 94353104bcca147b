//! Reads the structure of a TFLite, GGUF or safetensors model, and none of its weights.

mod arena;
mod error;
mod flatbuffer;
pub(crate) mod format;
mod gguf;
mod order;
mod safetensors;
mod source;
#[cfg(test)]
mod tests;
mod tflite;
mod watcher;

pub use arena::Arena;
pub use error::ModelError;
use error::Result;
pub use watcher::ModelWatcher;

use memlens_rows::{Storage, Tensor, Text};
use source::ModelBytes;
use std::collections::BTreeMap;
use std::io::Read;
use std::path::Path;

/// Real models have some thousands.
const MAX_TENSORS: u64 = 1_000_000;
const MAX_DIMENSIONS: usize = 64;
/// The length of a safetensors header, and its opening brace.
const SHORTEST_HEADER: usize = 9;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ModelFormat {
    Tflite,
    Gguf,
    Safetensors,
}

impl ModelFormat {
    /// From a file's first 16 bytes or more.
    pub(crate) fn detect(head: &[u8]) -> Option<Self> {
        match head {
            [b'G', b'G', b'U', b'F', ..] => Some(Self::Gguf),
            [_, _, _, _, b'T', b'F', b'L', b'3', ..] => Some(Self::Tflite),
            [_, _, _, _, 0, 0, 0, 0, rest @ ..] if rest.trim_ascii_start().starts_with(b"{") => {
                Some(Self::Safetensors)
            }
            _ => None,
        }
    }

    /// Whether the file begins as a model does.
    fn begins(path: &Path) -> bool {
        let mut head = [0; 16];
        let read = std::fs::File::open(path).and_then(|mut file| file.read_exact(&mut head));
        read.is_ok() && Self::detect(&head).is_some()
    }

    pub fn name(self) -> &'static str {
        ["TFLite", "GGUF", "safetensors"][self as usize]
    }
}

#[derive(Debug, Clone, PartialEq)]
pub struct Model {
    pub format: ModelFormat,
    pub file_bytes: u64,
    /// A format without a graph has one, with no operators.
    pub subgraphs: Vec<Subgraph>,
    /// Names and values for people to read: the version, the architecture and so on.
    pub metadata: Vec<(String, String)>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Subgraph {
    pub name: Option<String>,
    /// The name by which a program calls it.
    pub signature: Option<String>,
    pub tensors: Vec<Tensor>,
    /// In the order in which they run.
    pub operators: Vec<Operator>,
    pub inputs: Vec<u32>,
    pub outputs: Vec<u32>,
    pub arena: Option<Arena>,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Operator {
    pub kind: String,
    /// What a composite operator stands for, such as `odml.rms_norm`.
    pub detail: Option<String>,
    /// With the tensors that hold their block scales, and without those that are omitted.
    pub inputs: Vec<u32>,
    pub outputs: Vec<u32>,
    /// The subgraphs that it runs.
    pub calls: Vec<u32>,
}

impl Model {
    /// An error names the file.
    pub fn open(path: &Path) -> Result<Self> {
        Self::read(path)
            .map_err(|cause| ModelError::InFile { path: path.into(), cause: cause.into() })
    }

    pub fn read(path: &Path) -> Result<Self> {
        // Opening a FIFO would wait for a writer.
        if !path.metadata()?.is_file() {
            return Err(ModelError::NotAFile);
        }
        let file = std::fs::File::open(path)?;
        let length = file.metadata()?.len() as usize;
        let path = path.canonicalize()?;
        Self::from_source(&ModelBytes::new(file, length), &path.to_string_lossy())
    }

    /// `path` goes into the tensors' rows.
    pub fn parse(bytes: Vec<u8>, path: &str) -> Result<Self> {
        let length = bytes.len();
        Self::from_source(&ModelBytes::new(std::io::Cursor::new(bytes), length), path)
    }

    fn from_source(source: &ModelBytes, path: &str) -> Result<Self> {
        let head = source.read("the header", 0, source.length.min(4096))?;
        let mut model = match ModelFormat::detect(&head) {
            Some(ModelFormat::Tflite) => tflite::parse(source),
            Some(ModelFormat::Gguf) => gguf::parse(source),
            Some(ModelFormat::Safetensors) => safetensors::parse(source),
            None if head.len() < SHORTEST_HEADER => {
                Err(source.cut_off("the header", 0, SHORTEST_HEADER as u64))
            }
            None if head.starts_with(b"version https://git-lfs") => Err(ModelError::LfsPointer),
            None => Err(ModelError::UnknownFormat),
        }?;
        let path = Text::from(path);
        for (number, subgraph) in (0..).zip(&mut model.subgraphs) {
            for (index, tensor) in (0..).zip(&mut subgraph.tensors) {
                (tensor.path, tensor.subgraph, tensor.index) = (path.clone(), number, index);
            }
        }
        let placed =
            model.tensors().filter_map(|it| Some((it.file_offset?, it.bytes.unwrap_or(0), it)));
        let beyond = placed.filter(|(at, bytes, _)| at.saturating_add(*bytes) > model.file_bytes);
        if let Some((at, bytes, tensor)) = beyond.min_by_key(|&(at, ..)| at) {
            return Err(source.cut_off(&format!("tensor `{}`", tensor.name), at, bytes));
        }
        Ok(model)
    }

    pub fn tensors(&self) -> impl Iterator<Item = &Tensor> + Clone {
        self.subgraphs.iter().flat_map(|subgraph| &subgraph.tensors)
    }

    pub fn mapped(&self) -> impl Iterator<Item = &Tensor> + Clone {
        self.tensors().filter(|tensor| tensor.storage == Storage::Mapped)
    }

    /// In all subgraphs or only one, the commonest first.
    pub fn operators_by_type(&self, only: Option<usize>) -> Vec<(&str, u64)> {
        let mut counts: BTreeMap<&str, u64> = BTreeMap::new();
        let chosen =
            self.subgraphs.iter().enumerate().filter(|it| only.is_none_or(|only| only == it.0));
        for operator in chosen.flat_map(|(_, subgraph)| &subgraph.operators) {
            *counts.entry(&operator.kind).or_default() += 1;
        }
        let mut counts: Vec<_> = counts.into_iter().collect();
        counts.sort_by_key(|&(_, count)| std::cmp::Reverse(count));
        counts
    }
}

/// Data that several tensors share counts once.
pub fn weight_bytes<'a>(tensors: impl Iterator<Item = &'a Tensor>) -> u64 {
    let places: BTreeMap<_, _> =
        tensors.filter_map(|it| it.file_offset.zip(it.bytes.filter(|&bytes| bytes > 0))).collect();
    places.into_values().fold(0, u64::saturating_add)
}

/// `None` if a dimension is unknown, or the product absurd.
fn elements(shape: &[i64]) -> Option<u64> {
    let product =
        shape.iter().try_fold(1u64, |product, &size| product.checked_mul(size.try_into().ok()?));
    product.filter(|&count| count < 1 << 56)
}

/// One line of at most about a hundred characters.
fn excerpt(text: &str) -> String {
    let end = text.char_indices().nth(100).map_or(text.len(), |(at, _)| at);
    text[..end].replace(['\n', '\r'], " ") + if end < text.len() { "…" } else { "" }
}
