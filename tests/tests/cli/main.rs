//! The command line, as users and scripts see it.

mod annotate;
mod common;
mod diff;
mod documentation;
mod flamegraph;
mod html;
mod plot;
mod release;
mod released;
mod report;
mod runs;
mod sharing;
mod sql;
mod summary;
mod terminal;
