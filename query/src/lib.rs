//! Patterns, footprints, costs and hotspots.
//!
//! [`Analysis`] gathers a run's rows. `code` finds loops and data flow in the machine code,
//! `samples` indexes the bursts, and `evidence` takes both through `footprint`, `misses`, `replay`
//! and `pattern`. `cost` then shares out the measured time, and `rollup` makes the rows.

mod analysis;
pub mod attribution;
mod burst_room;
mod code;
mod columns;
mod cost;
pub mod diff;
mod evidence;
mod faults;
mod footprint;
mod hot_code;
mod huge_pages;
pub mod line_links;
mod lists;
pub mod locality;
pub mod machine;
mod measures;
mod misses;
mod observed;
pub mod overlap;
mod parallel;
mod pattern;
pub mod pictures;
pub mod plan;
pub mod read_plan;
mod replay;
pub mod repricing;
mod rollup;
mod run;
mod samples;
pub mod series;
pub mod slice;
mod source;
mod stored;
pub mod streaming;
#[cfg(test)]
mod testing;
pub mod wording;
mod zones;

pub use analysis::Analysis;
pub use machine::Machine;
pub use zones::ZoneBursts;
