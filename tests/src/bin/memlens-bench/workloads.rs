//! The programs that are measured. At scale 1 each takes a few seconds alone.

use memlens_tests::{Sandbox, program};
use std::fs;

const PYTHON: &str = "/usr/bin/python3";

pub const REAL: &[&str] = &["sqlite", "zstd", "python"];
pub const COMPILED: &[&str] = &["sqlite", "zstd", "python", "threads", "compiler", "rust"];
pub const JUST_IN_TIME: &[&str] = &["node", "java"];

pub struct Workload {
    pub name: &'static str,
    pub about: &'static str,
    pub tools: &'static [&'static str],
    /// Puts what it needs in the sandbox and returns the command, for a multiple of the usual work.
    command: fn(&Sandbox, f64) -> Vec<String>,
}

/// A command that is ready to run.
pub struct Job {
    pub name: &'static str,
    pub sandbox: Sandbox,
    pub command: Vec<String>,
}

impl Workload {
    pub fn prepare(&self, scale: f64) -> Job {
        let sandbox = Sandbox::new();
        Job { name: self.name, command: (self.command)(&sandbox, scale), sandbox }
    }
}

pub static WORKLOADS: [Workload; 8] = [
    Workload {
        name: "sqlite",
        about: "sqlite3 fills, indexes and joins a table",
        tools: &["sqlite3"],
        command: |sandbox, scale| {
            resize(sandbox, "index.sql", "3000000", scale);
            words(&["sqlite3", ":memory:", ".read index.sql"])
        },
    },
    Workload {
        name: "zstd",
        about: "zstd -19 compresses the Python binary",
        tools: &["zstd", PYTHON],
        command: |sandbox, scale| {
            // Separate files, since zstd would make short work of a repetition within one.
            let bytes = fs::read(PYTHON).expect("Python is readable");
            let part = &bytes[..(bytes.len() as f64 * scale.fract()) as usize];
            let mut command = words(&["zstd", "-19", "--single-thread", "-f", "-c"]);
            command.extend(std::iter::repeat_n(PYTHON.into(), scale as usize));
            command.extend((!part.is_empty()).then(|| sandbox.write("part", part)));
            command
        },
    },
    Workload {
        name: "python",
        about: "Python fills a dictionary",
        tools: &[PYTHON],
        command: |sandbox, scale| {
            words(&[PYTHON, &resize(sandbox, "table.py", "8_000_000", scale)])
        },
    },
    Workload {
        name: "threads",
        about: "PageRank on four threads",
        tools: &["gcc"],
        command: |sandbox, scale| vec![sandbox.compile("bench/pagerank.c", &[]), times(400, scale)],
    },
    Workload {
        name: "compiler",
        about: "g++ -O2 compiles templates",
        tools: &["g++"],
        command: |_, scale| {
            let tables = format!("-DTABLES={}", times(5, scale));
            let source = program("bench/templates.cpp");
            words(&["g++", "-std=c++17", "-O2", &tables, "-c", &source, "-o", "templates.o"])
        },
    },
    Workload {
        name: "rust",
        about: "a search engine on Rust's standard collections",
        tools: &["rustc"],
        command: |sandbox, scale| {
            vec![sandbox.compile("bench/search.rs", &["-Copt-level=3"]), times(12, scale)]
        },
    },
    Workload {
        name: "node",
        about: "Node parses, groups and sorts JSON",
        tools: &["node"],
        command: |_, scale| words(&["node", &program("bench/orders.js"), &times(15, scale)]),
    },
    Workload {
        name: "java",
        about: "Java finds shortest paths",
        tools: &["java", "javac"],
        command: |sandbox, scale| {
            sandbox.run(&["javac", "-d", ".", &program("bench/Routes.java")]).success();
            words(&["java", "Routes", &times(20, scale)])
        },
    },
];

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

fn times(usual: u64, scale: f64) -> String {
    (usual as f64 * scale).round().max(1.0).to_string()
}

/// Copies a script with the number `size` in it scaled.
fn resize(sandbox: &Sandbox, name: &str, size: &str, scale: f64) -> String {
    let text = fs::read_to_string(program(name)).expect("the script is readable");
    assert!(text.contains(size), "{name} no longer has the size {size}");
    let usual = size.replace('_', "").parse().expect("the size is a number");
    sandbox.write(name, text.replace(size, &times(usual, scale)))
}
