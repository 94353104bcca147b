//! The command line, as users and scripts see it.

mod annotate;
mod common;
mod documentation;
mod release;
mod report;
mod runs;
mod sql;
mod terminal;
