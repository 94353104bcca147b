//! safetensors: the length of a JSON header, the header, then the data.

use super::{
    MAX_DIMENSIONS, Model, ModelBytes, ModelError, ModelFormat, Result, Subgraph, elements, excerpt,
};
use memlens_rows::Tensor;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// The format's own limit.
const MAX_HEADER_BYTES: u64 = 100_000_000;

#[derive(serde::Deserialize)]
struct TensorEntry {
    dtype: String,
    shape: Vec<i64>,
    data_offsets: (u64, u64),
}

pub fn parse(source: &ModelBytes) -> Result<Model> {
    let mut length = [0; 8];
    source.fill("the header", 0, &mut length)?;
    let length = u64::from_le_bytes(length);
    if length > MAX_HEADER_BYTES {
        return Err(ModelError::HeaderTooLarge { length, limit: MAX_HEADER_BYTES });
    }
    let start = 8 + length;
    let header = source.read("the header", 8, length as usize)?;
    let entries: BTreeMap<String, &RawValue> =
        serde_json::from_slice(&header).map_err(ModelError::HeaderNotJson)?;
    let (mut tensors, mut metadata) =
        (Vec::new(), vec![("data_offset".to_owned(), start.to_string())]);
    for (name, entry) in entries {
        if name == "__metadata__" {
            let pairs: BTreeMap<String, String> =
                serde_json::from_str(entry.get()).unwrap_or_default();
            metadata.extend(pairs.into_iter().map(|(key, value)| (key, excerpt(&value))));
            continue;
        }
        let damaged = |cause| ModelError::DamagedTensor(excerpt(&name), cause);
        let TensorEntry { dtype: data_type, shape, data_offsets: (from, to) } =
            serde_json::from_str(entry.get()).map_err(damaged)?;
        let count = elements(&shape).filter(|_| shape.len() <= MAX_DIMENSIONS);
        let fits =
            |count: u64, bytes| bits(&data_type).is_none_or(|it| (count * it).div_ceil(8) == bytes);
        let bytes = to.checked_sub(from).filter(|&bytes| count.is_some_and(|it| fits(it, bytes)));
        if bytes.is_none() {
            return Err(ModelError::ShapeMismatch { name: excerpt(&name), from, to });
        }
        let file_offset = Some(from.saturating_add(start));
        tensors.push(Tensor { name, shape, data_type, bytes, file_offset, ..Tensor::default() });
    }
    tensors.sort_by_key(|tensor| tensor.file_offset);
    let subgraphs = vec![Subgraph { tensors, ..Subgraph::default() }];
    let file_bytes = source.length as u64;
    Ok(Model { format: ModelFormat::Safetensors, file_bytes, subgraphs, metadata })
}

/// A type's name has its bits, as in `BF16` and `F8_E4M3`.
fn bits(name: &str) -> Option<u64> {
    let digits = name.split('_').next()?.trim_start_matches(char::is_alphabetic);
    digits.parse().ok().filter(|&bits| bits <= 128)
}
