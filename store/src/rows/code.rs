//! Executed machine code, in terms that hold for any processor.

use super::{LocationId, ModuleId, SiteId};

/// An instruction that ran, whether or not it touches memory. They come sorted by module and `ip`.
#[derive(Debug, Clone, PartialEq)]
pub struct Instruction {
    pub module: ModuleId,
    pub ip: u64,
    pub length: u8,
    pub executions: u64,
    /// The program's own CPU time, from the timer samples that landed here. `None` if the run has
    /// no timer samples.
    pub time_ns: Option<u64>,
    pub time_samples: u32,
    pub site: Option<SiteId>,
    /// Set if the instruction is a site or has timer samples.
    pub location: Option<LocationId>,
    pub semantics: Semantics,
}

/// What an instruction does to registers and to control flow.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Semantics {}
