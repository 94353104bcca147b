//! Times programs alone, under memlens and under Cachegrind, and prints each figure beside its target.

mod accuracy;
mod allocations;
mod analysis;
mod callers;
mod editor;
mod estimates;
mod fleet;
mod growth;
mod html;
mod import;
mod latency;
mod light;
mod overhead;
mod perf;
mod plan;
mod prefetch;
mod profile;
mod regressions;
mod streaming;
mod system;
mod table;
mod timing;
mod twins;
mod workloads;
mod yardstick;

use memlens_tests::memory;
use plan::Plan;
use std::process::ExitCode;

pub struct Section {
    name: &'static str,
    about: &'static str,
    run: fn(&Plan),
}

const SECTIONS: &[Section] = &[
    Section { name: "overhead", about: "default and --light modes", run: overhead::compiled },
    Section { name: "exact", about: "--exact against Cachegrind", run: overhead::exact },
    Section { name: "allocations", about: "programs that mostly allocate", run: allocations::run },
    Section { name: "jit", about: "Node and Java", run: overhead::just_in_time },
    Section { name: "startup", about: "record -- true", run: latency::startup },
    Section { name: "patch", about: "the gain of prefetch patches", run: prefetch::run },
    Section { name: "streaming", about: "the gain of read plans", run: streaming::run },
    Section { name: "model", about: "how fast a large model opens", run: streaming::large_model },
    Section { name: "report", about: "how long a report takes", run: latency::report },
    Section { name: "html", about: "the HTML report of a million zones", run: html::run },
    Section { name: "hover", about: "how long a hover takes", run: latency::hover },
    Section { name: "editor", about: "the LSP on 200,000 lines", run: editor::run },
    Section { name: "import", about: "importing and capturing zones", run: import::speed },
    Section { name: "import-2gb", about: "traces ten times larger", run: import::growth },
    Section { name: "light", about: "--light on runs of 10 s", run: light::run },
    Section { name: "system", about: "--io and --system on layers.c", run: system::run },
    Section { name: "growth", about: "a run ten times longer", run: growth::run },
    Section { name: "fleet", about: "a billion accesses in 4 GB", run: fleet::run },
    Section { name: "perf", about: "importing perf's files", run: perf::run },
    Section { name: "costs", about: "costs against the stopwatch", run: accuracy::run },
    Section { name: "tuning", about: "costs of ordinary code, to tune on", run: yardstick::tuning },
    Section { name: "yardstick", about: "the other half of that code", run: yardstick::held_out },
    Section { name: "profile", about: "times against perf", run: profile::run },
    Section {
        name: "estimates",
        about: "footprints and misses against --exact",
        run: estimates::run,
    },
    Section {
        name: "callers",
        about: "top lines against perf; or of -- COMMAND",
        run: callers::run,
    },
    Section { name: "regressions", about: "diff on 20 repeats", run: regressions::run },
    Section { name: "twins", about: "what each remedy wins", run: twins::run },
    Section {
        name: "analysis",
        about: "time after the program ends",
        run: analysis::after_recording,
    },
    Section { name: "scale", about: "traces of up to 100 M accesses", run: analysis::growth },
];

fn main() -> ExitCode {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    if arguments.iter().any(|argument| argument == "--help" || argument == "-h") {
        println!("{}", plan::usage());
        return ExitCode::SUCCESS;
    }
    let plan = match Plan::parse(&arguments) {
        Ok(plan) => plan,
        Err(problem) => {
            eprintln!("{problem}\n{}", plan::usage());
            return ExitCode::from(2);
        }
    };
    println!("{}. Times are the least of {}, for the whole command.", machine(), plan.runs);
    for section in SECTIONS.iter().filter(|section| plan.wants_section(section.name)) {
        (section.run)(&plan);
    }
    ExitCode::SUCCESS
}

fn machine() -> String {
    let read = |path| std::fs::read_to_string(path).unwrap_or_default();
    let processors = read("/proc/cpuinfo");
    let model = processors.lines().find_map(|line| line.strip_prefix("model name\t: "));
    format!(
        "{}, {} processors, Linux {}, load average {}",
        model.unwrap_or("Unknown processor"),
        std::thread::available_parallelism().map_or(1, usize::from),
        read("/proc/sys/kernel/osrelease").trim(),
        read("/proc/loadavg").split(' ').next().unwrap_or_default(),
    )
}
