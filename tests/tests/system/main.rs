//! Faults, I/O, phases, the machine's state, Android, and repeatable runs.

mod android;
mod common;
mod conditions;
mod faults;
mod machine;
mod markers;
mod named_files;
mod native;
mod phases;
mod prompts;
mod replaced_files;
