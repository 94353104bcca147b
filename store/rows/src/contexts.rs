//! The calling-context tree.

use super::{Amount, ContextId, ModuleId, ObjectId, Totals};
use crate::row;

row! {
    /// A function, as called through one chain of functions. A parent has a lower id than its children.
    #[derive(Debug, Clone, Default, PartialEq, Eq)]
    pub struct Context in "contexts" {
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
    pub struct ContextSpan in "context_spans" {
        pub burst: u32 => narrow,
        pub first: u32 as ["seq"] => narrow,
        pub context: ContextId => narrow,
    }

    /// All but `self_cost_ns` include the context's descendants.
    #[derive(Debug, Clone, Default, PartialEq, Eq)]
    pub struct ContextMeasures in "context_measures" {
        pub context: ContextId,
        pub totals: Totals,
        pub footprint_bytes: Option<u64>,
        pub self_cost_ns: Option<u64>,
    }

    /// What some sampled accesses to one object, or in one context, stand for. Format 1 stores these
    /// for each burst, in place of cells.
    #[derive(Debug, Clone, Copy, Default, PartialEq)]
    pub struct BurstShare in "burst_shares" {
        pub object: Option<ObjectId>,
        pub context: Option<ContextId>,
        pub amount: Amount,
    }
}
