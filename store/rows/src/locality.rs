//! What footprint analyses need beyond a run's bursts.

use super::SiteId;
use crate::row;
use crate::table::{named_enum, stored_by_name};

named_enum! {
    /// How a binary analyser, such as MemGaze's, classed a memory instruction.
    #[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
    pub enum LoadClass {
        Constant = "constant",
        Strided = "strided",
        Indirect = "indirect",
        Store = "store",
        #[default]
        Unknown = "unknown",
    }
}

stored_by_name!(LoadClass, Some(Self::Unknown));

row! {
    /// A site of a trace that comes with classes in place of machine code.
    #[derive(Debug, Clone, Copy, PartialEq, Eq)]
    pub struct SiteClass in "site_classes" {
        pub site: SiteId => narrow,
        pub class: LoadClass,
        /// The constant loads that were left untraced, and that each access here stands for.
        pub skipped: u32 => narrow,
    }
}
