//! Weight streaming, read plans and models.

mod chunks;
mod models;
mod reads;

use memlens_tests::Sandbox;
use serde_json::Value;

#[track_caller]
fn json(sandbox: &Sandbox, arguments: &[&str]) -> Value {
    let output = sandbox.memlens(&[arguments, &["--format", "json"]].concat()).success();
    serde_json::from_str(&output.stdout).expect("JSON")
}

fn read_json(sandbox: &Sandbox, name: &str) -> Value {
    serde_json::from_slice(&std::fs::read(sandbox.path(name)).unwrap()).unwrap()
}

/// The command must fail, say all these words, and leave no file `out`.
#[track_caller]
fn refused(sandbox: &Sandbox, arguments: &[&str], words: &[&str]) {
    let output = sandbox.memlens(arguments).exits(1);
    assert!(
        words.iter().all(|word| output.stderr.contains(word)),
        "expected {words:?} in {output}"
    );
    assert!(!sandbox.root().join("out").exists(), "{output}");
}

/// A safetensors file of `count` tensors `layers.N.weight`, whose header fills its first page.
fn safetensors(count: usize, bytes: usize) -> Vec<u8> {
    let tensor = |n: usize| {
        let entry = serde_json::json!({"dtype": "U8", "shape": [bytes], "data_offsets": [n * bytes, (n + 1) * bytes]});
        (format!("layers.{n}.weight"), entry)
    };
    let header = format!("{:4088}", (0..count).map(tensor).collect::<Value>().to_string());
    assert_eq!(header.len(), 4088);
    [&4088u64.to_le_bytes(), header.as_bytes(), &vec![7; count * bytes]].concat()
}
