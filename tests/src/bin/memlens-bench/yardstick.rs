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
/// Contexts have no intervals, so each takes that of its function, in proportion.
const FIGURES: &str = "select sum(c.cost_ns) filter (is_top) / 1e9 as cost,
        sum(c.time_ns) filter (is_top) / 1e9 as time,
        sum(self_cost_ns * coalesce(low, 1)) / 1e9 as low, sum(self_cost_ns * coalesce(high, 1)) / 1e9 as high
    from (select *, function like '%measured_steps%' and len(string_split(path, 'measured_steps')) = 2 as is_top
        from contexts where path like '%measured_steps%') c
    left join (select function, sum(cost_low_ns) / sum(cost_ns) as low, sum(cost_high_ns) / sum(cost_ns) as high
        from functions where cost_ns > 0 group by function) using (function)";

/// In seconds.
struct Phase {
    native: f64,
    truth: f64,
    cost: f64,
    time: f64,
    interval: [f64; 2],
}

impl Phase {
    fn has_right_cost(&self) -> bool {
        let (ratio, share) = COST_TOLERANCE;
        let is_near = (self.truth / ratio..=self.truth * ratio).contains(&self.cost)
            || (self.cost - self.truth).abs() <= share * self.native;
        is_near && self.cost <= self.native
    }

    /// A true cost that is within the tolerance of nothing is mostly the stopwatch's noise.
    fn has_right_interval(&self) -> bool {
        let slack = if self.truth < COST_TOLERANCE.1 * self.native { self.truth } else { 0.0 };
        (self.interval[0] - slack..=self.interval[1] + slack).contains(&self.truth)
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
        "\nPhases of ordinary code, in ms; * is wrong\n\n  {:24}{:>9}{:>10}{:>16}{:>9}{:>10}",
        "", "true", "cost ", "interval ", "native", "time "
    );
    let mut phases = Vec::new();
    for (program, name) in names {
        let phase = measure(&sandbox, &program, &name, plan.runs);
        let [cost, interval, time] =
            [phase.has_right_cost(), phase.has_right_interval(), phase.has_right_time()]
                .map(|is_right| if is_right { ' ' } else { '*' });
        let [truth, modelled, native, measured] =
            [phase.truth, phase.cost, phase.native, phase.time].map(|it| it * 1e3);
        let [low, high] = phase.interval.map(|it| it * 1e3);
        println!(
            "  {name:24}{truth:9.0}{modelled:9.0}{cost}{low:8.0} –{high:5.0}{interval}{native:9.0}{measured:9.0}{time}"
        );
        phases.push(phase);
    }
    println!();
    let count = |is_right: fn(&Phase) -> bool| phases.iter().filter(|it| is_right(it)).count();
    for (figures, right) in [
        ("costs", count(Phase::has_right_cost)),
        ("intervals", count(Phase::has_right_interval)),
        ("times", count(Phase::has_right_time)),
    ] {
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
        ["cost", "time", "low", "high"].map(|column| row[column].as_f64().unwrap_or(0.0))
    };
    let (mut native, mut hot, mut quickest) = (f64::INFINITY, f64::INFINITY, [f64::INFINITY; 4]);
    for _ in 0..runs {
        (native, hot) = (native.min(seconds(false)), hot.min(seconds(true)));
        quickest = std::cmp::min_by(quickest, recorded(), |a, b| a[1].total_cmp(&b[1]));
    }
    let [cost, time, low, high] = quickest;
    Phase { native, truth: (native - hot).max(0.0), cost, time, interval: [low, high] }
}
