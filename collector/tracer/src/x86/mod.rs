//! All that the tracer knows of x86-64: it turns the program's machine code into code that also
//! counts, and logs addresses. It takes bytes and writes to the shared memory, and knows nothing of
//! processes.
//!
//! `translate` adds a region to the lasting [`cache::CodeCache`]. `discover` finds the region's
//! blocks, and an [`emitter::Emitter`] writes their code. `restore` takes a thread out of that code.

pub mod abi;
pub mod assembler;
pub mod cache;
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
mod plt;
mod restore;
mod rseq;
pub mod thread_block;
mod translate;
