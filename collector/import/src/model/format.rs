//! A model's tensors, for SQL.

use crate::model::{Model, ModelFormat};
use crate::{Format, Input, Reader, Result, Rows};
use memlens_rows::Batch;

pub static FORMAT: Format = Format {
    name: "model",
    title: "TFLite, GGUF and safetensors models",
    detect: |head| ModelFormat::detect(head.bytes).is_some(),
    reader: Reader::Alone(read),
};

/// A compressed or piped model cannot be read in parts, and is held in memory.
const MAX_STREAM_BYTES: u64 = 256 << 20;

fn read(input: &mut Input, rows: &mut Rows<'_>) -> Result<()> {
    let model = match input.path().filter(|path| ModelFormat::begins(path)) {
        Some(path) => Model::read(path),
        None => Model::parse(input.read_all(MAX_STREAM_BYTES)?, &input.name),
    };
    let model = model.map_err(|cause| input.error(cause))?;
    model.subgraphs.iter().try_for_each(|it| rows.store_only(Batch::Tensors(&it.tensors)))
}
