//! Why a model cannot be read. Each cause names the offset or the tensor.

use std::io;

pub type Result<T> = std::result::Result<T, ModelError>;

#[derive(Debug, thiserror::Error)]
pub enum ModelError {
    #[error("{}: {cause}", path.display())]
    InFile { path: std::path::PathBuf, cause: Box<ModelError> },
    #[error(transparent)]
    Open(#[from] io::Error),
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is a Git LFS pointer, not the model. Run `git lfs pull`")]
    LfsPointer,
    #[error("the bytes at offset 0 are not those of a TFLite, GGUF or safetensors model")]
    UnknownFormat,
    #[error("cannot read offset {0}: {1}")]
    Read(usize, io::Error),
    #[error("it was cut short while offset {0} was being read")]
    Shrunk(usize),
    #[error(
        "it is cut off or damaged: {what} needs {bytes} bytes at offset {at}, but the file ends at offset {length}"
    )]
    CutOff { what: String, at: u64, bytes: u64, length: usize },
    #[error("at offset {at}, its structure passes the limit of {limit} bytes")]
    StructureTooLarge { at: usize, limit: usize },
    #[error("the table at offset {0} is damaged")]
    DamagedTable(usize),
    #[error("the table at offset {at} names {what} {number}, but there are only {count}")]
    NoSuchIndex { at: usize, what: &'static str, number: u32, count: usize },
    #[error("the tensor at offset {at} has more than {limit} dimensions")]
    TooManyDimensions { at: usize, limit: usize },
    #[error("offset 4 has GGUF version {0}; versions 1 to 3 are known")]
    GgufVersion(u64),
    #[error("offset 8 claims {tensors} tensors and {keys} keys; the limit is {limit}")]
    TooManyTensors { tensors: u64, keys: u64, limit: u64 },
    #[error("`general.alignment` is {0}")]
    Alignment(String),
    #[error("the value at offset {at} has the unknown type {kind}, or is nested too deep")]
    ValueType { at: usize, kind: u64 },
    #[error("tensor `{name}`, described at offset {at}, has an impossible shape")]
    ImpossibleShape { name: String, at: usize },
    #[error("offset 0 claims a header of {length} bytes; the limit is {limit}")]
    HeaderTooLarge { length: u64, limit: u64 },
    #[error("the header at offset 8 is not a JSON object: {0}")]
    HeaderNotJson(serde_json::Error),
    #[error("tensor `{0}` is damaged: {1}")]
    DamagedTensor(String, serde_json::Error),
    #[error(
        "tensor `{name}` is damaged: its shape does not fit the data from offset {from} to {to}"
    )]
    ShapeMismatch { name: String, from: u64, to: u64 },
}
