//! Linux perf: its recordings, its text, and the hardware formats inside them.
//!
//! `stream` splits a recording into records, `order` sorts them, and `session` turns them into a
//! profile. Live sampling feeds the same session.

mod aux_area;
mod aux_trace;
mod code_caches;
mod data_source;
mod event;
mod features;
pub mod file;
mod followers;
mod ibs;
pub mod ibs_csv;
mod live;
mod meaning;
pub mod mem_dump;
mod order;
mod places;
mod printed;
#[cfg(test)]
mod properties;
mod pt;
mod ptwrite;
pub mod script;
mod script_line;
mod session;
mod spe;
mod state;
mod stream;
mod tasks;

pub use code_caches::{CodeCache, CodeCaches};
pub use live::{Capture, CapturedEvent};
pub use meaning::Meaning;
