//! The tracer, end to end: programs behave as they do alone, and their counts are right.
//!
//! `MEMLENS_ALL_MODES=1` runs every case in every mode, which takes about twice as long.

#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

#[macro_use]
mod case;
mod expectations;

mod attach;
mod cachegrind;
mod controls;
mod crowds;
mod endings;
mod generated_code;
mod instructions;
mod kernels;
mod languages;
mod linking;
mod long_calls;
mod privileges;
mod processes;
mod real_programs;
mod refusals;
mod runtime;
mod sandboxes;
mod signals;
mod terminal;
mod threads;
mod untraceable;
mod without_perf;
