//! The tensors of a model, and where a program has mapped its data files.

use super::{FileOffset, RuntimeAddress, Text};
use crate::row;
use crate::table::{named_enum, stored_by_name};

named_enum! {
    /// Where a tensor's data is while the model runs.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum Storage {
        /// In the model's file.
        #[default]
        Mapped = "mapped",
        /// In memory that is reused once the tensor's last operator has run.
        Arena = "arena",
        /// Kept from one run of the model to the next.
        Variable = "variable",
        /// In another file.
        External = "external",
        /// No operator touches it.
        Unused = "unused",
    }
}

stored_by_name!(Storage, None);

row! {
    #[derive(Debug, Clone, Default, PartialEq)]
    pub struct Tensor in "tensors" {
        /// The model's file.
        pub path: Text,
        pub subgraph: u32,
        /// Its number within the subgraph.
        pub index: u32 as ["tensor"],
        pub name: String,
        /// As the format stores it.
        pub shape: Vec<i64>,
        pub data_type: String as ["type"],
        pub bytes: Option<u64>,
        pub storage: Storage,
        pub file_offset: Option<u64>,
        /// The first and the last operator of its subgraph that need it.
        pub lifetime: Option<(u32, u32)> as ["first_op", "last_op"],
        pub arena_offset: Option<u64>,
        /// How many quantization scales it has.
        pub scales: Option<u64>,
    }
}

impl Tensor {
    /// `[1,96,96,1]`
    pub fn shape_text(&self) -> String {
        format!("[{}]", self.shape.iter().map(i64::to_string).collect::<Vec<_>>().join(","))
    }
}

row! {
    /// The addresses that one burst touched in a mapped file.
    #[derive(Debug, Clone, Default, PartialEq, Eq)]
    pub struct FileMapping in "file_mappings" {
        pub burst: u32 => narrow,
        pub addr: RuntimeAddress,
        pub bytes: u64,
        pub path: Text,
        /// Of `addr`.
        pub file_offset: FileOffset,
    }
}
