//! What a run ten times longer costs in memory and on disk.

use crate::plan::Plan;
use crate::table::{Table, Unit::*};
use crate::timing::Tool::Default;

/// Their own memory does not grow with the work.
const STEADY: &[&str] = &["zstd", "threads", "rust"];

/// How much two readings of the same peak can differ.
const SAME: f64 = 1.1;

pub fn run(plan: &Plan) {
    let columns = [
        ("peak memory", Megabytes),
        ("longer", Megabytes),
        ("memory growth", Ratio),
        ("run file", Megabytes),
        ("longer", Megabytes),
        ("file growth", Ratio),
    ];
    let title =
        "A run ten times longer, in the default mode; memory of recorder and program together";
    let mut table = Table::new(title, columns);
    for workload in plan.among(STEADY) {
        let [(memory, file), (long_memory, long_file)] = [1.0, 10.0].map(|scale| {
            let job = workload.prepare(scale);
            (job.peak_memory(Default), job.run_file_bytes())
        });
        let (memory_growth, file_growth) = (long_memory / memory, long_file / file);
        table
            .add(workload.name, [memory, long_memory, memory_growth, file, long_file, file_growth]);
    }
    table.print();
    table.column("memory growth").target_each_at_most(SAME);
    table.column("file growth").target_each_at_most(2.0);
}
