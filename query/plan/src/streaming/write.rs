//! Writes tables and plans as Flash-SLiM's own tools do.

use super::setting::{Plan, Setting, size, time};
use super::table::{Chunk, ChunkTable, Mode};
use serde_json::{Map, Value, json};

pub fn table_json(table: &ChunkTable) -> Value {
    let by_mode = |of: &dyn Fn(Mode) -> Value| -> Map<_, _> {
        let used = Mode::ALL.into_iter().filter(|&mode| !table.chunks(mode).is_empty());
        used.map(|mode| (mode.name().to_owned(), of(mode))).collect()
    };
    let mut metadata = Value::Object(table.metadata.clone());
    metadata["version"] =
        table.metadata.get("version").filter(|it| it.is_string()).cloned().unwrap_or(json!("1.0"));
    metadata["max_aligned_size"] =
        json!(table.modes.iter().flatten().map(|it| it.aligned_size).max());
    metadata["weight_chunk_buffer_size"] =
        json!(table.buffer_bytes().unwrap_or(table.largest_pair().1));
    metadata["chunk_count_by_mode"] = by_mode(&|mode| json!(table.chunks(mode).len())).into();
    metadata["total_aligned_size_by_mode"] =
        by_mode(&|mode| json!(size(table.chunks(mode)))).into();
    let chunks =
        by_mode(&|mode| table.chunks(mode).iter().map(|it| chunk_json(mode, it)).collect());
    json!({ "metadata": metadata, "weight_chunks": chunks })
}

fn chunk_json(mode: Mode, chunk: &Chunk) -> Value {
    let mut entry = json!(chunk);
    entry["prefetch_mode"] = json!(mode as u8);
    entry["prefetch_mode_str"] = json!(mode.name());
    entry
}

/// The runtime ignores the keys that say what is resident.
pub fn plan_json(table: &ChunkTable, plan: &Plan, setting: &Setting) -> Value {
    let mut root = table_json(table);
    root["metadata"]["weight_chunk_buffer_size"] = json!(setting.buffer);
    root["metadata"]["prefetch_plan_version"] = json!("1.0");
    root["metadata"]["bandwidth_bytes_per_s"] = json!(setting.bytes_per_second.round() as u64);
    for mode in Mode::ALL {
        for (number, group) in plan.groups[mode as usize].iter().enumerate() {
            let chunks = &table.chunks(mode)[group.clone()];
            let entry = &mut root["prefetch_plan"][mode.name()][number.to_string()];
            *entry = json!({
                "chunk_count": chunks.len(),
                "total_aligned_size": size(chunks),
                "total_origin_size": chunks.iter().map(|chunk| chunk.origin_size).sum::<u64>(),
                "chunk_indices": chunks.iter().map(|chunk| chunk.index).collect::<Vec<_>>(),
                "start_origin_offset": chunks[0].origin_offset,
                "total_avg_compute_time": time(chunks),
                "estimated_io_time_ms": setting.read_ms(size(chunks)),
            });
            if mode == Mode::Decode && plan.is_resident(group) {
                entry["resident"] = json!(true);
            }
            for (at, chunk) in group.clone().zip(chunks) {
                let entry = &mut root["weight_chunks"][mode.name()][at];
                entry["avg_compute_time"] = json!(chunk.compute_ms);
                entry["io_order"] = json!(number);
            }
        }
    }
    let metadata = root["metadata"].as_object_mut().expect("the table has metadata");
    metadata.retain(|key, _| !["memory_bytes", "resident_bytes"].contains(&key.as_str()));
    if let Some(memory) = setting.memory {
        let kept =
            table.chunks(Mode::Decode).iter().zip(&plan.resident).filter(|it| *it.1).map(|it| it.0);
        root["metadata"]["memory_bytes"] = json!(memory);
        root["metadata"]["resident_bytes"] =
            json!(kept.clone().map(|chunk| chunk.aligned_size).sum::<u64>());
        root["resident_chunks"] = kept.map(|chunk| chunk.index).collect();
    }
    root
}
