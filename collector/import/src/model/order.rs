//! The order in which a model uses its weights.

use super::{Model, ModelFormat};
use memlens_rows::{Storage, Tensor};
use rustc_hash::FxHashSet;

/// Parts of names, in the order in which a transformer's layer uses them.
#[rustfmt::skip]
const ROLES: [&[&str]; 9] = [
    &["attn_norm", "input_layernorm", "ln_1"],
    &["attn_q", "q_proj", "query", "c_attn"],
    &["attn_k", "k_proj", "key"],
    &["attn_v", "v_proj", "value"],
    &["attn", "attention.output"],
    &["ffn_norm", "post_attention", "pre_feedforward", "ln_2"],
    &["ffn_gate", "gate_proj", "c_fc", "fc1", "intermediate"],
    &["ffn_up", "up_proj"],
    &["ffn_down", "down_proj", "c_proj", "fc2"],
];

impl Model {
    /// The subgraphs that no operator calls.
    pub fn entry_points(&self) -> Vec<usize> {
        let called: FxHashSet<_> =
            self.subgraphs.iter().flat_map(|it| &it.operators).flat_map(|it| &it.calls).collect();
        (0..self.subgraphs.len())
            .filter(|&number| number == 0 || !called.contains(&(number as u32)))
            .collect()
    }

    /// The subgraphs for prefill and for decode, by their names. Else the first is both.
    pub fn prefill_and_decode(&self) -> [usize; 2] {
        let entries = self.entry_points();
        let named = |word: &str| {
            entries.iter().copied().find(|&number| {
                let subgraph = &self.subgraphs[number];
                let mut names = subgraph.signature.iter().chain(&subgraph.name);
                names.any(|name| name.to_lowercase().contains(word))
            })
        };
        let (prefill, decode) = (named("prefill"), named("decode"));
        [prefill.or(decode), decode.or(prefill)].map(|found| found.unwrap_or(0))
    }

    /// Each piece of the file once, at its first use, with the number of the subgraph's operator
    /// that uses it. A format without a graph is put in the order that its names suggest.
    pub fn weights_in_order(&self, subgraph: usize) -> Vec<(usize, &Tensor)> {
        let Some(top) = self.subgraphs.get(subgraph) else { return Vec::new() };
        let mut used = Vec::new();
        if self.format == ModelFormat::Tflite {
            let mut visited = FxHashSet::from_iter([subgraph as u32]);
            for (step, operator) in top.operators.iter().enumerate() {
                let mut pending = vec![(top, operator)];
                while let Some((graph, operator)) = pending.pop() {
                    let inputs = operator.inputs.iter().map(|&it| &graph.tensors[it as usize]);
                    used.extend(inputs.map(|tensor| (step, tensor)));
                    for &called in operator.calls.iter().rev().filter(|&&it| visited.insert(it)) {
                        let inner = &self.subgraphs[called as usize];
                        pending.extend(inner.operators.iter().rev().map(|it| (inner, it)));
                    }
                }
            }
        } else {
            let has_head = top.tensors.iter().any(|it| it.name == "output.weight");
            let mut tensors: Vec<_> = top.tensors.iter().collect();
            tensors.sort_by_cached_key(|it| (rank(&it.name, has_head), it.file_offset));
            used.extend(tensors.into_iter().enumerate());
        }
        let mut seen = FxHashSet::default();
        used.retain(|(_, it)| {
            it.storage == Storage::Mapped && it.bytes > Some(0) && seen.insert(it.file_offset)
        });
        used
    }
}

/// Embeddings, then layers by number, then the rest. Without an output matrix of its own, a GGUF
/// model reads all of its embeddings at the end.
fn rank(name: &str, has_head: bool) -> (u8, bool, u64, usize) {
    let layer = name.split('.').find_map(|part| part.parse().ok());
    let has = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let stage = match layer {
        Some(_) => 1,
        None if name == "token_embd.weight" && !has_head => 3,
        None if has(&["embed", "embd", "wte", "wpe", "rope"]) => 0,
        None if has(&["lm_head", "output.weight"]) => 3,
        None => 2,
    };
    let role = ROLES.iter().position(|words| has(words)).filter(|_| layer.is_some());
    (stage, name.contains("decoder"), layer.unwrap_or(0), role.unwrap_or(ROLES.len()))
}
