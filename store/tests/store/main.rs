//! The store through its public interface, with made-up runs.

mod catalog;
mod formats;
mod sample;
mod views;
