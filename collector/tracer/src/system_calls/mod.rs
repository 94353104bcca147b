//! What is left to do of a system call that a stop has cut short.

pub mod call;
pub mod descriptor;
pub mod ring;
mod transfer;
mod wait;
