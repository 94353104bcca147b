//! Patterns, footprints, costs and hotspots.
//!
//! [`Analysis`] gathers a run's rows. `code` finds loops and data flow in the machine code,
//! `samples` indexes the bursts, and `evidence` takes both through `footprint`, `misses`, `replay`
//! and `pattern`. `cost` then shares out the measured time, and `rollup` makes the rows.

mod address_space;
mod analysis;
pub mod attribution;
mod code;
mod columns;
mod cost;
mod evidence;
pub mod faults;
mod footprint;
mod hot_code;
mod huge_pages;
mod kept_bursts;
mod lists;
pub mod locality;
mod measures;
mod misses;
mod numbering;
mod observed;
mod pace;
mod parallel;
mod pattern;
pub mod place;
mod profile;
mod regions;
mod replay;
pub mod repricing;
mod rollup;
mod run;
mod samples;
mod sharing;
pub mod source;
mod stored;
#[cfg(test)]
mod testing;
mod zones;

pub use analysis::Analysis;
pub use stored::Stored;
pub use zones::ZoneBursts;
