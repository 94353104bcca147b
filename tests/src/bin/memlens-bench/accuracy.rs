//! `cost_ns` against the stopwatch: a kernel's true cost is its time minus its time with `HOT=1`.

use crate::plan::Plan;
use memlens_tests::{Sandbox, have_tools, run as run_command};

const PROGRAMS: [&str; 2] = ["kernels.c", "analysis/costs.c"];

/// In seconds.
struct Kernel {
    name: String,
    truth: f64,
    /// With the system's figures, and after `memlens calibrate`.
    costs: [f64; 2],
    /// The time of all kernels of its program.
    total: f64,
    misses: f64,
}

impl Kernel {
    fn is_right(&self, which: usize) -> bool {
        let cost = self.costs[which];
        (self.truth / 1.5..=self.truth * 1.5).contains(&cost)
            || (cost - self.truth).abs() <= self.total * 0.02
    }
}

pub fn run(plan: &Plan) {
    if !have_tools(&["gcc", "valgrind"]) {
        return;
    }
    let kernels: Vec<Kernel> =
        PROGRAMS.iter().flat_map(|source| measure(source, plan.runs)).collect();
    println!(
        "\nMemory cost in ms; * is neither within 1.5× nor within 2 % of the program's time\n"
    );
    println!(
        "  {:18}{:>9}{:>14}{:>13}{:>23}",
        "", "true", "uncalibrated", "calibrated", "Cachegrind LL misses"
    );
    for kernel in &kernels {
        let [plain, calibrated] = [0, 1].map(|which| {
            format!(
                "{:.1}{}",
                kernel.costs[which] * 1e3,
                if kernel.is_right(which) { ' ' } else { '*' }
            )
        });
        println!(
            "  {:18}{:9.1}{plain:>15}{calibrated:>13}{:22}",
            kernel.name,
            kernel.truth * 1e3,
            kernel.misses
        );
    }
    let correlation = |of: &dyn Fn(&Kernel) -> f64| {
        rank_correlation(
            &kernels.iter().map(|kernel| (kernel.truth, of(kernel))).collect::<Vec<_>>(),
        )
    };
    println!();
    for (which, label) in ["uncalibrated", "calibrated"].into_iter().enumerate() {
        let right = kernels.iter().filter(|kernel| kernel.is_right(which)).count();
        let ranks = correlation(&|kernel| kernel.costs[which]);
        let verdict =
            if right * 10 >= kernels.len() * 9 && ranks >= 0.9 { "met" } else { "MISSED" };
        println!(
            "  {verdict:7}{label}: {right} of {} right (≥ 90 %), rank correlation {ranks:.2} (≥ 0.9)",
            kernels.len()
        );
    }
    println!(
        "  {:7}Cachegrind's misses: rank correlation {:.2}",
        "",
        correlation(&|kernel| kernel.misses)
    );
}

fn measure(source: &str, runs: usize) -> Vec<Kernel> {
    let sandbox = Sandbox::new();
    let program = sandbox.compile(source, &["-fno-tree-vectorize", "-gdwarf-4"]);
    let times = least(runs, || printed_times(sandbox.command(&program).env_remove("HOT")));
    let hot = least(runs, || printed_times(sandbox.command(&program).env("HOT", "1")));
    let costs = || {
        sandbox.record(&[], &[&program]).success();
        let cost = |name| {
            sandbox.number(&format!(
                "select sum(cost_ns)::bigint from functions where function = '{name}'"
            ))
        };
        times.iter().map(|(name, _)| (name.clone(), cost(name) as f64 / 1e9)).collect()
    };
    let plain = least(runs, costs);
    sandbox.memlens(&["calibrate"]).success();
    let calibrated = least(runs, costs);
    let misses = sandbox.cachegrind_misses(&["--LL=33554432,16,64"], &[&program]);
    let kernel = |(at, (name, time)): (usize, &(String, f64))| Kernel {
        name: name.clone(),
        truth: (time - hot[at].1).max(0.0),
        costs: [plain[at].1, calibrated[at].1],
        total: times.iter().map(|(_, time)| time).sum(),
        misses: misses.get(name).map_or(0.0, |misses| misses[1] as f64),
    };
    times.iter().enumerate().map(kernel).collect()
}

fn printed_times(command: &mut std::process::Command) -> Vec<(String, f64)> {
    let parse = |line: &str| {
        let (name, seconds) = line.split_once(' ').expect("a name and a time");
        (name.to_owned(), seconds.parse().expect("seconds"))
    };
    run_command(command).success().stdout.lines().map(parse).collect()
}

/// Each kernel's least value in so many runs.
fn least(runs: usize, run: impl Fn() -> Vec<(String, f64)>) -> Vec<(String, f64)> {
    let mut least = run();
    for _ in 1..runs {
        for (kept, (_, value)) in least.iter_mut().zip(run()) {
            kept.1 = kept.1.min(value);
        }
    }
    least
}

/// Spearman's, with ties given their mean rank.
fn rank_correlation(pairs: &[(f64, f64)]) -> f64 {
    // Twice the distance of the rank from the middle.
    let rank = |value: f64, side: fn(&(f64, f64)) -> f64| {
        pairs.iter().map(|pair| f64::from(value.total_cmp(&side(pair)) as i8)).sum::<f64>()
    };
    let ranks: Vec<_> = pairs.iter().map(|&(a, b)| (rank(a, |p| p.0), rank(b, |p| p.1))).collect();
    let sum = |product: fn(&(f64, f64)) -> f64| ranks.iter().map(product).sum::<f64>();
    sum(|(a, b)| a * b) / (sum(|(a, _)| a * a) * sum(|(_, b)| b * b)).sqrt()
}

#[cfg(test)]
mod tests {
    #[test]
    fn one_swap_among_four_ranks() {
        // 1 - 6 * (1 + 1) / (4 * 15)
        let pairs = [(1.0, 10.0), (2.0, 300.0), (3.0, 20.0), (4.0, 4000.0)];
        assert!((super::rank_correlation(&pairs) - 0.8).abs() < 1e-9);
    }
}
