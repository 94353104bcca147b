//! What objects and contexts need of bursts and sites.

use memlens_rows::LocationId;
use memlens_tracer::{Callers, Owner};

/// What is kept of a burst once its rows have gone.
pub struct Sampled {
    /// The site and the address of each access.
    pub accesses: Vec<(u32, u64)>,
    pub attribution: Vec<(Owner, Callers)>,
}

/// What is kept of a site that ran.
#[derive(Clone, Copy)]
pub struct SiteFacts {
    pub module: u32,
    pub ip: u64,
    pub location: LocationId,
    pub executions: u64,
}
