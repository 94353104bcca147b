//! The calling-context tree.

use super::{ContextId, ModuleId, ObjectId};

/// A function, as called through one chain of functions. A parent has a lower id than its children.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Context {
    pub id: ContextId,
    pub parent: Option<ContextId>,
    pub function: Option<String>,
    pub module: Option<ModuleId>,
    /// A place at which the parent calls it.
    pub file: Option<String>,
    pub line: Option<u32>,
}

/// The accesses of a burst from the one at index `first` on, up to the next span, were made in
/// `context`. They come in order of burst and `first`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct ContextSpan {
    pub burst: u32,
    pub first: u32,
    pub context: ContextId,
}

/// All but `self_cost_ns` include the context's descendants.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ContextMeasures {
    pub context: ContextId,
    pub loads: u64,
    pub stores: u64,
    pub footprint_bytes: Option<u64>,
    pub time_ns: Option<u64>,
    pub cost_ns: Option<u64>,
    pub self_cost_ns: Option<u64>,
    pub samples: u64,
}

/// The part of the run that a burst's accesses to one object, or in one context, stand for. It
/// lets a report be narrowed to some threads or times.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct BurstShare {
    pub burst: u32,
    pub object: Option<ObjectId>,
    pub context: Option<ContextId>,
    pub loads: f64,
    pub stores: f64,
    pub time_ns: f64,
    pub cost_ns: f64,
    pub samples: u32,
}
