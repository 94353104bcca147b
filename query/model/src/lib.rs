//! Patterns, footprints, costs and hotspots.
//!
//! [`Analysis`] gathers a run's rows. `code` finds loops and data flow in the machine code, `split`
//! tells the callers of a site apart, and `samples` indexes the bursts. `evidence` takes these
//! through `footprint`, `misses`, `replay` and `pattern`, and `windows` corrects the first
//! two where the run has any. `cost` then shares out the measured time,
//! and `rollup` makes the rows. `attribution` makes the cells, and `callers` sums them up the stacks.

mod address_space;
mod analysis;
pub mod attribution;
pub mod callers;
pub mod cell_table;
mod chains;
mod code;
mod columns;
mod cost;
mod data_uses;
mod evidence;
pub mod faults;
mod footprint;
mod group_footprints;
mod hot_code;
mod huge_pages;
mod kept_bursts;
mod lists;
pub mod locality;
mod measures;
mod misses;
pub mod numbering;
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
mod spinning;
mod split;
mod stored;
#[cfg(test)]
mod testing;
mod windows;
mod zones;

pub use analysis::Analysis;
pub use stored::Stored;
pub use zones::ZoneBursts;
