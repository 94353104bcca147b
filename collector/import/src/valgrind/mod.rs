//! The output of Valgrind's tools.

pub mod callgrind;
pub mod dhat;
mod dhat_frame;
