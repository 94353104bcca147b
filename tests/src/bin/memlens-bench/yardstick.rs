//! Cost and time against the stopwatch, on phases of ordinary code. A phase's true cost is its time
//! less that of its twin, which does as much on data that fits L1.
//!
//! A seed splits the phases in two. Look only at `tuning` while changing the model.

use crate::plan::Plan;
use memlens_tests::{Sandbox, have_tools, run as run_command};

const SEED: u64 = 2027;
const PROGRAMS: [(&str, &str, &[&str]); 3] = [
    ("g++", "yardstick/phases.cc", &["-lsqlite3", "-lz"]),
    ("rustc", "yardstick/phases.rs", &[]),
    ("go", "yardstick/phases.go", &[]),
];
/// A cost is right within this ratio of the truth, or this share of the phase's time.
const COST_TOLERANCE: (f64, f64) = (1.3, 0.05);
const TIME_TOLERANCE: f64 = 0.2;
const FIGURES: &str = "select sum(cost_ns) / 1e9 as cost, sum(time_ns) / 1e9 as time from contexts
    where function like '%measured_steps%' and len(string_split(path, 'measured_steps')) = 2";

/// In seconds.
struct Phase {
    native: f64,
    truth: f64,
    cost: f64,
    time: f64,
}

impl Phase {
    fn has_right_cost(&self) -> bool {
        let (ratio, share) = COST_TOLERANCE;
        let is_near = (self.truth / ratio..=self.truth * ratio).contains(&self.cost)
            || (self.cost - self.truth).abs() <= share * self.native;
        is_near && self.cost <= self.native
    }

    fn has_right_time(&self) -> bool {
        (self.time / self.native - 1.0).abs() <= TIME_TOLERANCE
    }
}

pub fn tuning(plan: &Plan) {
    run(plan, false);
}

pub fn held_out(plan: &Plan) {
    run(plan, true);
}

fn run(plan: &Plan, is_held_out: bool) {
    let (sandbox, mut names) = (Sandbox::new(), Vec::new());
    sandbox.memlens(&["calibrate"]).success();
    for (compiler, source, flags) in PROGRAMS.into_iter().filter(|it| have_tools(&[it.0])) {
        let program = sandbox.compile_with(compiler, source, &format!("phases-{compiler}"), flags);
        let listed = sandbox.run(&[&program]).success().stdout;
        let mut own = Vec::from_iter(listed.lines().map(|name| (program.clone(), name.to_owned())));
        own.sort_by_key(|(_, name)| {
            name.bytes().fold(SEED, |hash, byte| {
                (hash ^ u64::from(byte)).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(31)
            })
        });
        names.extend(own.into_iter().skip(is_held_out.into()).step_by(2));
    }
    println!(
        "\nPhases of ordinary code, in ms; * is wrong\n\n  {:24}{:>9}{:>10}{:>9}{:>10}",
        "", "true", "cost ", "native", "time "
    );
    let mut phases = Vec::new();
    for (program, name) in names {
        let phase = measure(&sandbox, &program, &name, plan.runs);
        let [cost, time] = [phase.has_right_cost(), phase.has_right_time()]
            .map(|is_right| if is_right { ' ' } else { '*' });
        let [truth, modelled, native, measured] =
            [phase.truth, phase.cost, phase.native, phase.time].map(|it| it * 1e3);
        println!("  {name:24}{truth:9.0}{modelled:9.0}{cost}{native:9.0}{measured:9.0}{time}");
        phases.push(phase);
    }
    println!();
    let count = |is_right: fn(&Phase) -> bool| phases.iter().filter(|it| is_right(it)).count();
    for (figures, right) in
        [("costs", count(Phase::has_right_cost)), ("times", count(Phase::has_right_time))]
    {
        let verdict = if right * 10 >= phases.len() * 9 { "met" } else { "MISSED" };
        println!("  {verdict:7}{right} of {} {figures} right (≥ 90 %)", phases.len());
    }
}

fn measure(sandbox: &Sandbox, program: &str, name: &str, runs: usize) -> Phase {
    let seconds = |is_hot: bool| {
        let mut command = sandbox.native_command(&[program, name]);
        let command = if is_hot { command.env("HOT", "1") } else { command.env_remove("HOT") };
        run_command(command).success().stdout.trim().parse::<f64>().expect("seconds")
    };
    let recorded = || {
        sandbox.record(&[], &[program, name]).success();
        let row = sandbox.sql(FIGURES).remove(0);
        ["cost", "time"].map(|column| row[column].as_f64().unwrap_or(0.0))
    };
    let mut least = [f64::INFINITY; 4];
    for _ in 0..runs {
        let ([native, hot], [cost, time]) = ([false, true].map(seconds), recorded());
        least
            .iter_mut()
            .zip([native, hot, cost, time])
            .for_each(|(least, it)| *least = least.min(it));
    }
    let [native, hot, cost, time] = least;
    Phase { native, truth: (native - hot).max(0.0), cost, time }
}
