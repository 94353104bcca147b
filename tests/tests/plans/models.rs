//! `memlens model`. The samples' right values are those of their README.

use crate::{json, read_json, refused, safetensors};
use memlens_tests::Sandbox;
use memlens_tests::sample;
use serde_json::{Value, json};

/// Operators, tensors, buffers, constant tensors, their bytes, all buffers' bytes; the commonest operator.
#[rustfmt::skip]
const TFLITE: [(&str, [u64; 6], &str, u64); 9] = [
    ("hello_world_int8", [3, 10, 13, 6, 420, 524], "FULLY_CONNECTED", 3),
    ("person_detect", [31, 89, 90, 57, 218928, 218928], "DEPTHWISE_CONV_2D", 14),
    ("trained_lstm_int8", [4, 27, 25, 15, 9808, 9972], "UNIDIRECTIONAL_SEQUENCE_LSTM", 1),
    ("audio_preprocessor_int8", [22, 43, 46, 18, 2840, 2944], "SignalWindow", 1),
    ("toy_model_with_kv_cache_multi_signature", [194, 292, 295, 90, 746372, 746484], "MUL", 46),
    ("simple_group_norm_op", [12, 22, 25, 6, 44, 79], "STABLEHLO_COMPOSITE", 1),
    ("qwen_fc_blockwise_quantized", [1, 4, 5, 2, 589824, 589824], "FULLY_CONNECTED", 1),
    ("odml_sdpa_composite_mqa", [16, 34, 37, 10, 32868, 32980], "RESHAPE", 6),
    ("multi_subgraphs_while", [5, 18, 20, 4, 16, 32], "WHILE", 1),
];

fn rows(value: &Value) -> impl Iterator<Item = &Value> + Clone {
    value.as_array().unwrap().iter()
}

#[test]
fn tflite_models_have_their_known_counts_and_a_sound_arena() {
    let Some(folder) = sample("models") else { return };
    let sandbox = Sandbox::new();
    for (name, counts, operator, count) in TFLITE {
        let path = format!("{folder}/{name}.tflite");
        let model = json(&sandbox, &["model", &path, "--cmt", "table", "--picture", "model.svg"]);
        let keys =
            ["operators", "tensors", "buffers", "mapped_tensors", "weight_bytes", "buffer_bytes"];
        assert_eq!(keys.map(|key| model["summary"][key].as_u64().unwrap()), counts, "{name}");
        assert!(
            rows(&model["types"]).any(|row| *row == json!({"operator": operator, "count": count})),
            "{name}"
        );

        let span = |it: &Value, from: &str, to: u64| (it[from].as_u64().unwrap(), to);
        let placed = rows(&model["tensors"]).filter(|it| !it["arena_offset"].is_null()).map(|it| {
            let end = it["arena_offset"].as_u64().unwrap() + it["bytes"].as_u64().unwrap();
            (
                &it["subgraph"],
                [
                    span(it, "first_op", it["last_op"].as_u64().unwrap() + 1),
                    span(it, "arena_offset", end),
                ],
            )
        });
        for (subgraph, own) in placed.clone() {
            let meets =
                |other: [(u64, u64); 2]| own.iter().zip(other).all(|(a, b)| a.0 < b.1 && b.0 < a.1);
            assert_eq!(
                placed.clone().filter(|it| it.0 == subgraph && meets(it.1)).count(),
                1,
                "{name}"
            );
        }
        let table = read_json(&sandbox, "table");
        let in_chunks: u64 = rows(&table["weight_chunks"]["DECODE"])
            .map(|it| it["origin_size"].as_u64().unwrap())
            .sum();
        assert_eq!(in_chunks, counts[4], "{name}");
    }
    // Its second convolution reads 48×48×8 bytes and writes 48×48×16, and the input stays.
    let model = json(&sandbox, &["model", &format!("{folder}/person_detect.tflite")]);
    assert_eq!(model["summary"]["arena_peak_bytes"], 48 * 48 * 24 + 96 * 96);
}

#[test]
fn gguf_and_safetensors_give_each_tensors_place() {
    let Some(folder) = sample("models") else { return };
    let sandbox = Sandbox::new();
    for (name, count, bytes, start, largest) in [
        ("all_value_types.gguf", 10, 15480, 1184, json!(["tensor_8", "[9,7,6,8]", 12096])),
        ("multi_layer.safetensors", 9, 16968, 656, json!(["fc1.weight", "[16,256]", 16384])),
    ] {
        sandbox.memlens(&["import", &format!("{folder}/{name}")]).success();
        let sums =
            sandbox.value("select [count(*), sum(bytes)::bigint, min(file_offset)] from tensors");
        assert_eq!(sums, json!([count, bytes, start]));
        let row = &sandbox.sql("select * from tensors order by bytes desc")[0];
        assert_eq!(json!([row["name"], row["shape"], row["bytes"]]), largest);
    }
}

#[test]
fn a_cut_off_model_names_the_offset_and_leaves_no_file() {
    let sandbox = Sandbox::new();
    sandbox.write("model", &safetensors(4, 1000)[..6500]);
    refused(
        &sandbox,
        &["model", "model", "--cmt", "out"],
        &["`layers.2.weight`", "offset 6096", "6500"],
    );
    let Some(folder) = sample("models") else { return };
    for name in ["person_detect.tflite", "simple_group_norm_op.tflite", "all_value_types.gguf"] {
        let bytes = std::fs::read(format!("{folder}/{name}")).unwrap();
        for length in [0, 12, 600, bytes.len() - 60] {
            sandbox.write("model", &bytes[..length]);
            refused(
                &sandbox,
                &["model", "model", "--cmt", "out"],
                &["cut off", &format!("offset {length}")],
            );
        }
    }
}

#[test]
fn a_tensors_name_stays_text_in_the_picture() {
    let sandbox = Sandbox::new();
    let text = String::from_utf8_lossy(&safetensors(2, 64)[8..]).replace("layers.1", "<script>");
    sandbox.write("model", [&4088u64.to_le_bytes(), text.as_bytes()].concat());
    sandbox.memlens(&["model", "model", "--picture", "model.svg"]).success();
    let picture = std::fs::read_to_string(sandbox.path("model.svg")).unwrap();
    assert!(picture.contains("&lt;script&gt;.weight") && !picture.contains("<script"), "{picture}");
}

#[test]
fn the_operators_inside_delegate_nodes_are_counted() {
    let Some(folder) = sample("flash-slim") else { return };
    let sandbox = Sandbox::new();
    sandbox.memlens(&["import", &format!("{folder}/litert/mobileone-raw.csv")]).success();
    let types = json(&sandbox, &["model", "--run", "1", "--view", "delegates"]);
    assert_eq!(rows(&types).map(|row| row["count"].as_u64().unwrap()).sum::<u64>(), 45);
}
