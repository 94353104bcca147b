//! The output of Valgrind's tools.

pub mod callgrind;
pub mod dhat;
mod dhat_frame;

/// Bounds what is stored with the run.
const MAX_COMMAND_WORDS: usize = 4096;

fn command<'a>(words: impl Iterator<Item = &'a str>) -> Vec<String> {
    words.take(MAX_COMMAND_WORDS).map(Into::into).collect()
}
