//! Runs and models in the formats of other tools.

pub mod callgrind;
pub mod chunk_table;
pub mod flash_slim;
mod lanes;
pub mod llm_rs2;
pub mod perfetto;
