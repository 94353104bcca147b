//! A model's weights as Flash-SLiM's chunk table, which `memlens plan io --cmt` reads.

use memlens_import::model::Model;
use memlens_plan::streaming::{Chunk, ChunkTable, table_json};
use memlens_rows::Tensor;
use std::collections::HashMap;

/// A chunk for each weight that an operator uses, or `None` if there is none. Both modes give the
/// same weight the same number. `only` is the one subgraph to take for both.
pub fn export(model: &Model, path: &str, only: Option<usize>) -> Option<String> {
    let mut numbers = HashMap::new();
    let mut chunk = |(_, tensor): (usize, &Tensor)| {
        let (offset, next) = (tensor.file_offset?, numbers.len() as u64);
        let (index, id) = *numbers.entry(offset).or_insert((next, tensor.index.into()));
        Some(Chunk::of_range(index, id, offset, tensor.bytes?))
    };
    let subgraphs = only.map_or(model.prefill_and_decode(), |number| [number; 2]);
    let modes: [Vec<_>; 2] =
        subgraphs.map(|it| model.weights_in_order(it).into_iter().filter_map(&mut chunk).collect());
    let metadata = [("model".to_owned(), path.into())].into_iter().collect();
    let has_chunks = modes.iter().any(|chunks| !chunks.is_empty());
    has_chunks.then(|| format!("{:#}\n", table_json(&ChunkTable { metadata, modes })))
}
