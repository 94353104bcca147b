use super::*;
use proptest::prelude::*;

/// One key and one tensor of 64 elements of Q4_0, which are two blocks of 18 bytes.
fn gguf(version: u32, is_big_endian: bool) -> Vec<u8> {
    let number = |value: u64, bytes: usize| match is_big_endian {
        true => value.to_be_bytes()[8 - bytes..].to_vec(),
        false => value.to_le_bytes()[..bytes].to_vec(),
    };
    let count = |value| number(value, if version == 1 { 4 } else { 8 });
    let text = |text: &str| [count(text.len() as u64), text.into()].concat();
    let header = [b"GGUF".to_vec(), number(version.into(), 4), count(1), count(1)];
    let key = [text("general.alignment"), number(4, 4), number(128, 4)];
    let tensor = [text("w"), number(2, 4), count(32), count(2), number(2, 4), number(0, 8)];
    let mut bytes = [header.concat(), key.concat(), tensor.concat()].concat();
    bytes.resize(128 + 36, 0);
    bytes
}

/// One subgraph, in which an ADD turns tensor 0 into tensor 1. Both are the same table, of three floats.
#[rustfmt::skip]
fn tflite() -> Vec<u8> {
    let halves = |low: u32, high: u32| low | high << 16;
    let words = [
        // 0: the root's offset and the mark. 8: a layout for fields 0 to 3. 20: one for none.
        24, u32::from_le_bytes(*b"TFL3"), halves(12, 20), halves(4, 8), halves(12, 16), halves(4, 4),
        // 24: the model. 44: its operator codes, with ADD at 52. 56: its subgraphs.
        16, 3, 12, 20, 180, 1, 4, 32, 1, 4,
        // 64: the subgraph. 84: its tensors. 96: [0]. 104: [1]. 112: its operators.
        56, 16, 24, 28, 32, 2, 72, 68, 1, 0, 1, 1, 1, 4,
        // 120: the operator. 140: [0]. 148: [1]. 160: the tensor. 180: its shape. 220: no text.
        112, 0, 12, 16, 0, 1, 0, 1, 1, 0, 152, 16, 0, 0, 44, 1, 3, 0, 0, 0, 0, 0, 0, 0, 0, 0,
    ];
    words.into_iter().flat_map(u32::to_le_bytes).collect()
}

#[test]
fn gguf_is_read_in_every_version_and_byte_order() {
    for bytes in [gguf(1, false), gguf(2, false), gguf(3, false), gguf(3, true)] {
        let model = Model::parse(bytes.clone(), "").unwrap();
        let tensor = model.tensors().next().unwrap();
        assert_eq!(
            (&*tensor.data_type, tensor.bytes, tensor.file_offset),
            ("Q4_0", Some(36), Some(128))
        );
        assert!((0..bytes.len()).all(|length| Model::parse(bytes[..length].to_vec(), "").is_err()));
    }
}

#[test]
fn a_file_that_is_cut_short_after_it_was_opened_gives_an_error() {
    for bytes in [gguf(3, false), tflite()] {
        let mut file = tempfile::tempfile().unwrap();
        std::io::Write::write_all(&mut file, &bytes).unwrap();
        let source = ModelBytes::new(file.try_clone().unwrap(), bytes.len());
        file.set_len(0).unwrap();
        let error = Model::from_source(&source, "").unwrap_err();
        assert_eq!(error.to_string(), "it was cut short while offset 0 was being read");
    }
}

#[test]
fn an_input_and_an_output_are_alive_together() {
    let subgraph = &Model::parse(tflite(), "").unwrap().subgraphs[0];
    assert_eq!(subgraph.operators[0].kind, "ADD");
    assert_eq!(
        subgraph.arena.map(|it| (it.peak_bytes, it.planned_bytes)),
        Some((24, Some(64 + 12)))
    );
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, rng_seed: proptest::test_runner::RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_damaged_model_is_refused_or_lies_within_its_file(which in 0..3usize, changes in prop::collection::vec((8..230usize, any::<u8>()), 1..4)) {
        let header = br#"{"a":{"dtype":"F16","shape":[2,3],"data_offsets":[0,12]}}"#;
        let safetensors = [&(header.len() as u64).to_le_bytes(), &header[..], &[0; 12]].concat();
        let mut bytes = [gguf(3, false), tflite(), safetensors][which].clone();
        let length = bytes.len();
        changes.into_iter().for_each(|(at, byte)| bytes[at % length] = byte);
        if let Ok(model) = Model::parse(bytes, "") {
            let weights = model.weights_in_order(model.prefill_and_decode()[0]);
            prop_assert!(weights.iter().all(|(_, it)| it.file_offset.unwrap() + it.bytes.unwrap() <= length as u64));
        }
    }
}
