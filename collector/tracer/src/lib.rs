//! An out-of-process x86-64 translator that counts every memory access of a program, and samples
//! their addresses. It needs no performance counters, no privileges and no rebuild.
//!
//! - `x86` turns machine code into counting and tracing copies in a shared code cache. No other
//!   folder decodes or encodes an instruction.
//! - `space` serves the threads of one address space as they run in that cache.
//! - `process` holds the program under ptrace: threads, children, signals and timers.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod api;
mod bursts;
mod data;
mod error;
mod hooks;
mod huge_pages;
mod layout;
mod modules;
mod process;
mod profile;
mod recorder;
mod seccomp;
mod setuid;
mod shared_memory;
mod space;
mod system_calls;
mod time_samples;
mod window_ration;
mod x86;

pub use api::*;
pub use data::*;
pub use error::Error;
pub use hooks::*;
pub use process::{probe_ptrace, probe_timer, trace};
pub use time_samples::TimeSample;
pub use x86::semantics::describe;
