//! Runs a job under each tool, and times it.

use crate::memory;
use crate::workloads::Job;
use memlens_tests::{Output, Running};
use std::fs;
use std::path::Path;
use std::time::Duration;

const LIMIT: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Native,
    Default,
    Light,
    Exact,
    Cachegrind,
}

impl Job {
    fn start(&self, tool: Tool) -> Running {
        let command: Vec<&str> = self.command.iter().map(String::as_str).collect();
        let record = |options| {
            // The store then holds this run alone.
            let _ = fs::remove_dir_all(self.sandbox.store());
            self.sandbox.record_command(options, &command)
        };
        let cachegrind = [
            "valgrind",
            "--tool=cachegrind",
            "--cache-sim=yes",
            "--trace-children=yes",
            "--cachegrind-out-file=cachegrind.%p",
        ];
        let mut command = match tool {
            Tool::Native => self.sandbox.native_command(&command),
            Tool::Default => record(&[]),
            Tool::Light => record(&["--light"]),
            Tool::Exact => record(&["--exact"]),
            Tool::Cachegrind => self.sandbox.native_command(&[&cachegrind, &command[..]].concat()),
        };
        Running::start(&mut command).limit(LIMIT)
    }

    pub fn run(&self, tool: Tool) -> Output {
        let output = self.start(tool).wait().success();
        eprintln!("  {} {tool:?}: {:.3} s", self.name, output.elapsed.as_secs_f64());
        output
    }

    /// The least seconds under each tool. The tools take turns, so that a slow spell of the machine
    /// hits all alike. All must give the same output.
    pub fn least_times<const N: usize>(&self, tools: [Tool; N], runs: usize) -> [f64; N] {
        let mut least = [f64::INFINITY; N];
        let mut first = None;
        for _ in 0..runs {
            for (tool, least) in tools.into_iter().zip(&mut least) {
                let output = self.run(tool);
                let expected = first.get_or_insert_with(|| output.stdout_bytes.clone());
                assert!(output.stdout_bytes == *expected, "the output changed: {output}");
                *least = least.min(output.elapsed.as_secs_f64());
            }
        }
        least
    }

    /// In bytes, from a run of its own, since watching memory costs time.
    pub fn peak_memory(&self, tool: Tool) -> f64 {
        let running = self.start(tool);
        let peak = memory::peak_until_end(&running);
        running.wait().success();
        peak as f64
    }

    /// Of the latest recording.
    pub fn run_file_bytes(&self) -> f64 {
        let bytes = duckdb_bytes(&self.sandbox.store());
        assert!(bytes > 0, "the store holds no run file");
        bytes as f64
    }
}

fn duckdb_bytes(path: &Path) -> u64 {
    match fs::read_dir(path) {
        Ok(entries) => entries.flatten().map(|entry| duckdb_bytes(&entry.path())).sum(),
        Err(_) if path.extension().is_some_and(|extension| extension == "duckdb") => {
            path.metadata().map_or(0, |file| file.len())
        }
        Err(_) => 0,
    }
}
