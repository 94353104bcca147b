//! The data that accesses touch.

use super::{HeapUsage, LocationId, ObjectId, SiteId};
use crate::row;
use crate::table::{named_enum, stored_by_name};
use serde::{Deserialize, Serialize};

named_enum! {
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    #[serde(rename_all = "lowercase")]
    pub enum ObjectKind {
        /// The blocks that one call stack allocated.
        Heap = "heap",
        /// Anonymous memory that the program mapped itself.
        Mmap = "mmap",
        Global = "global",
        Stack = "stack",
        File = "file",
        /// Memory whose origin was not seen, and accesses that no burst sampled.
        #[default]
        #[serde(other)]
        Unknown = "unknown",
    }
}

stored_by_name!(ObjectKind, Some(Self::Unknown));

row! {
    /// An allocation site, a global, a stack or a mapped file.
    #[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
    #[serde(default)]
    pub struct Object in "objects" {
        #[serde(skip)]
        pub id: ObjectId,
        pub kind: ObjectKind,
        /// The variable or the path. Blocks that no variable is known for take their function's name.
        pub name: String,
        /// The declared type of the variable.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub type_name: Option<String> as ["type"],
        /// Where it is allocated or declared.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub file: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub line: Option<u32>,
        /// The function that allocates it.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub function: Option<String>,
        /// Where that function was called from, in words.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub caller: Option<String>,
        /// All its blocks together, whether or not they lived at the same time.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub bytes: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub blocks: Option<u64>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub largest_bytes: Option<u64>,
        #[serde(skip)]
        pub usage: HeapUsage,
        /// The files and lines of the project's wrappers that it was allocated through. Not stored.
        #[serde(skip)]
        pub wrappers: Vec<(String, u32)> => not_stored,
    }
}

/// An object that a site is known to touch from its machine code alone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct SiteObject {
    pub site: SiteId,
    pub object: ObjectId,
}

/// A variable, or a part of one, that the source text at a location reads or writes.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Expression {
    /// Such as `node->next` or `bodies[i].mass`.
    pub text: String,
    pub type_name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub field: Option<Field>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Field {
    pub name: String,
    pub offset: u64,
    pub bytes: Option<u64>,
    /// The type that it is a field of.
    pub of: String,
    pub of_bytes: Option<u64>,
}

/// What the line of a location reads and writes, the likeliest for this location first.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocationExpressions {
    pub location: LocationId,
    pub expressions: Vec<Expression>,
}

row! {
    /// The figures are unknown for an object that no burst reached.
    #[derive(Debug, Clone, Default, PartialEq, Eq)]
    pub struct ObjectMeasures in "object_measures" {
        pub object: ObjectId,
        pub loads: Option<u64>,
        pub stores: Option<u64>,
        pub footprint_bytes: Option<u64>,
        pub cost_ns: Option<u64>,
        pub samples: u64,
    }
}

/// An object that a line touches.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct DataUse {
    pub object: Object,
    /// Its part of the line's cost, or of its accesses if they cost nothing.
    pub percent: u8,
}

/// What becomes of the memory that a line allocates.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct Allocation {
    pub bytes: u64,
    pub blocks: u64,
    pub loads: Option<u64>,
    pub stores: Option<u64>,
    pub cost_ns: Option<u64>,
    /// In the page faults of its first touches.
    pub fault_ns: u64,
    /// The lines that use it most, costliest first.
    pub users: Vec<DataUser>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct DataUser {
    pub file: Option<String>,
    pub line: Option<u32>,
    pub function: Option<String>,
    pub loads: u64,
    pub stores: u64,
    pub cost_ns: u64,
}
