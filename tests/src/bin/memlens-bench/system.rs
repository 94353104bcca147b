//! What `--io --system` costs a program that runs natively, and whether it sees all that happens.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use memlens_tests::{Output, Sandbox};

const WEIGHTS_MIB: u64 = 512;
const TOKENS: f64 = 4.0;
const FAULTS_PER_SECOND: u64 = 200_000;
const OPTIONS: [&str; 4] = ["--source", "none", "--io", "--system"];

fn number_after(output: &Output, label: &str) -> f64 {
    let rest = output.stdout.split(label).nth(1).and_then(|rest| rest.split_whitespace().next());
    rest.and_then(|word| word.parse().ok()).expect("the program prints it")
}

/// The seconds of prefill and decode, by the program's own clock.
fn own_time(output: &Output) -> f64 {
    (number_after(output, "TTFT:") + TOKENS * number_after(output, "Avg TBT:")) / 1e3
}

fn error(actual: u64, expected: u64) -> f64 {
    actual.abs_diff(expected) as f64 / expected as f64
}

pub fn run(plan: &Plan) {
    let sandbox = Sandbox::new();
    let (layers, weights) = (sandbox.compile("layers.c", &[]), sandbox.path("weights.bin"));
    sandbox.run(&[&layers, "--make", &weights, &WEIGHTS_MIB.to_string()]).success();
    let command = [&*layers, &weights, &TOKENS.to_string()];

    let title = "layers.c with --source none --io --system, by its own clock; and what the recorder\n\
                 adds before and after it, the idle baseline included";
    let mut speed =
        Table::new(title, [("native", Seconds), ("recorded", Ratio), ("around it", Seconds)]);
    for (name, is_cold) in [("warm", false), ("cold", true)] {
        let prepare = || is_cold.then(|| sandbox.memlens(&["evict", &weights]).success());
        let mut least = [f64::INFINITY; 3];
        for _ in 0..plan.runs {
            prepare();
            let native = own_time(&sandbox.run(&command).success());
            prepare();
            let output = sandbox.record(&OPTIONS, &command).success();
            let times =
                [native, own_time(&output), output.elapsed.as_secs_f64() - own_time(&output)];
            least = std::array::from_fn(|index| least[index].min(times[index]));
        }
        speed.add(name, [least[0], least[1] / least[0], least[2]]);
    }
    speed.print();
    speed.column("recorded").target_each_at_most(1.05);

    let mut errors = Table::new(
        "Errors: of the last cold run, and at 200,000 faults a second",
        [("error", Percent)],
    );
    let read =
        |phase| sandbox.number(&format!("select read_bytes from phases where name = '{phase}'"));
    let faults =
        |condition: &str| sandbox.number(&format!("select count(*) from faults where {condition}"));
    let in_file = format!("path = '{weights}'");
    let on_line = faults(&format!("{in_file} and {}", sandbox.at("layers.c", "weights")));
    errors.add("prefill reads the file", [error(read("Prefill"), WEIGHTS_MIB << 20)]);
    errors.add("decode reads nothing", [read("Decode") as f64 / (WEIGHTS_MIB << 20) as f64]);
    errors.add("faults on @weights", [error(on_line, faults(&in_file))]);
    errors.add(
        "faults, by getrusage",
        [error(
            faults("true"),
            faults("true") + sandbox.stat("unreported_faults") + sandbox.stat("lost_events"),
        )],
    );

    let storm = [&*sandbox.compile("system/faults.c", &[]), "rate", &FAULTS_PER_SECOND.to_string()];
    let counted = number_after(&sandbox.record(&OPTIONS, &storm).success(), "faults ");
    let rate = counted * 1e9 / sandbox.number("select arg_max(wall_ns, id) from runs") as f64;
    errors.add("storm, by getrusage", [error(faults("true"), counted as u64)]);
    errors.print();
    errors.column("error").target_each_at_most(0.01);
    println!(
        "The storm took {rate:.0} faults a second and lost {} events (target: 0).",
        sandbox.stat("lost_events")
    );
}
