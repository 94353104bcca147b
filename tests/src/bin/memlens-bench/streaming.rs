//! What `memlens prefetch` gains on `layers.c`, and how fast a large model opens.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use memlens_tests::{Sandbox, memlens_binary, run as run_command};
use serde_json::{Value, json};
use std::io::Write;

const LIMIT: &str = "400MiB";
const TOKENS: &str = "6";

/// The seconds of the prefill and of a token, as `layers` prints them.
fn times(stdout: &str) -> [f64; 2] {
    ["TTFT: ", "Avg TBT: "].map(|label| {
        let ms = stdout
            .split_once(label)
            .and_then(|(_, rest)| rest.split(' ').next()?.parse::<f64>().ok());
        ms.expect("layers prints its times") / 1e3
    })
}

pub fn run(plan: &Plan) {
    let sandbox = Sandbox::new();
    let layers = sandbox.compile("layers.c", &[]);
    sandbox.run(&[&layers, "--make", "weights"]).success();
    let command = [&layers, "weights", TOKENS];
    sandbox.record(&["--io", "--cold", "weights"], &command).success();
    let predict = |options: &[&str]| {
        let output =
            sandbox.memlens(&[&["plan", "io", "--format", "json"], options].concat()).success();
        eprint!("{}", output.stderr);
        let rows: Value = serde_json::from_str(&output.stdout).expect("rows");
        ["prefill_ms", "token_ms"]
            .map(|column| rows[1][column].as_f64().expect("a prediction") / 1e3)
    };
    let predicted = [predict(&["-o", "all"]), predict(&["-o", "limited", "--memory", LIMIT])];

    let memlens = memlens_binary().display().to_string();
    let limited = [&memlens, "record", "--source", "none", "--memory", LIMIT, "--"];
    let cases: [(&str, Vec<&str>); 5] = [
        ("cold", vec![]),
        ("warm", vec![]),
        ("planned", vec![&memlens, "prefetch", "all", "--"]),
        ("limit", limited.into()),
        ("limit+plan", [&limited[..], &[&memlens, "prefetch", "limited", "--"]].concat()),
    ];
    let mut least = [[f64::INFINITY; 2]; 5];
    for _ in 0..plan.runs {
        for ((name, prefix), least) in cases.iter().zip(&mut least) {
            if *name != "warm" {
                sandbox.memlens(&["evict", "weights"]).success();
            }
            let found = times(
                &run_command(&mut sandbox.native_command(&[prefix, &command[..]].concat()))
                    .success()
                    .stdout,
            );
            eprintln!("  {name}: {found:.3?} s");
            *least = [least[0].min(found[0]), least[1].min(found[1])];
        }
    }
    let mut table = Table::new(
        "layers.c on 512 MiB; the limit is a cgroup of 400 MiB",
        [("prefill", Milliseconds), ("token", Milliseconds)],
    );
    cases.iter().zip(least).for_each(|((name, _), times)| table.add(name, times));
    table.add("predicted", predicted[0]);
    table.add("in limit", predicted[1]);
    table.print();

    let [cold, warm, planned, plain, streamed] = least;
    let errors = predicted
        .as_flattened()
        .iter()
        .zip([planned, streamed].concat())
        .map(|(a, b)| (a / b - 1.0).abs());
    let columns =
        [("stall removed", Percent), ("decode in limit", Ratio), ("worst prediction", Percent)];
    let mut gains = Table::new("What the plans gain", columns);
    gains.add(
        "layers",
        [
            (cold[0] - planned[0]) / (cold[0] - warm[0]),
            plain[1] / streamed[1],
            errors.fold(0.0, f64::max),
        ],
    );
    gains.print();
    gains.column("stall removed").target_each_at_least(0.7);
    gains.column("decode in limit").target_each_at_least(3.0);
    gains.column("worst prediction").target_each_at_most(0.25);
}

/// The weights are a hole in the file, which takes no disk space.
pub fn large_model(plan: &Plan) {
    const TENSORS: u64 = 2500;
    const BYTES: u64 = 4_000_000;
    let sandbox = Sandbox::new();
    let tensor = |n| {
        (
            format!("layers.{n}.weight"),
            json!({"dtype": "U8", "shape": [BYTES], "data_offsets": [n * BYTES, (n + 1) * BYTES]}),
        )
    };
    let header = (0..TENSORS).map(tensor).collect::<Value>().to_string();
    let mut file = std::fs::File::create(sandbox.path("model")).expect("a file");
    file.write_all(&[&(header.len() as u64).to_le_bytes(), header.as_bytes()].concat())
        .expect("a header");
    file.set_len(8 + header.len() as u64 + TENSORS * BYTES).expect("a sparse file");
    let once = |_| {
        sandbox
            .memlens(&["model", "model", "--cmt", "table", "--picture", "model.svg"])
            .success()
            .elapsed
    };
    let mut table = Table::new("memlens model, with --cmt and --picture", [("time", Milliseconds)]);
    table.add("10 GB", [(0..plan.runs).map(once).min().expect("a run").as_secs_f64()]);
    table.print();
    table.column("time").target_each_at_most(1.0);
}
