//! perf_event: how an event is set up, its records, and on Linux its descriptor and buffers.
//!
//! The kernel and `perf.data` have the same records, so recorders and importers share this decoder.

mod attr;
mod fields;
mod record;
#[cfg(target_os = "linux")]
mod ring;
mod sample;

pub use attr::{Attr, flag, has, pmu, software};
pub use fields::{Fields, known};
pub use record::*;
#[cfg(target_os = "linux")]
pub use ring::{Descriptor, Ring};
pub use sample::Sample;
