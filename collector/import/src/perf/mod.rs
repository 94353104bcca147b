//! Linux perf: its recordings, its text, and the hardware formats inside them.
//!
//! `stream` splits a recording into records, `order` sorts them, and `session` turns them into a
//! profile. Live sampling feeds the same session.

mod aux_area;
mod data_source;
mod event;
mod features;
mod fields;
pub mod file;
mod followers;
mod ibs;
pub mod ibs_csv;
#[cfg_attr(not(target_os = "linux"), allow(dead_code))]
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
mod sample;
pub mod script;
mod script_line;
mod session;
mod spe;
mod stream;
mod tasks;

#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
pub use live::CodeCache;
#[cfg(target_os = "linux")]
pub use {
    event::has,
    live::{Capture, CapturedEvent},
    meaning::Meaning,
    session::{AUX_TRUNCATED, HEADER_BYTES, header, kind},
};
