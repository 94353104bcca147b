//! The harness for end-to-end tests and benchmarks of the memlens binary.
//!
//! ```no_run
//! let sandbox = memlens_tests::Sandbox::new();
//! let kernels = sandbox.compile("kernels.c", &["-fno-tree-vectorize"]);
//! sandbox.record(&[], &[&kernels, "stream"]).success();
//! assert_eq!(sandbox.counts("kernels.c", "stream"), (1 << 25, 0));
//! ```
//!
//! Everything here panics on failure, with the command and its output in the message. Paths are
//! strings, so that they mix with other arguments.

mod binary;
mod browser;
mod compile;
mod deny_perf;
pub mod host;
mod lsp;
pub mod memory;
mod misses;
mod perf_file;
mod process;
mod programs;
mod recording;
mod samples;
mod sandbox;
mod skip;
mod tracy_client;

pub use binary::memlens_binary;
pub use browser::Visit;
pub use deny_perf::denies_perf;
pub use lsp::{LspClient, Prompts, file_uri};
pub use perf_file::{PerfFile, words};
pub use process::{Output, Running, eventually, run};
pub use programs::{mark, program};
pub use samples::sample;
pub use sandbox::Sandbox;
pub use skip::{find_tool, have_tools, skip, skip_unavoidable};
pub use tracy_client::{NEWEST_TRACY, OLDEST_TRACY, free_port};
