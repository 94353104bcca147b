//! The command line, as users and scripts see it.

mod annotate;
mod common;
mod documentation;
mod flamegraph;
mod html;
mod release;
mod report;
mod runs;
mod sql;
mod terminal;
