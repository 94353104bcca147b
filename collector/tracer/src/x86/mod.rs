//! All that the tracer knows of x86-64. Most of it is the translator, which turns the program's machine
//! code into code that also counts, and logs addresses. That takes bytes and writes to the shared
//! memory, and knows nothing of processes.
//!
//! `translate` adds a region to the lasting [`cache::CodeCache`]. `discover` finds the region's
//! blocks, and an [`emitter::Emitter`] writes their code. `restore` takes a thread out of that code.

pub mod abi;
pub mod assembler;
pub mod cache;
pub mod call_routine;
mod count_plan;
pub mod discover;
pub mod emitter;
pub mod instruction;
pub mod links;
pub mod log;
pub mod log_reader;
pub mod marks;
mod operands;
pub mod pacing;
mod padding;
mod plt;
pub mod registers;
mod restore;
pub mod restore_code;
mod rseq;
pub mod semantics;
pub mod thread_block;
pub mod tick_clock;
mod translate;
