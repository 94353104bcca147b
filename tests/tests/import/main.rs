//! `memlens import` and `memlens capture`, on real files and on small ones of our own.

mod chrome;
mod common;
mod files;
mod flash_slim;
mod large;
mod live_tracy;
mod llm_rs2;
mod memgaze;
mod odd_files;
mod perf_hardware;
mod perf_live;
mod perf_samples;
mod perf_tool;
mod tracy;
mod tt_metal;
mod valgrind;
