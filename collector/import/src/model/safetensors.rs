//! safetensors: the length of a JSON header, the header, then the data.

use super::{
    MOST_DIMENSIONS, Model, ModelError, ModelFormat, Result, Source, Subgraph, elements, excerpt,
};
use memlens_rows::Tensor;
use serde_json::value::RawValue;
use std::collections::BTreeMap;

/// The format's own limit.
const LARGEST_HEADER: u64 = 100_000_000;

#[derive(serde::Deserialize)]
struct Entry {
    dtype: String,
    shape: Vec<i64>,
    data_offsets: (u64, u64),
}

pub fn parse(source: &Source) -> Result<Model> {
    let mut length = [0; 8];
    source.fill("the header", 0, &mut length)?;
    let length = u64::from_le_bytes(length);
    if length > LARGEST_HEADER {
        return Err(ModelError(format!(
            "offset 0 claims a header of {length} bytes; the limit is {LARGEST_HEADER}"
        )));
    }
    let start = 8 + length;
    let header = source.read("the header", 8, length as usize)?;
    let entries: BTreeMap<String, &RawValue> =
        serde_json::from_slice(&header).map_err(|cause| {
            ModelError(format!("the header at offset 8 is not a JSON object: {cause}"))
        })?;
    let (mut tensors, mut metadata) =
        (Vec::new(), vec![("data_offset".to_owned(), start.to_string())]);
    for (name, entry) in entries {
        if name == "__metadata__" {
            let pairs: BTreeMap<String, String> =
                serde_json::from_str(entry.get()).unwrap_or_default();
            metadata.extend(pairs.into_iter().map(|(key, value)| (key, excerpt(&value))));
            continue;
        }
        let damaged =
            |cause: String| ModelError(format!("tensor `{}` is damaged: {cause}", excerpt(&name)));
        let Entry { dtype, shape, data_offsets: (from, to) } =
            serde_json::from_str(entry.get()).map_err(|cause| damaged(cause.to_string()))?;
        let count = elements(&shape).filter(|_| shape.len() <= MOST_DIMENSIONS);
        let fits = |size: &u64| {
            count.is_some_and(|count| {
                bits(&dtype).is_none_or(|bits| (count * bits).div_ceil(8) == *size)
            })
        };
        let size = to.checked_sub(from).filter(fits);
        let size = size.ok_or_else(|| {
            damaged(format!("its shape does not fit the data from offset {from} to {to}"))
        })?;
        let file_offset = Some(from.saturating_add(start));
        tensors.push(Tensor {
            name,
            shape,
            data_type: dtype,
            bytes: Some(size),
            file_offset,
            ..Tensor::default()
        });
    }
    tensors.sort_by_key(|tensor| tensor.file_offset);
    let subgraphs = vec![Subgraph { tensors, ..Subgraph::default() }];
    Ok(Model {
        format: ModelFormat::Safetensors,
        file_bytes: source.length as u64,
        subgraphs,
        metadata,
    })
}

/// A type's name has its bits, as in `BF16` and `F8_E4M3`.
fn bits(name: &str) -> Option<u64> {
    let digits = name.split('_').next()?.trim_start_matches(char::is_alphabetic);
    digits.parse().ok().filter(|&bits| bits <= 128)
}
